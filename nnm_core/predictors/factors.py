"""What the matrix factorisations share."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import Field

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.kernel import reordering_kernel
from nnm_core.predictors.dense import DensePredictor
from nnm_core.predictors.groups import Groups, group
from nnm_core.predictors.protocol import Options, stars_unless_small
from nnm_core.predictors.ranking import ScoreArray, Scorer
from nnm_core.ratings import Codes, Floats, Ratings


class FactorOptions(Options):
    n_factors: int = Field(ge=1, le=10_000)
    n_epochs: int = Field(ge=0)


class Parameters(NamedTuple):
    """Those of all users, or of all items."""

    bias: Floats
    factors: Floats


class Factorisation(DensePredictor):
    """Trains in the order of Surprise's classes, from the same random start."""

    options: FactorOptions

    def units(self, train: Ratings) -> tuple[float, float]:
        return stars_unless_small(train.scale)

    def _fit_dense(self, train: Ratings) -> None:
        self._global_mean = float(train.values.mean())
        self._rng = np.random.RandomState(self.seed)
        self._users = Parameters(np.zeros(train.n_users), self._start(train.n_users))
        self._items = Parameters(np.zeros(train.n_items), self._start(train.n_items))
        self._train(group(train.users, train.n_users, train.items, train.values))
        self.require_finite(self._users.factors)

    def require_finite(self, factors: Floats) -> None:
        if not np.isfinite(factors).all():
            raise InputError(f"The factors of {self.name} diverged. Take smaller steps.")

    def _train(self, by_user: Groups) -> None:
        epochs = self.options.n_epochs
        with runtime.progress("Fitting factors", epochs) as advance:
            for _ in range(epochs):
                self._epoch(by_user)
                advance(1)

    def _products(self, users: Codes, items: Codes) -> Floats:
        return products(self._users.factors, self._items.factors, users, items)

    def scorer(self, items: Codes) -> Scorer:
        codes = self._user_codes, self._item_codes
        return product_scorer(self._users.factors, self._items, codes, items, super().scorer(items))

    @abstractmethod
    def _start(self, count: int) -> Floats: ...

    @abstractmethod
    def _epoch(self, by_user: Groups) -> None: ...


def products(
    user_factors: ScoreArray, item_factors: ScoreArray, users: Codes, items: Codes
) -> Floats:
    """p_u · q_i, or NaN where the user or the item is unseen."""
    found = np.full(len(users), np.nan)
    _fill_products(user_factors, item_factors, users, items, found)
    return found


def product_scorer(
    user_factors: Floats,
    of_items: Parameters,
    codes: tuple[Codes, Codes],
    items: Codes,
    by_pairs: Scorer,
) -> Scorer:
    """Ranks by b_i + p_u · q_i in one matrix product. What is unseen is scored `by_pairs`."""
    user_codes, dense_items = codes[0], codes[1][items]
    if (dense_items < 0).any():
        return by_pairs
    item_factors, item_bias = of_items.factors[dense_items].T, of_items.bias[dense_items]

    def score(users: Codes) -> ScoreArray:
        scores = user_factors[user_codes[users]] @ item_factors
        scores += item_bias
        unseen = user_codes[users] < 0
        scores[unseen] = by_pairs(users[unseen][:1])
        return scores

    return score


@reordering_kernel
def dot(left: ScoreArray, right: ScoreArray) -> float:
    total = 0.0
    for factor in range(len(left)):
        total += left[factor] * right[factor]
    return total


@reordering_kernel
def _fill_products(p: ScoreArray, q: ScoreArray, users: Codes, items: Codes, out: Floats) -> None:
    for row in range(len(users)):
        if users[row] >= 0 and items[row] >= 0:
            out[row] = dot(p[users[row]], q[items[row]])
