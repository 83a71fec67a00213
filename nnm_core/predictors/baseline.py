"""The mean, plus a bias for the user and one for the item."""

import numpy as np

from nnm_core.kernel import kernel
from nnm_core.predictors.protocol import Predictor
from nnm_core.ratings import Codes, Floats, Ints, Pairs, Ratings
from nnm_core.runtime import in_threads

_EPOCHS, _USER_REGULARISATION, _ITEM_REGULARISATION = 10, 15, 10
# Fixed, so that sums are added in the same order on any number of threads.
_BLOCK = 1 << 18


class Baseline(Predictor):
    """r = mean + b_u + b_i, as Surprise's `BaselineOnly`. An unseen user or item has no bias."""

    surprise_class = "BaselineOnly"
    quick_in_surprise = True

    def _fit(self, train: Ratings) -> None:
        self._user_bias, self._item_bias = biases(train)

    def _estimate(self, pairs: Pairs) -> Floats:
        return self.mean + self._user_bias[pairs.users] + self._item_bias[pairs.items]


def biases(train: Ratings) -> tuple[Floats, Floats]:
    """User and item biases by alternating least squares."""
    centred = train.values - train.values.mean()
    size = max(_BLOCK, 4 * max(train.n_users, train.n_items))
    blocks = [slice(start, start + size) for start in range(0, len(train), size)]

    def solve(own: Codes, weight: Ints, other: Codes, other_bias: Floats) -> Floats:
        def partial_sums(rows: slice) -> Floats:
            sums = np.zeros(len(weight))
            _add_residuals(own[rows], other[rows], centred[rows], other_bias, sums)
            return sums

        return sum(in_threads(partial_sums, blocks), np.zeros(len(weight))) / weight

    user_weight = np.bincount(train.users, minlength=train.n_users) + _USER_REGULARISATION
    item_weight = np.bincount(train.items, minlength=train.n_items) + _ITEM_REGULARISATION
    user_bias = np.zeros(train.n_users)
    for _ in range(_EPOCHS):
        item_bias = solve(train.items, item_weight, train.users, user_bias)
        user_bias = solve(train.users, user_weight, train.items, item_bias)
    return user_bias, item_bias


@kernel
def _add_residuals(own: Codes, other: Codes, centred: Floats, bias: Floats, sums: Floats) -> None:
    for row in range(len(own)):
        sums[np.uint32(own[row])] += centred[row] - bias[np.uint32(other[row])]
