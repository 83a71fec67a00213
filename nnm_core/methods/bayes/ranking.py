"""Which ratings may move, and what each move is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnm_core import arrays, runtime
from nnm_core.canonical import sample_users
from nnm_core.methods.bayes import aiming
from nnm_core.methods.bayes.assessment import Assessment
from nnm_core.methods.bayes.structure import Structure
from nnm_core.methods.bayes.terms import Terms, shrunk
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Floats, Ints, Mask, Pairs, Ratings
from nnm_core.settings.method import MethodSettings

#: Only a rating at least this many noise deviations from its expected value may move.
LEAST_SURPRISE = 0.75
# Beside the aim at the user's models: how much it counts that the rating comes nearer its
# noise-free value, and that it shows more of the user's taste, which serves any model.
_OWN_ERROR, _TASTE = 0.14, 0.2
# Models learn tastes only where users have many ratings. At this many, tastes count half.
_DENSE = 30
# A continued run on a large table saves time by ranking the old rows only of the users and items
# of whose ratings this share is new.
_LARGE, _GROWTH = 1_000_000, 0.05
# How far to trust the responses' curvature, and the part of an aim that the terms do not explain.
_CURVATURE, _REST = 0.4, 0.4


class Movable(NamedTuple):
    """A move's benefit is `move · (2 · (slope + levels' aim) - move · curvature)`."""

    rows: Ints
    slopes: Singles
    curvatures: Singles


@dataclass(frozen=True, eq=False)
class Ranking:
    """All that a repair of any budget and strength needs from the user's models."""

    movable: Movable
    structure: Structure
    aim: aiming.Aim

    def level_aims(self, terms: Terms) -> tuple[Floats, Floats]:
        """The part of the aim that changes as ratings move: for each user, and for each item."""
        of_users, of_items = terms.of_levels()
        user_aims = np.einsum("an,a->n", of_users, self.aim.user_weights)
        return user_aims, np.einsum("an,a->n", of_items, self.aim.item_weights)


def rank(
    ratings: Ratings,
    assessment: Assessment,
    is_spared: Mask,
    is_old: Mask | None,
    settings: MethodSettings,
) -> Ranking:
    noise, expected = assessment.noise, assessment.expected

    def may_move(rows: slice | Ints) -> Mask:
        deviations = noise.users[ratings.users[rows]] * noise.items[ratings.items[rows]]
        gaps = np.abs(expected[rows] - ratings.values[rows])
        may: Mask = (gaps >= LEAST_SURPRISE * deviations) & ~is_spared[rows]
        return may

    sample = sample_users(ratings, aiming.MOST_RATINGS, settings.seed)
    structure = Structure.of(assessment.posterior, ratings, sample)
    sampled = np.flatnonzero(may_move(sample.rows))
    aim = aiming.learn(sample, sampled, assessment.posterior, structure, settings)
    usual_noise = np.mean(
        noise.users[ratings.users[sample.rows]] * noise.items[ratings.items[sample.rows]]
    )

    terms = Terms(ratings, structure)
    if is_old is None or len(ratings) <= _LARGE:
        rows = arrays.where(len(ratings), may_move)
    else:
        rows = _affected(terms, is_old)
        rows = arrays.take(
            rows, arrays.by_blocks(len(rows), np.bool_, lambda at: may_move(rows[at]))
        )
    slopes, curvatures = (arrays.zeros(len(rows), np.float32) for _ in range(2))
    density = np.sum(terms.user_counts * shrunk(terms.user_counts, _DENSE)) / len(ratings)

    def weigh(block: slice) -> None:
        users, items = ratings.users[rows[block]], ratings.items[rows[block]]
        user_counts, item_counts = terms.user_counts[users], terms.item_counts[items]
        matches = structure.matches(users, items)
        taste = np.einsum("an,a->n", terms.of_tastes(users, items, matches), aim.taste_weights)
        fewer = np.minimum(user_counts, item_counts)
        taste += _TASTE * aim.unrated * matches[0] * shrunk(fewer, aiming.FEW_RATINGS)
        own = _OWN_ERROR * usual_noise / (noise.users[users] * noise.items[items])
        fitted = ratings.scale.clip(assessment.posterior.predict(Pairs(users, items)).astype(float))
        slopes[block] = own * (fitted - ratings.values[rows[block]]) + density * taste
        for response in aim.responses:
            own += _CURVATURE / len(aim.responses) * response.curvature(user_counts, item_counts)
        curvatures[block] = own

    list(runtime.in_threads(weigh, arrays.blocks(len(rows))))
    if len(sample.rows) == len(ratings):
        slopes += _REST * aim.rest[np.argsort(sample.rows)[rows]]
    return Ranking(Movable(rows, slopes, curvatures), structure, aim)


def _affected(terms: Terms, is_old: Mask) -> Ints:
    """The new rows, and the rows of each user and item that they make a good share of."""
    ratings, new = terms.ratings, arrays.where(len(is_old), lambda rows: ~is_old[rows])
    users, items = (
        arrays.count(arrays.take(codes, new), len(sizes)) >= _GROWTH * sizes
        for codes, sizes in ((ratings.users, terms.user_counts), (ratings.items, terms.item_counts))
    )
    return arrays.where(
        len(is_old),
        lambda rows: ~is_old[rows] | users[ratings.users[rows]] | items[ratings.items[rows]],
    )
