"""The predictor of Luo et al. 2023, equation 20."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from nnm_core.kernel import kernel
from nnm_core.predictors import similarity as sim
from nnm_core.predictors.dense import DensePredictor
from nnm_core.predictors.groups import Groups, means
from nnm_core.predictors.protocol import Options
from nnm_core.predictors.walk import Walk
from nnm_core.ratings import Codes, Floats, Ints, Mask, Pairs, Ratings


class PccOptions(Options):
    k: int = Field(default=60, ge=1, lt=2**31)


class Pcc(DensePredictor):
    """r = mean_u + sum(s * (r_v - mean_v)) / sum(|s|), over those of the user's k most similar
    users overall who rated the item. s is Pearson's, centred on each user's overall mean.

    Where none of them rated it: the user's mean. For an unseen user: the overall mean.
    """

    options_type = PccOptions
    options: PccOptions

    def shared_work(self, pairs: Pairs) -> Codes:
        return pairs.users

    def predict_for_each_k(self, pairs: Pairs, ks: Sequence[int]) -> tuple[Floats, Mask]:
        """For each k, in one pass: the estimates, and whether some neighbour rated each pair."""
        users, items = self._user_codes[pairs.users], self._item_codes[pairs.items]
        deviations = self._deviations(users, items, ks)
        return self.scale.clip(self._estimates(users, deviations)), ~np.isnan(deviations)

    def _fit_dense(self, train: Ratings) -> None:
        self._means = means(train.users, train.values)
        centred = replace(train, values=train.values - self._means[train.users])
        self._walk = Walk(centred, by_user=True)

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        return self._estimates(users, self._deviations(users, items, [self.options.k])[0])

    def _estimates(self, users: Codes, deviations: Floats) -> Floats:
        return np.where(users < 0, self.mean, self._means[users] + np.nan_to_num(deviations))

    def _deviations(self, users: Codes, items: Codes, ks: Sequence[int]) -> Floats:
        walk = self._walk

        def answer(queries: Groups, first: int, last: int, out: Floats) -> None:
            scratch, weights = sim.Scratch.of(walk.n_x, sim.COSINE), np.zeros(walk.n_x)
            _answer(walk.by_x, walk.by_y, np.array(ks), queries, first, last, out, scratch, weights)

        return walk.answer(users, items, answer, len(ks))


@kernel
def _answer(
    by_user: Groups,
    by_item: Groups,
    ks: Ints,
    queries: Groups,
    first: int,
    last: int,
    out: Floats,
    scratch: sim.Scratch,
    weights: Floats,
) -> None:
    for user in range(first, last):
        if queries.starts[user] == queries.starts[user + 1]:
            continue
        reached = sim.reach(by_user, by_item, user, ks.max(), scratch.reached)
        # Strangers have similarity 0. Where k of them exist, no negative similarity is in the top.
        lowest = -1.0 if len(reached) == len(weights) else 0.0
        if len(reached) < len(weights):
            reached = np.unique(reached)
        sim.add_sums(by_user, by_item, user, sim.COSINE, scratch.sums)
        sim.take_similarities(scratch, reached, sim.COSINE)
        for other in reached:
            # Rounded, so that the many similarities of exactly 1 tie.
            similarity = np.rint(scratch.similarity[other] * 1e12) / 1e12
            # Only positive values are ranked, so move -1..1 to 1/3..1.
            rank = (similarity + 2) / 3 if other != user and similarity >= lowest else 0.0
            scratch.similarity[other], scratch.band[other] = rank, sim.band_of(rank)

        for row, k in enumerate(ks):
            neighbours = sim.most_similar(scratch, reached, k)
            for at in neighbours:
                weights[reached[at]] = 3 * scratch.similarity[reached[at]] - 2
            for query in range(queries.starts[user], queries.starts[user + 1]):
                item = queries.members[query]
                total = weight = 0.0
                for entry in range(by_item.starts[item], by_item.starts[item + 1]):
                    total += weights[by_item.members[entry]] * by_item.values[entry]
                    weight += abs(weights[by_item.members[entry]])
                out[row, int(queries.values[query])] = total / weight
            for at in neighbours:
                weights[reached[at]] = 0
        sim.clear(scratch, reached)
