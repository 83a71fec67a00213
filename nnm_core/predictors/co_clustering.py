"""Co-clustering (George and Merugu 2005)."""

import numpy as np
from pydantic import Field

from nnm_core.kernel import kernel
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
        rng = np.random.RandomState(self.seed)
        self._clusters = (
            rng.randint(self.options.n_cltr_u, size=train.n_users),
            rng.randint(self.options.n_cltr_i, size=train.n_items),
        )
        self._own_means = means(train.users, train.values), means(train.items, train.values)
        columns = train.users, train.items, train.values
        for _ in range(self.options.n_epochs):
            averages = self._average(train)
            for side, clusters in enumerate(self._clusters):
                errors = np.zeros((len(clusters), averages[0].shape[side]))
                _add_errors(*columns, self._clusters, self._own_means, averages, side, errors)
                clusters[:] = errors.argmin(axis=1)
        self._averages = self._average(train)

    def _average(self, train: Ratings) -> tuple[Floats, Floats, Floats]:
        """The means of co-clusters, user clusters and item clusters."""
        cells = np.zeros((self.options.n_cltr_u, self.options.n_cltr_i, 2))
        _add_cells(train.users, train.items, train.values, self._clusters, cells)

        def mean(sums: Floats) -> Floats:
            return np.where(sums[..., 1], sums[..., 0] / np.maximum(sums[..., 1], 1), self.mean)

        return mean(cells), mean(cells.sum(axis=1)), mean(cells.sum(axis=0))

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        both, of_users, of_items = self._averages
        row, column = self._clusters[0][users], self._clusters[1][items]
        user_offset = self._own_means[0][users] - of_users[row]
        item_offset = self._own_means[1][items] - of_items[column]
        estimates = both[row, column] + user_offset + item_offset
        return np.where((users < 0) | (items < 0), np.nan, estimates)


@kernel
def _add_cells(
    users: Codes, items: Codes, values: Floats, clusters: tuple[Ints, Ints], cells: Floats
) -> None:
    for entry in range(len(values)):
        row, column = clusters[0][users[entry]], clusters[1][items[entry]]
        cells[row, column, 0] += values[entry]
        cells[row, column, 1] += 1


@kernel
def _add_errors(
    users: Codes,
    items: Codes,
    values: Floats,
    clusters: tuple[Ints, Ints],
    own_means: tuple[Floats, Floats],
    averages: tuple[Floats, Floats, Floats],
    side: int,
    errors: Floats,
) -> None:
    """The squared error of each user (side 0) or item (side 1), were it in each cluster."""
    both, of_users, of_items = averages
    for entry in range(len(values)):
        user, item = users[entry], items[entry]
        user_mean, item_mean = own_means[0][user], own_means[1][item]
        for cluster in range(errors.shape[1]):
            row, column = (clusters[0][user], cluster) if side else (cluster, clusters[1][item])
            estimate = both[row, column] + user_mean - of_users[row] + item_mean - of_items[column]
            errors[item if side else user, cluster] += (values[entry] - estimate) ** 2
