"""The model's mean predictions, taken apart into levels and tastes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnm_core.canonical import Sample
from nnm_core.predictors.bayes import Posterior
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Codes, Floats, Ratings

_TASTES = 10
_POWERS = 0.8, 2
_BLOCK = 16384
_NEGLIGIBLE = 1e-9

Vectors = Callable[[Codes], Singles]


@dataclass(frozen=True, eq=False)
class Structure:
    """prediction ≈ constant + user's level + item's level + Σ_k sizes_k · user's k · item's k.

    The tastes are the principal components of what the levels leave. Each has a variance of 1.
    """

    user_levels: Floats
    item_levels: Floats
    user_tastes: Singles
    item_tastes: Singles
    sizes: Floats

    @classmethod
    def of(cls, posterior: Posterior, ratings: Ratings, sample: Sample) -> Self:
        """For every code of `ratings`. Means and covariances are over the rows of `sample`."""
        users, items = posterior.user_vectors, posterior.item_vectors
        user_mean, user_covariance = _moments(users, sample.users, sample.ratings.users)
        item_mean, item_covariance = _moments(items, sample.items, sample.ratings.items)
        user_root, item_root = _root(user_covariance), _root(item_covariance)
        left, sizes, right = np.linalg.svd(user_root.T @ item_root)
        count = np.count_nonzero(sizes[:_TASTES] > _NEGLIGIBLE * posterior.spread)
        sizes = sizes[:count]
        to_user_tastes = item_root @ right[:count].T / sizes
        to_item_tastes = user_root @ left[:, :count] / sizes
        user_levels, user_tastes = _project(
            users, ratings.n_users, user_mean, item_mean, to_user_tastes
        )
        item_levels, item_tastes = _project(
            items, ratings.n_items, item_mean, user_mean, to_item_tastes
        )
        return cls(user_levels, item_levels, user_tastes, item_tastes, sizes)

    def within(self, sample: Sample) -> "Structure":
        users, items = sample.users, sample.items
        levels = self.user_levels[users], self.item_levels[items]
        return Structure(*levels, self.user_tastes[users], self.item_tastes[items], self.sizes)

    def weights(self, power: float) -> Floats:
        """A weight for each taste, with a sum of 1. A high `power` stresses the largest."""
        weights: Floats = self.sizes**power
        return weights / (weights.sum() or 1)

    def matches(self, users: Codes, items: Codes) -> Floats:
        """How well each pair's tastes match, in rating units. There are two rows: by all tastes,
        and with the largest stressed, as those are the first that a recommender finds."""
        weights = np.array([self.weights(power) for power in _POWERS])
        for row in weights:
            row *= np.linalg.norm(self.sizes) / (np.linalg.norm(row) or 1)
        products = self.user_tastes.take(users, axis=0) * self.item_tastes.take(items, axis=0)
        matches: Floats = np.einsum("nk,pk->pn", products.astype(np.float64), weights)
        return matches


def _moments(vectors: Vectors, codes: Codes, rows: Codes) -> tuple[Floats, Floats]:
    shares = np.bincount(rows) / len(rows)
    first: list[Floats] = []
    second: list[Floats] = []
    for block in _blocks(len(codes)):
        part = vectors(codes[block]).astype(np.float64)
        first.append(shares[block] @ part)
        second.append(part.T * shares[block] @ part)
    mean = np.sum(first, axis=0)
    return mean, np.sum(second, axis=0) - np.outer(mean, mean)


def _root(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    root: Floats = axes * np.sqrt(variances.clip(min=0))
    return root


def _project(
    vectors: Vectors, size: int, mean: Floats, partners_mean: Floats, to_tastes: Floats
) -> tuple[Floats, Singles]:
    levels, tastes = np.empty(size), np.empty((size, to_tastes.shape[1]), np.float32)
    for block in _blocks(size):
        centred = vectors(np.arange(block.start, block.stop, dtype=np.int32)) - mean
        levels[block], tastes[block] = centred @ partners_mean, centred @ to_tastes
    return levels, tastes


def _blocks(size: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK)]
