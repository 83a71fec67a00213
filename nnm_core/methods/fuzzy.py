"""Yera, Castro and Martínez 2016: move each noisy rating towards its prediction, by its degree.

With `group` it is the variant of Castro, Yera and Martínez 2018.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from nnm_core import arrays
from nnm_core.database import statement
from nnm_core.errors import InputError
from nnm_core.findings import Findings, phrase
from nnm_core.methods.classes import require_classes
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method, UnchangedRating
from nnm_core.methods.repredict import repredict
from nnm_core.predictors.ids import codes_of
from nnm_core.ratings import Floats, Ints, Ratings
from nnm_core.scale import Scale

# A mean membership up to this counts as none.
_FLOOR = 0.35
# Many distances are exactly 1, and rounding error must not decide their side.
_TOLERANCE = 1e-9
_TWICE = " The group's own ratings then moved it again."


class Noisy(NamedTuple):
    rows: Ints
    values: Floats
    degrees: Floats

    def moved(self, expected: Floats) -> Floats:
        return self.values + self.degrees * (expected - self.values)


class Fuzzy(Method[Noisy, Floats]):
    def classify(self, problem: Problem) -> Noisy:
        require_classes(problem.settings, problem.scale)
        parameters = _memberships(problem.scale) | {"floor": _FLOOR, "tolerance": _TOLERANCE}
        found = problem.ratings.sql().sql(statement("fuzzy_noise"), params=parameters)
        degrees = arrays.zeros(len(problem.ratings), np.float64)
        is_noisy = arrays.zeros(len(degrees), np.bool_)
        for batch in found.to_arrow_reader(arrays.BLOCK_ROWS):
            is_noisy[batch["row"]], degrees[batch["row"]] = True, batch["degree"]
        rows = arrays.where(len(is_noisy), lambda block: is_noisy[block])
        return Noisy(rows, arrays.take(problem.ratings.values, rows), arrays.take(degrees, rows))

    def repredict(self, problem: Problem, noisy: Noisy) -> Floats:
        if problem.settings.group:
            _members_rows(
                problem.ratings, problem.settings.group
            )  # Refuse a wrong id before the fit.
            return repredict(problem, noisy.rows)
        if len(noisy.rows) == len(problem.data):
            return noisy.values  # Nothing is left to predict from.
        return repredict(problem, noisy.rows, held_out=True)

    def correct(self, problem: Problem, noisy: Noisy, expected: Floats) -> Findings:
        reasons = _reasons("this item's", problem.scale, noisy, expected)
        if not problem.settings.group:
            return problem.findings(
                noisy.rows, noisy.values, expected, noisy.moved(expected), reasons
            )

        ratings = problem.ratings
        rows = _members_rows(ratings, problem.settings.group)
        values = ratings.values.copy()
        values[noisy.rows] = noisy.moved(expected)
        local = replace(problem, data=ratings.with_values(values).take(rows), previous=None)
        again = self.classify(local)
        again_expected, again_rows = repredict(local, again.rows), rows[again.rows]
        values[again_rows] = again.moved(again_expected)

        again_reasons = _reasons("the group's for this item", problem.scale, again, again_expected)
        # A rating that both passes moved is described by the first, which saw it as it was given.
        examined, first = np.unique(np.append(noisy.rows, again_rows), return_index=True)
        twice = np.isin(noisy.rows, again_rows[again.degrees > 0])
        reasons = phrase(
            lambda code, is_twice: reasons.categories[code] + (_TWICE if is_twice else ""),
            reasons.codes,
            twice,
        )
        return problem.findings(
            examined,
            ratings.values[examined],
            np.append(expected, again_expected)[first],
            values[examined],
            union_categoricals([reasons, again_reasons])[first],
        )

    def why_unchanged(self, rating: UnchangedRating) -> str:
        if rating.expected is not None:
            return super().why_unchanged(rating)
        return (
            "fuzzy moves a rating only where the user's and the item's usual ratings agree with "
            "each other, and the rating fits neither. That was not so here."
        )


def _memberships(scale: Scale) -> dict[str, float]:
    """The paper's for 0 to 10. Any other scale is mapped onto those for 1 to 5."""
    if (scale.minimum, scale.maximum) == (0, 10):
        return {"low_until": 4.0, "low_width": 1.0, "high_from": 6.0, "high_width": 1.0}
    star = scale.span / 4
    return {
        "low_until": scale.at(0.25),
        "low_width": star / 2,
        "high_from": scale.at(0.5),
        "high_width": star,
    }


def _members_rows(ratings: Ratings, group: list[str]) -> Ints:
    """An entry that is no user's id may list several, as in `--group 1,2,3`."""
    users = ratings.labels()[0]
    entries = zip(group, codes_of(pd.Series(group), users), strict=True)
    ids = [
        each
        for text, code in entries
        for each in ([text] if code >= 0 else re.split("[,/] *", text))
    ]
    codes = codes_of(pd.Series(ids), users)
    if (codes < 0).any():
        raise InputError(f"The group names {ids[codes.argmin()]!r}, who is no user of the source.")
    return np.flatnonzero(np.isin(ratings.users, codes))


def _reasons(items: str, scale: Scale, noisy: Noisy, expected: Floats) -> pd.Categorical:
    return phrase(
        f"This user's usual ratings agree with {items}, and this one fits neither. "
        "Moved {:.0%} of the way to what the other ratings predict, about {:g}.",
        noisy.degrees.round(2).clip(min=0.01),
        scale.rounded(expected),
    )
