"""Top-N lists from the whole catalogue, a block of users at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nnm_core import runtime
from nnm_core.kernel import kernel, reordering_kernel
from nnm_core.predictors.groups import Groups, group
from nnm_core.predictors.resources import one_blas_thread
from nnm_core.ratings import Codes, Mask, Ratings

ScoreArray = NDArray[np.floating[Any]]
#: Given user codes, a new array with a row for each, and a column for each item of a catalogue.
Scorer = Callable[[Codes], ScoreArray]

_SCORES_PER_BLOCK, _LEAST_BLOCKS = 1 << 20, 8
# Scores are skipped this many at a time, where none of them would enter the list.
_STRIDE = 64


class Catalogue(NamedTuple):
    #: The items that have a rating, the most rated first. That order breaks ties.
    items: Codes
    #: The position in `items` of each item code, or -1.
    positions: Codes
    #: The item codes that each user has rated.
    rated: Groups

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        items = pd.unique(ratings.items)
        items = items[np.argsort(-np.bincount(ratings.items)[items], kind="stable")]
        positions = np.full(ratings.n_items, -1, np.int32)
        positions[items] = np.arange(len(items))
        by_user = group(ratings.users, ratings.n_users, ratings.items, ratings.values)
        return cls(items, positions, by_user)

    def offers(self, users: Codes, items: Codes) -> Mask:
        """Whether each item is in the catalogue, and not yet rated by its user."""
        from scipy.sparse import csr_array

        shape = len(self.rated.starts) - 1, len(self.positions)
        ones = np.ones(len(self.rated.members), bool)
        rated = csr_array((ones, self.rated.members, self.rated.starts), shape)
        is_new: Mask = ~rated[users, items] if len(users) else np.empty(0, bool)
        return is_new & (self.positions[items] >= 0)


def top_items(scorer: Scorer, catalogue: Catalogue, users: Codes, n: int) -> Codes:
    """Each user's n unrated items with the highest scores, best first, and then -1."""
    top = np.full((len(users), n), -1, np.int32)
    size = max(1, min(_SCORES_PER_BLOCK // len(catalogue.items), len(users) // _LEAST_BLOCKS))

    def rank(first: int) -> None:
        block = users[first : first + size]
        _select(scorer(block), block, catalogue, top[first : first + size])

    starts = range(0, len(users), size)
    with one_blas_thread(), runtime.progress("Ranking items", len(starts)) as advance:
        for _ in runtime.in_threads(rank, starts):
            advance(1)
    return top


def by_popularity(catalogue: Catalogue, users: Codes, n: int) -> Codes:
    return top_items(
        lambda block: np.zeros((len(block), len(catalogue.items))), catalogue, users, n
    )


@kernel
def _select(scores: ScoreArray, users: Codes, catalogue: Catalogue, top: Codes) -> None:
    n, rated = top.shape[1], catalogue.rated
    best = np.empty(n, scores.dtype)
    for row in range(len(users)):
        own, chosen, user = scores[row], top[row], users[row]
        for item in rated.members[rated.starts[user] : rated.starts[user + 1]]:
            own[catalogue.positions[item]] = -np.inf
        best[:] = -np.inf
        for first in range(0, len(own), _STRIDE):
            part = own[first : first + _STRIDE]
            if not _count_above(part, best[-1]):
                continue
            for at in range(len(part)):
                if part[at] > best[-1]:
                    place = n - 1
                    while place and best[place - 1] < part[at]:
                        best[place], chosen[place] = best[place - 1], chosen[place - 1]
                        place -= 1
                    best[place], chosen[place] = part[at], catalogue.items[first + at]


@reordering_kernel
def _count_above(scores: ScoreArray, limit: float) -> int:
    count = 0
    for at in range(len(scores)):
        count += scores[at] > limit
    return count
