"""Users and items as the nodes of one graph, and the pools of neighbours around a pair."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core.ratings import Codes, Ints, Mask, Ratings

#: Finer scales, and values between two steps, take the nearest of this many relations.
MOST_RELATIONS = 11


class Pools(NamedTuple):
    """Indexed by side (the user, then the item), by pair and, after `degrees`, by place."""

    nodes: Codes
    degrees: Ints
    neighbours: Codes
    relations: Codes
    filled: Mask
    #: Added to log-probabilities, it makes the largest a sample without replacement.
    gumbel_noise: NDArray[np.float32]


class Graph:
    """Node 0 stands for anything unseen. Users follow, and then items."""

    def __init__(self, train: Ratings, places: int, rng: np.random.Generator) -> None:
        self._places, self._first_item = np.arange(places, dtype=np.int32), 1 + train.n_users
        self.n_nodes = self._first_item + train.n_items
        self._ends = self._nodes(train.users, train.items)
        scale = train.scale
        height = (train.values - scale.minimum) / (scale.span or 1)
        relations = np.rint(height * (min(scale.levels, MOST_RELATIONS) - 1)).astype(np.int32)

        # Each node's edges lie together in a random order, so any run of them is a random pool.
        owners = self._ends.ravel()
        edges = np.lexsort((rng.permutation(len(owners)), owners))
        self._neighbours = self._ends[::-1].ravel()[edges]
        self._relations = np.tile(relations, 2)[edges]
        self._degrees = np.bincount(owners, minlength=self.n_nodes)
        self._starts = np.cumsum(self._degrees) - self._degrees
        self._own_place = (np.argsort(edges) - self._starts[owners]).reshape(2, -1)

    def around_ratings(self, rows: Ints, rng: np.random.Generator) -> Pools:
        """Random pools for training. They never hold the rating that is being learnt."""
        nodes = self._ends[:, rows]
        others = self._degrees[nodes][..., None] - 1
        cycle = others.clip(min=1)
        places = (rng.integers(cycle) + self._places) % cycle
        places += places >= self._own_place[:, rows, None]
        uniform = rng.random(places.shape, np.float32).clip(min=1e-9)
        return self._pools(nodes, places, self._places < others, -np.log(-np.log(uniform)))

    def around_pairs(self, users: Codes, items: Codes) -> Pools:
        """Fixed pools, so that an estimate depends on nothing but its pair."""
        nodes = self._nodes(users, items)
        filled = self._places < self._degrees[nodes][..., None]
        return self._pools(nodes, self._places, filled, np.zeros(filled.shape, np.float32))

    def _nodes(self, users: Codes, items: Codes) -> Codes:
        return np.stack([users + 1, np.where(items < 0, 0, items + self._first_item)])

    def _pools(
        self, nodes: Codes, places: Ints | Codes, filled: Mask, gumbel_noise: NDArray[np.float32]
    ) -> Pools:
        edges = (self._starts[nodes][..., None] + places) * filled
        around = self._neighbours[edges], self._relations[edges]
        return Pools(nodes, self._degrees[nodes], *around, filled, gumbel_noise)
