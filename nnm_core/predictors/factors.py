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
from nnm_core.predictors.protocol import Options, star_units
from nnm_core.ratings import Codes, Floats, Ratings

_MOST_STARS = 10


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
        """The step sizes suit stars, and diverge on large or negative ratings: map those to 1-5."""
        scale = train.scale
        return (1, 0) if scale.minimum >= 0 and scale.maximum <= _MOST_STARS else star_units(scale)

    def _fit_dense(self, train: Ratings) -> None:
        self._global_mean = float(train.values.mean())
        self._rng = np.random.RandomState(self.seed)
        self._users = Parameters(np.zeros(train.n_users), self._start(train.n_users))
        self._items = Parameters(np.zeros(train.n_items), self._start(train.n_items))
        self._train(group(train.users, train.n_users, train.items, train.values))
        self.require_finite(self._users.factors)

    def require_finite(self, factors: Floats) -> None:
        if not np.isfinite(factors).all():
            raise InputError(f"The factors diverged with {self.options}. Take smaller steps.")

    def _train(self, by_user: Groups) -> None:
        epochs = self.options.n_epochs
        with runtime.progress("Fitting factors", epochs) as advance:
            for _ in range(epochs):
                self._epoch(by_user)
                advance(1)

    def _products(self, users: Codes, items: Codes) -> Floats:
        """p_u · q_i, or NaN where the user or the item is unseen."""
        products = np.full(len(users), np.nan)
        _fill_products(self._users.factors, self._items.factors, users, items, products)
        return products

    @abstractmethod
    def _start(self, count: int) -> Floats: ...

    @abstractmethod
    def _epoch(self, by_user: Groups) -> None: ...


@reordering_kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for factor in range(len(left)):
        total += left[factor] * right[factor]
    return total


@reordering_kernel
def _fill_products(p: Floats, q: Floats, users: Codes, items: Codes, out: Floats) -> None:
    for row in range(len(users)):
        if users[row] >= 0 and items[row] >= 0:
            out[row] = dot(p[users[row]], q[items[row]])
