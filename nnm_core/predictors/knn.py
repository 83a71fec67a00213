"""Nearest-neighbour predictors, with the predictions of Surprise's classes.

Each adds to its own base the similarity-weighted mean of (rating - base) over the k most similar
users who rated the item. Only positive similarities count, and a user is their own neighbour.
"""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from nnm_core.kernel import kernel
from nnm_core.predictors import similarity as sim
from nnm_core.predictors.baseline import biases
from nnm_core.predictors.dense import DensePredictor, or_zero
from nnm_core.predictors.groups import Groups, means
from nnm_core.predictors.protocol import Options
from nnm_core.predictors.walk import Walk
from nnm_core.ratings import Codes, Floats, Pairs, Ratings

Similarity = Literal["msd", "pearson", "cosine"]
_MEASURES = {"msd": sim.MSD, "pearson": sim.PEARSON, "cosine": sim.COSINE}


class KnnOptions(Options):
    k: int = Field(default=40, ge=1, lt=2**31)
    similarity: Similarity = "msd"
    user_based: bool = True


class Knn(DensePredictor):
    options_type = KnnOptions
    options: KnnOptions
    self_similarity = 1.0

    def shared_work(self, pairs: Pairs) -> Codes:
        return pairs.users if self.options.user_based else pairs.items

    def _fit_dense(self, train: Ratings) -> None:
        self._walk = Walk(train, self.options.user_based)
        self._offsets = self._fit_offsets(train)

    @abstractmethod
    def _fit_offsets(self, train: Ratings) -> Floats:
        """What to take off each neighbour's rating."""

    def _neighbour_mean(self, users: Codes, items: Codes) -> Floats:
        walk, k, measure = self._walk, self.options.k, _MEASURES[self.options.similarity]

        def answer(queries: Groups, first: int, last: int, out: Floats) -> None:
            scratch = sim.Scratch.of(walk.n_x, measure)
            constants = (k, measure, self.self_similarity)
            _answer(
                walk.by_x, walk.by_y, self._offsets, constants, queries, first, last, out, scratch
            )

        return walk.answer(users, items, answer).ravel()


class KnnBasic(Knn):
    """The base is 0. With no neighbour, or an unseen user or item: the overall mean."""

    surprise_class = "KNNBasic"

    def _fit_offsets(self, train: Ratings) -> Floats:
        return np.zeros(self._walk.n_x)

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        return self._neighbour_mean(users, items)


class KnnMeans(Knn):
    """The base is the user's mean, which stands with no neighbour. Unseen: the overall mean."""

    surprise_class = "KNNWithMeans"

    def _fit_offsets(self, train: Ratings) -> Floats:
        return means(self._walk.sides(train.users, train.items)[0], train.values)

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        own_mean = self._offsets[self._walk.sides(users, items)[0]]
        estimates = own_mean + np.nan_to_num(self._neighbour_mean(users, items))
        return np.where((users < 0) | (items < 0), np.nan, estimates)


class KnnBaseline(Knn):
    """The base is mean + b_u + b_i, which stands with no neighbour or an unseen user or item."""

    surprise_class = "KNNBaseline"

    def _fit_offsets(self, train: Ratings) -> Floats:
        self._user_bias, self._item_bias = biases(train)
        return self._user_bias if self.options.user_based else self._item_bias

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        # The mean and the item's bias are in every neighbour's base and in ours, so they cancel.
        own_bias = self._offsets[self._walk.sides(users, items)[0]]
        estimates = own_bias + self._neighbour_mean(users, items)
        base = self.mean + or_zero(self._user_bias, users) + or_zero(self._item_bias, items)
        return np.where(np.isnan(estimates), base, estimates)


class ResnickOptions(KnnOptions):
    k: int = Field(default=60, ge=1, lt=2**31)
    similarity: Similarity = "pearson"


class Resnick(KnnMeans):
    """Resnick et al. 1994: `KnnMeans` with Pearson and 60 neighbours, never the user themself."""

    options_type = ResnickOptions
    self_similarity = 0.0


@kernel
def _answer(
    by_x: Groups,
    by_y: Groups,
    offsets: Floats,
    constants: tuple[int, int, float],
    queries: Groups,
    first: int,
    last: int,
    out: Floats,
    scratch: sim.Scratch,
) -> None:
    k, measure, self_similarity = constants
    for x in range(first, last):
        if queries.starts[x] == queries.starts[x + 1]:
            continue
        reached = sim.reach(by_x, by_y, x, 0, scratch.reached)
        sim.add_sums(by_x, by_y, x, measure, scratch.sums)
        sim.take_similarities(scratch, reached, measure)
        scratch.similarity[x], scratch.band[x] = self_similarity, sim.band_of(self_similarity)

        for query in range(queries.starts[x], queries.starts[x + 1]):
            y = queries.members[query]
            raters = by_y.members[by_y.starts[y] : by_y.starts[y + 1]]
            values = by_y.values[by_y.starts[y] : by_y.starts[y + 1]]
            total = weight = 0.0
            for at in sim.most_similar(scratch, raters, k):
                similarity = scratch.similarity[raters[at]]
                total += similarity * (values[at] - offsets[raters[at]])
                weight += similarity
            out[0, int(queries.values[query])] = total / weight
        sim.clear(scratch, reached)
