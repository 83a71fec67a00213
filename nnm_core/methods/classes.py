"""Low, medium and high: the classes and candidates that yera, luo and bag share."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core.database import statement
from nnm_core.errors import InputError
from nnm_core.findings import phrase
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

    @classmethod
    def of(cls, settings: MethodSettings, scale: Scale) -> Self:
        """The method's own rule. Methods that use no classes are described by luo's."""
        k, v = settings.thresholds or scale.thresholds
        above_k, above_v = math.nextafter(k, math.inf), math.nextafter(v, math.inf)
        if settings.method == "yera":
            return cls(k, v, above_k, above_v, against_both=True, margin=1)
        if settings.method == "bag":
            m = scale.at(0.5)
            return cls(m, v, m, max(m, v), against_both=True, margin=0)
        return cls(k, v, above_k, max(above_k, v), against_both=False, margin=1)

    @property
    def cuts(self) -> dict[str, float]:
        return {"medium_from": self.medium_from, "high_from": self.high_from}


class Profiles(NamedTuple):
    """The id, `ratings`, the shares `low`, `medium` and `high`, and `class` as a number or null."""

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

    def reasons(self, remedy: str, *details: Floats) -> pd.Categorical:
        """Why each is a candidate, followed by `remedy` filled from `details`."""
        clashes = np.array(
            [
                f"A {own} rating, though the user's and the item's ratings tend to be {shared}"
                for own in NAMES
                for shared in NAMES
            ]
        )
        return phrase(
            lambda clash, *values: f"{clashes[clash]}; {remedy.format(*values)}.",
            self.rating_class * 3 + self.shared_class,
            *details,
        )


def profile(data: RatingSet, rule: Rule) -> Profiles:
    parameters = {**rule.cuts, "against_both": rule.against_both, "margin": rule.margin}
    both = data.sql().sql(statement("profiles"), params=parameters).to_arrow_table()
    n_users = both["item"].null_count
    return Profiles(both[:n_users].drop_columns("item"), both[n_users:].drop_columns("user"))


def candidates(data: RatingSet, rule: Rule, profiles: Profiles) -> Candidates:
    db = data.sql()
    for name, table in profiles._asdict().items():
        db.register(name, table.append_column("profile", [np.arange(len(table), dtype=np.int32)]))
    return Candidates(*db.execute(statement("candidates"), rule.cuts).fetchnumpy().values())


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
