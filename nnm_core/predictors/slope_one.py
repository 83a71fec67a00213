"""Slope One (Lemire and Maclachlan 2005)."""

import numpy as np

from nnm_core.kernel import add_at, kernel
from nnm_core.predictors.dense import DensePredictor
from nnm_core.predictors.groups import Groups, Members, means
from nnm_core.predictors.similarity import reach
from nnm_core.predictors.walk import Walk
from nnm_core.ratings import Codes, Floats, Pairs, Ratings


class SlopeOne(DensePredictor):
    """r = mean_u + the mean, over the user's items j that share a rater with i, of mean(r_i - r_j).

    With no such item: the user's mean. For an unseen user or item: the overall mean. The same as
    Surprise's on whole numbers; unlike Surprise's, it does not truncate other ratings.
    """

    surprise_class = "SlopeOne"

    def shared_work(self, pairs: Pairs) -> Codes:
        return pairs.items

    def _fit_dense(self, train: Ratings) -> None:
        self._means = means(train.users, train.values)
        self._walk = Walk(train, by_user=False)

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        walk = self._walk

        def answer(queries: Groups, first: int, last: int, out: Floats) -> None:
            sums, reached = np.zeros((walk.n_x, 2)), np.empty(walk.n_x + 1, np.uint32)
            _answer(walk.by_x, walk.by_y, queries, first, last, out, sums, reached)

        return self._means[users] + walk.answer(users, items, answer).ravel()


@kernel
def _answer(
    by_item: Groups,
    by_user: Groups,
    queries: Groups,
    first: int,
    last: int,
    out: Floats,
    sums: Floats,
    reached: Members,
) -> None:
    for item in range(first, last):
        if queries.starts[item] == queries.starts[item + 1]:
            continue
        for entry in range(by_item.starts[item], by_item.starts[item + 1]):
            user, rating = by_item.members[entry], by_item.values[entry]
            others = by_user.members[by_user.starts[user] : by_user.starts[user + 1]]
            values = by_user.values[by_user.starts[user] : by_user.starts[user + 1]]
            for at in range(len(others)):
                add_at(sums, others[at] * 2, (1.0, rating - values[at]))

        for query in range(queries.starts[item], queries.starts[item + 1]):
            user, total, count = queries.members[query], 0.0, 0
            for other in by_user.members[by_user.starts[user] : by_user.starts[user + 1]]:
                total += sums[other, 1] / max(sums[other, 0], 1.0)
                count += sums[other, 0] > 0
            out[0, int(queries.values[query])] = total / max(count, 1)

        for other in reach(by_item, by_user, item, 0, reached):
            sums[other, 0] = sums[other, 1] = 0
