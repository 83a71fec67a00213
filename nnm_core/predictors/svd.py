"""Factorisations by stochastic gradient descent, with the predictions of Surprise's classes."""

import numpy as np
from pydantic import Field

from nnm_core.kernel import kernel, reordering_kernel
from nnm_core.predictors.dense import or_zero
from nnm_core.predictors.factors import Factorisation, FactorOptions, Parameters, dot
from nnm_core.predictors.groups import Groups
from nnm_core.ratings import Codes, Floats


class SvdOptions(FactorOptions):
    n_factors: int = Field(default=100, ge=1, le=10_000)
    n_epochs: int = Field(default=20, ge=0)
    lr_all: float = Field(default=0.005, gt=0)
    reg_all: float = Field(default=0.02, ge=0)
    init_std_dev: float = Field(default=0.1, ge=0)
    biased: bool = True


class Svd(Factorisation):
    """r = mean + b_u + b_i + p_u · q_i (Koren et al. 2009). Unseen terms are left out.

    Without biases r = p_u · q_i, and the overall mean stands for an unseen user or item.
    """

    options_type = SvdOptions
    options: SvdOptions
    surprise_class = "SVD"
    quick_in_surprise = True
    #: The y_j of `SvdPlusPlus`.
    _implicit: Floats | None = None

    def _start(self, count: int) -> Floats:
        return self._rng.normal(0, self.options.init_std_dev, (count, self.options.n_factors))

    def _epoch(self, by_user: Groups) -> None:
        rate = self.options.lr_all
        mean, bias_rate = (self._global_mean, rate) if self.options.biased else (0.0, 0.0)
        constants = mean, bias_rate, rate, self.options.reg_all
        _descend(by_user, self._users, self._items, constants, self._implicit)

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        products = self._products(users, items)
        if not self.options.biased:
            return products
        biases = or_zero(self._users.bias, users) + or_zero(self._items.bias, items)
        return self._global_mean + biases + np.nan_to_num(products)


class MfOptions(SvdOptions):
    biased: bool = False


class Mf(Svd):
    """The MF of Luo et al. 2023: `Svd` without biases."""

    options_type = MfOptions


class SvdPlusPlusOptions(SvdOptions):
    n_factors: int = Field(default=20, ge=1, le=10_000)
    lr_all: float = Field(default=0.007, gt=0)


class SvdPlusPlus(Svd):
    """`Svd` with p_u + sum(y_j) / sqrt(n) over the user's n items in place of p_u (Koren 2008)."""

    options_type = SvdPlusPlusOptions
    surprise_class = "SVDpp"
    quick_in_surprise = False

    def _train(self, by_user: Groups) -> None:
        self._implicit = self._start(len(self._items.bias))
        super()._train(by_user)
        for user, factors in enumerate(self._users.factors):
            factors += _implicit_sum(by_user, user, self._implicit)


@kernel
def _implicit_sum(by_user: Groups, user: int, implicit: Floats) -> Floats:
    items = by_user.members[by_user.starts[user] : by_user.starts[user + 1]]
    total, weight = np.zeros(implicit.shape[1]), len(items) ** -0.5
    for item in items:
        for factor in range(len(total)):
            total[factor] += weight * implicit[item, factor]
    return total


@reordering_kernel
def _descend(
    by_user: Groups,
    users: Parameters,
    items: Parameters,
    constants: tuple[float, float, float, float],
    implicit: Floats | None,
) -> None:
    """One epoch.

    Each rating shrinks all of the user's y_j alike and adds one vector to all of them. So it is
    enough to follow their sum, and to write them back once for each user, not for each rating.
    """
    mean, bias_rate, rate, regularisation = constants
    shrink = 1 - rate * regularisation
    for user in range(len(users.bias)):
        first, last, p = by_user.starts[user], by_user.starts[user + 1], users.factors[user]
        if implicit is not None:
            history, added = _implicit_sum(by_user, user, implicit), np.zeros(len(p))
        for entry in range(first, last):
            item = by_user.members[entry]
            q = items.factors[item]
            error = by_user.values[entry] - (mean + users.bias[user] + items.bias[item] + dot(p, q))
            if implicit is not None:
                error -= dot(history, q)
            users.bias[user] += bias_rate * (error - regularisation * users.bias[user])
            items.bias[item] += bias_rate * (error - regularisation * items.bias[item])
            step = rate * error
            for factor in range(len(p)):
                own, push = p[factor], step * q[factor]
                p[factor] = shrink * own + push
                if implicit is not None:
                    own += history[factor]
                    history[factor] = shrink * history[factor] + push
                    added[factor] = shrink * added[factor] + push
                q[factor] = shrink * q[factor] + step * own
        if implicit is not None:
            kept, weight = shrink ** (last - first), (last - first) ** -0.5
            for item in by_user.members[first:last]:
                for factor in range(len(p)):
                    implicit[item, factor] = kept * implicit[item, factor] + weight * added[factor]
