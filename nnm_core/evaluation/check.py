"""Did cleaning help? Train on raw and on cleaned ratings, and test both on untouched ones."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nnm_core.evaluation import cleaning, splits
from nnm_core.evaluation.table import pooled, to_table
from nnm_core.evaluation.trial import trials
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Floats, Ratings, RatingSet
from nnm_core.settings.method import MethodSettings

#: The metrics, and a sentence on what they were measured on.
Checked = tuple[pd.DataFrame, str]
_LEAST_RATINGS = 10
_TOO_FEW = "There are too few ratings to check whether cleaning helped."


@dataclass(frozen=True, eq=False)
class Holdout:
    """A fifth of the ratings that neither `auto`'s choice nor the checked cleaning sees."""

    data: RatingSet
    seed: int

    @cached_property
    def _parts(self) -> tuple[Ratings, Ratings]:
        return splits.hold_out(splits.sample_users(self.data.arrays(), self.seed), self.seed)

    @property
    def train(self) -> Ratings:
        return self._parts[0]

    def judge(self, name: str, settings: MethodSettings) -> Checked:
        train, test = self._parts
        if len(train) + len(test) < _LEAST_RATINGS:
            return to_table([]), _TOO_FEW
        started = time.perf_counter()
        changes = cleaning.correct(Problem(train, settings)).changes
        seconds = time.perf_counter() - started
        tables = train, changes.applied_to(train)
        metrics = _compare(name, settings, "holdout", tables, test, len(changes), seconds)
        sample = " of a sample of users" if len(train) + len(test) < len(self.data) else ""
        return metrics, f"Tested on {len(test):,} untouched ratings{sample}."


def on_arrivals(
    name: str, settings: MethodSettings, raw: Ratings, corrected: Floats, arrived: Ratings
) -> Checked:
    """Judge the previous run's values for `raw` by the ratings that have arrived since."""
    if len(raw) < _LEAST_RATINGS:
        return to_table([]), _TOO_FEW
    kept = splits.sampled_users(raw, settings.seed)
    left_out = np.zeros(raw.n_users, bool)
    left_out[raw.users[~kept]] = True
    raw, corrected, test = raw.take(kept), corrected[kept], arrived.take(~left_out[arrived.users])
    if not len(test):
        return to_table([]), _TOO_FEW
    tables, changed = (raw, raw.with_values(corrected)), int((raw.values != corrected).sum())
    metrics = _compare(name, settings, "temporal", tables, test, changed, 0)
    sample = " from a sample of users" if left_out.any() else ""
    return metrics, f"The previous table was tested on {len(test):,} newer ratings{sample}."


def _compare(
    name: str,
    settings: MethodSettings,
    protocol: str,
    tables: tuple[Ratings, Ratings],
    test: Ratings,
    changed: int,
    seconds: float,
) -> pd.DataFrame:
    raw, cleaned = trials(tables, test, settings.models, settings.seed)
    sides = {name: (cleaned, changed, seconds), "none": (raw, 0, 0.0)}
    return to_table(
        [
            {"method": str(method), "model": str(model), "protocol": protocol, "changed": count}
            | {"seconds": spent + result.seconds, **pooled([raw[model]], [result])}
            for method, (results, count, spent) in reversed(sides.items())
            for model, result in results.items()
        ]
    )
