"""Low, medium and high: the classes and candidates that yera, luo and bag share."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core.database import statement
from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Floats, Ints, RatingSet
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

    @property
    def cuts(self) -> dict[str, float]:
        return {"medium_from": self.medium_from, "high_from": self.high_from}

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


class Profiles(NamedTuple):
    """The id, `ratings`, the shares `low`, `medium` and `high`, and `class` as a number or null.

    With adaptive cuts also `deviation`, `medium_from` and `high_from`.
    """

    users: pa.Table
    items: pa.Table


class Candidates(NamedTuple):
    rows: Ints
    values: Floats
    rating_class: NDArray[np.int8]
    shared_class: NDArray[np.int8]
    #: Rows of `Profiles.users` and of `Profiles.items`.
    user_profile: Codes
    item_profile: Codes


def profile(data: RatingSet, rule: Rule) -> Profiles:
    if rule.adapts_to:
        found = data.sql().sql(statement("adaptive_profiles"))
    else:
        parameters = {**rule.cuts, "against_both": rule.against_both, "margin": rule.margin}
        found = data.sql().sql(statement("profiles"), params=parameters)
    both = found.to_arrow_table()
    n_users = both["item"].null_count
    return Profiles(both[:n_users].drop_columns("item"), both[n_users:].drop_columns("user"))


def candidates(data: RatingSet, rule: Rule, profiles: Profiles) -> Candidates:
    db = data.sql()
    for name, table in profiles._asdict().items():
        db.register(name, table.append_column("profile", [np.arange(len(table), dtype=np.int32)]))
    if rule.adapts_to:
        db.execute(statement("adaptive_candidates"), {"by_user": rule.adapts_to == "user"})
    else:
        db.execute(statement("candidates"), rule.cuts)
    return Candidates(*db.fetchnumpy().values())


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
