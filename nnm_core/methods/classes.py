"""Low, medium and high: the classes that yera, luo and bag share."""

import math
from dataclasses import dataclass
from typing import Self

from nnm_core.errors import InputError
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings

NAMES = ("low", "medium", "high")


@dataclass(frozen=True)
class Rule:
    """Where a method cuts the scale, and when it gives a user or an item a class."""

    #: The papers' thresholds, k (or bag's m) and v.
    lower: float
    upper: float
    #: The least medium rating and the least high one.
    medium_from: float
    high_from: float
    #: A class needs `margin` more ratings than the other two together, or than each of them.
    against_both: bool
    margin: int
    #: With `user` or `item`, everyone has cuts of their own, and those above are not used.
    adapts_to: str | None = None

    @classmethod
    def of(cls, settings: MethodSettings, scale: Scale) -> Self:
        """The method's own rule. Methods that use no classes are described by luo's."""
        k, v = settings.thresholds or scale.thresholds
        above_k, above_v = math.nextafter(k, math.inf), math.nextafter(v, math.inf)
        if settings.method == "yera" and settings.follows_2015:
            side = None if settings.cuts == "fixed" else settings.cuts
            return cls(k, v, k, v, against_both=True, margin=0, adapts_to=side)
        if settings.method == "yera":
            return cls(k, v, above_k, above_v, against_both=True, margin=1)
        if settings.method == "bag":
            m = scale.at(0.5)
            return cls(m, v, m, max(m, v), against_both=True, margin=0)
        return cls(k, v, above_k, max(above_k, v), against_both=False, margin=1)

    def class_of(self, rating: float) -> str | None:
        """None where that depends on whose rating it is."""
        if self.adapts_to:
            return None
        return NAMES[(rating >= self.medium_from) + (rating >= self.high_from)]

    def ranges(self) -> tuple[str, str, str]:
        """The low, the medium and the high ratings, in words."""
        if self.adapts_to:
            return "well below their average", "near their average", "well above their average"
        low, over_low = ("up to", "above") if self.medium_from > self.lower else ("below", "from")
        under_high, high = ("up to", "above") if self.high_from > self.upper else ("below", "from")
        k, v = f"{self.lower:g}", f"{self.upper:g}"
        return f"{low} {k}", f"{over_low} {k}, {under_high} {v}", f"{high} {v}"

    def describe(self) -> str:
        lead = "more than" if self.margin else "at least as many as"
        rival = "the other two together" if self.against_both else "each of the other two"
        low, _, high = self.ranges()
        cuts = f"Ratings {low} are low, and those {high} are high."
        if self.adapts_to:
            cuts = (
                "For each user and each item, ratings more than a standard deviation below its "
                "mean are low, and those a standard deviation or more above it are high. A single "
                f"rating goes by its {self.adapts_to}'s."
            )
        return f"{cuts} A user or an item has the class whose ratings number {lead} {rival}."


def require_classes(settings: MethodSettings, scale: Scale) -> None:
    if scale.levels < 3:
        values = " and ".join(f"{end:g}" for end in sorted({scale.minimum, scale.maximum}))
        raise InputError(
            f"{settings.method} sorts ratings into low, medium and high, but the only ratings here "
            f"are {values}. If the scale is wider, give it with --scale; or use --method bayes."
        )
    cuts = settings.thresholds
    if cuts and not scale.minimum <= cuts[0] <= cuts[1] <= scale.maximum:
        raise InputError(
            f"The thresholds {cuts[0]:g} and {cuts[1]:g} are not both on the scale ({scale})."
        )
