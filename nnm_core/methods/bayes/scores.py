"""A rating's score: minus the log of its chance, given all the others."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from nnm_core import arrays, runtime
from nnm_core.kernel import kernel
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Codes, Floats, Ratings

# Up to this many levels, a user's habit of using or avoiding each one can be learned.
_FEW_LEVELS = 21
# How many ratings of a level it takes for a habit to count half.
_HABIT_PRIOR = 5
_LEAST_CHANCE = 1e-12
# The normal distribution is interpolated from a table, which is several times as fast as erf.
_REACH, _KNOTS_PER_DEVIATION = 8, 128


class _Levels(NamedTuple):
    minimum: float
    step: float
    normal_cdf: Floats
    #: For each user and level: how often they gave it, and how often the model expected that.
    given: NDArray[np.int32]
    chances: Floats


def to_scores(ratings: Ratings, expected: Singles, spread: Singles) -> Singles:
    """Overwrite `spread`, each rating's standard deviation around `expected`, with the scores."""
    scale, users, values = ratings.scale, ratings.users, ratings.values
    blocks = arrays.blocks(len(ratings))
    if not scale.step or scale.levels > _FEW_LEVELS:
        for rows in blocks:
            distance = np.abs(values[rows] - expected[rows]) / spread[rows]
            spread[rows] = -math.log(2) - log_ndtr(-distance)
        return spread

    shape = ratings.n_users, int(scale.levels)
    knots = np.arange(2 * _REACH * _KNOTS_PER_DEVIATION + 2) / _KNOTS_PER_DEVIATION - _REACH
    habits = arrays.zeros(shape, np.int32), arrays.zeros(shape, np.float64)
    levels = _Levels(float(scale.minimum), float(scale.step), ndtr(knots), *habits)
    _count_habits(levels, users, values, expected, spread)
    # People favour some levels, such as whole stars: first everyone, and then each user.
    given, chances = levels.given.sum(axis=0), levels.chances.sum(axis=0)
    favour = (given + _HABIT_PRIOR) / (chances + _HABIT_PRIOR)

    def score(rows: slice) -> None:
        _score(levels, favour, users[rows], values[rows], expected[rows], spread[rows])

    list(runtime.in_threads(score, blocks))
    return spread


@kernel
def _fill_chances(levels: _Levels, expected: float, spread: float, chances: Floats) -> None:
    table, below = levels.normal_cdf, 0.0
    stride = _KNOTS_PER_DEVIATION * levels.step / spread
    first = _KNOTS_PER_DEVIATION * _REACH + stride * ((levels.minimum - expected) / levels.step)
    for level in range(len(chances) - 1):
        place = min(max(first + (level + 0.5) * stride, 0.0), len(table) - 2.0)
        knot = np.uint32(place)
        through = table[knot] + (place - knot) * (table[knot + np.uint32(1)] - table[knot])
        chances[level], below = through - below + _LEAST_CHANCE, through
    chances[-1] = 1 - below + _LEAST_CHANCE


@kernel
def _level_of(levels: _Levels, value: float) -> int:
    return min(max(round((value - levels.minimum) / levels.step), 0), levels.given.shape[1] - 1)


@kernel
def _count_habits(
    levels: _Levels, users: Codes, values: Floats, expected: Singles, spread: Singles
) -> None:
    chances = np.empty(levels.given.shape[1])
    for row in range(len(users)):
        _fill_chances(levels, expected[row], spread[row], chances)
        levels.given[users[row], _level_of(levels, values[row])] += 1
        for level in range(len(chances)):
            levels.chances[users[row], level] += chances[level]


@kernel
def _score(
    levels: _Levels, favour: Floats, users: Codes, values: Floats, expected: Singles, out: Singles
) -> None:
    chances = np.empty(len(favour))
    for row in range(len(users)):
        _fill_chances(levels, expected[row], out[row], chances)
        user, own, total = users[row], _level_of(levels, values[row]), 0.0
        for level in range(len(chances)):
            given = levels.given[user, level] - (level == own) + _HABIT_PRIOR
            usual = favour[level] * (levels.chances[user, level] - chances[level]) + _HABIT_PRIOR
            chances[level] *= favour[level] * given / usual
            total += chances[level]
        out[row] = math.log(total / chances[own])
