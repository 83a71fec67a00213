"""The cheap model behind every health figure: mean + item bias + user bias.

It takes three passes in numpy, block by block, so that a run needs no kernel and no array as long
as the table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnm_core.arrays import BLOCK_ROWS, blocks
from nnm_core.ratings import Codes, Floats, Ratings
from nnm_core.runtime import in_threads

#: Each bias, and each user's and item's noise, starts from this many average ratings.
PRIOR_RATINGS = 5
# Fixed, so that sums do not depend on the number of threads.
_PARTS = 4


class Effects(NamedTuple):
    """For each user code, or for each item code."""

    counts: Floats
    bias: Floats
    noise: Floats


@dataclass(frozen=True, eq=False)
class Biases:
    mean: float
    noise: float
    users: Effects
    items: Effects

    def item_bias_without(self, ratings: Ratings) -> Floats:
        """For some of the fitted ratings: the item's bias from its other ratings."""
        weight = self.items.counts[ratings.items] + PRIOR_RATINGS
        total = self.items.bias[ratings.items] * weight
        return np.asarray((total - (ratings.values - self.mean)) / (weight - 1))


def fit(ratings: Ratings) -> Biases:
    """Noise comes from leave-one-out errors, so a user with few ratings does not look exact."""
    users, items, values = ratings.users, ratings.items, ratings.values
    by_user, by_item = (users, ratings.n_users), (items, ratings.n_items)

    item_counts, sums = _sums(lambda rows: (None, values[rows]), by_item, by_item)
    mean = float(sums.sum() / len(ratings))
    item_weight = item_counts + PRIOR_RATINGS
    item_bias = (sums - mean * item_counts) / item_weight
    less_item = _left_out(item_bias, item_weight)

    def item_errors(rows: slice) -> Floats:
        return less_item(values[rows] - mean, items[rows])

    user_counts, sums = _sums(lambda rows: (None, item_errors(rows)), by_user, by_user)
    user_weight = user_counts + PRIOR_RATINGS
    user_bias = sums / user_weight
    less_user = _left_out(user_bias, user_weight)

    def squared_errors(rows: slice) -> tuple[Floats, Floats]:
        errors = less_user(item_errors(rows), users[rows])
        squares = np.square(errors, out=errors)
        return squares, squares

    user_squares, item_squares = _sums(squared_errors, by_user, by_item)
    variance = user_squares.sum() / len(ratings)
    prior = PRIOR_RATINGS * variance
    return Biases(
        mean,
        float(np.sqrt(variance)),
        Effects(user_counts, user_bias, np.sqrt((user_squares + prior) / user_weight)),
        Effects(item_counts, item_bias, np.sqrt((item_squares + prior) / item_weight)),
    )


def _left_out(bias: Floats, weight: Floats) -> Callable[[Floats, Codes], Floats]:
    """A function that takes from errors, in place, the bias that each one's others give.

    Leaving a value out of a mean of weight w makes its distance from it w / (w - 1) times as large.
    """
    # Side by side and narrow, so that a row costs one cache miss.
    table = np.column_stack([bias, weight / (weight - 1)]).astype(np.float32)

    def subtract(errors: Floats, codes: Codes) -> Floats:
        found = table.take(codes, axis=0)
        errors -= found[:, 0]
        errors *= found[:, 1]
        return errors

    return subtract


def _sums(
    terms: Callable[[slice], tuple[Floats | None, ...]], *groupings: tuple[Codes, int]
) -> list[Floats]:
    """Add up each of a block's `terms` by its grouping: the rows' codes, and how many there are.

    A term of None counts the rows.
    """

    def add_up(part: list[slice]) -> list[Floats]:
        sums = [np.zeros(count) for _, count in groupings]
        for rows in part:
            for total, (codes, _), term in zip(sums, groupings, terms(rows), strict=True):
                total += np.bincount(codes[rows], term, len(total))
        return sums

    # `bincount` frees the GIL, but pays for each code. So a block has no fewer rows than that.
    every = blocks(len(groupings[0][0]), max(BLOCK_ROWS, *(count for _, count in groupings)))
    parts = in_threads(add_up, [every[first::_PARTS] for first in range(min(_PARTS, len(every)))])
    return [np.sum(sums, axis=0) for sums in zip(*parts, strict=True)]
