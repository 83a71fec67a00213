"""Which ratings may move, and what each move is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core import arrays, runtime
from nnm_core.canonical import sample_users
from nnm_core.methods.bayes import aiming
from nnm_core.methods.bayes.assessment import Assessment
from nnm_core.methods.bayes.structure import Structure
from nnm_core.methods.bayes.terms import Terms, shrunk
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Mask, Ratings
from nnm_core.settings.method import MethodSettings

#: Only a rating at least this many noise deviations from its expected value may move.
LEAST_SURPRISE = 0.75
# Beside the aim at the user's models: how much it counts that the rating comes nearer its
# noise-free value, and that it shows more of the user's taste, which serves any model.
_OWN_ERROR, _TASTE = 0.12, 0.06
_FEW_RATINGS = 10
# How far to trust the responses' curvature, and the part of an aim that the terms do not explain.
_CURVATURE, _REST = 0.5, 0.4


class Candidates(NamedTuple):
    """A move's benefit is `move · (2 · (slope + levels' aim) - move · curvature)`."""

    rows: NDArray[np.uint32]
    slopes: Singles
    curvatures: Singles


@dataclass(frozen=True, eq=False)
class Ranking:
    """All that a repair of any budget and strength needs from the user's models."""

    candidates: Candidates
    structure: Structure
    aim: aiming.Aim


def rank(
    ratings: Ratings, assessment: Assessment, is_spared: Mask, settings: MethodSettings
) -> Ranking:
    noise, expected = assessment.noise, assessment.expected

    def may_move(rows: slice) -> Mask:
        deviations = noise.users[ratings.users[rows]] * noise.items[ratings.items[rows]]
        gaps = np.abs(expected[rows] - ratings.values[rows])
        movable: Mask = (gaps >= LEAST_SURPRISE * deviations) & ~is_spared[rows]
        return movable

    is_candidate = arrays.by_blocks(len(ratings), np.bool_, may_move)
    sample = sample_users(ratings, aiming.MOST_RATINGS, settings.seed)
    structure = Structure.of(assessment.posterior, ratings, sample)
    sampled = np.flatnonzero(is_candidate[sample.rows])
    aim = aiming.learn(sample, sampled, assessment.posterior, structure, settings)
    usual_noise = np.mean(
        noise.users[ratings.users[sample.rows]] * noise.items[ratings.items[sample.rows]]
    )

    rows = _rows_of(is_candidate)
    slopes, curvatures = (arrays.zeros(len(rows), np.float32) for _ in range(2))
    terms = Terms(ratings, structure)

    def weigh(block: slice) -> None:
        users, items = ratings.users[rows[block]], ratings.items[rows[block]]
        user_counts, item_counts = terms.user_counts[users], terms.item_counts[items]
        own = _OWN_ERROR * usual_noise / (noise.users[users] * noise.items[items])
        fitted = ratings.scale.clip(assessment.posterior.moments(users, items).mean.astype(float))
        taste = structure.taste(users, items)
        slopes[block] = (
            own * (fitted - ratings.values[rows[block]])
            + _TASTE * taste * shrunk(user_counts, _FEW_RATINGS) * shrunk(item_counts, _FEW_RATINGS)
            + np.einsum("an,a->n", terms.of_tastes(users, items, taste), aim.taste_weights)
        )
        for response in aim.responses:
            own += _CURVATURE / len(aim.responses) * response.curvature(user_counts, item_counts)
        curvatures[block] = own

    list(runtime.in_threads(weigh, arrays.blocks(len(rows))))
    if len(sample.rows) == len(ratings):
        slopes[np.searchsorted(rows, sample.rows[sampled])] += _REST * aim.rest[sampled]
    return Ranking(Candidates(rows, slopes, curvatures), structure, aim)


def _rows_of(mask: Mask) -> NDArray[np.uint32]:
    rows, filled = arrays.zeros(int(np.count_nonzero(mask)), np.uint32), 0
    for block in arrays.blocks(len(mask)):
        found = np.flatnonzero(mask[block]) + block.start
        rows[filled : filled + len(found)] = found
        filled += len(found)
    return rows
