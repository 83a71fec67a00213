"""Co-clustering (George and Merugu 2005)."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from nnm_core.predictors.dense import DensePredictor
from nnm_core.predictors.groups import means
from nnm_core.predictors.protocol import Options
from nnm_core.ratings import Codes, Floats, Ints, Ratings


class CoClusteringOptions(Options):
    n_cltr_u: int = Field(default=3, ge=1, le=1000)
    n_cltr_i: int = Field(default=3, ge=1, le=1000)
    n_epochs: int = Field(default=20, ge=0)


class CoClustering(DensePredictor):
    """r = the co-cluster's mean + (mean_u - its cluster's mean) + (mean_i - its cluster's mean).

    For an unseen user or item: the overall mean. The same as Surprise's on whole numbers; unlike
    Surprise's, it does not truncate other ratings.
    """

    options_type = CoClusteringOptions
    options: CoClusteringOptions
    surprise_class = "CoClustering"

    def _fit_dense(self, train: Ratings) -> None:
        rng, counts = (
            np.random.RandomState(self.seed),
            (self.options.n_cltr_u, self.options.n_cltr_i),
        )
        users = rng.randint(counts[0], size=train.n_users)
        items = rng.randint(counts[1], size=train.n_items)
        self._means = means(train.users, train.values), means(train.items, train.values)
        residuals = train.values - self._means[0][train.users] - self._means[1][train.items]
        rated, ratings, errors = (
            csr_array((values, (train.users, train.items)))
            for values in (np.ones(len(train)), train.values, residuals)
        )

        def mean(sums: Floats, sizes: Floats, axis: int | tuple[()]) -> Floats:
            sums, sizes = sums.sum(axis, keepdims=True), sizes.sum(axis, keepdims=True)
            return np.where(sizes, sums / np.maximum(sizes, 1), self.mean)

        for epoch in range(self.options.n_epochs + 1):
            in_row, in_column = np.eye(counts[0])[users], np.eye(counts[1])[items]
            rated_in_column = rated @ in_column
            cells = in_row.T @ (ratings @ in_column), in_row.T @ rated_in_column
            offsets = mean(*cells, ()) - mean(*cells, 1) - mean(*cells, 0)
            if epoch < self.options.n_epochs:
                users = _best_clusters(rated_in_column, errors @ in_column, offsets.T)
                in_row = np.eye(counts[0])[users]
                items = _best_clusters(rated.T @ in_row, errors.T @ in_row, offsets)
        self._clusters, self._offsets = (users, items), offsets

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        offsets = self._offsets[self._clusters[0][users], self._clusters[1][items]]
        estimates = self._means[0][users] + self._means[1][items] + offsets
        return np.where((users < 0) | (items < 0), np.nan, estimates)


def _best_clusters(counts: Floats, residuals: Floats, offsets: Floats) -> Ints:
    """The least sum of (residual - offset)², from counts and sums by the other side's cluster."""
    best: Ints = (counts @ offsets**2 - 2 * residuals @ offsets).argmin(axis=1)
    return best
