"""Non-negative matrix factorisation (Luo et al. 2014), with the predictions of Surprise's `NMF`."""

import numpy as np
from pydantic import Field

from nnm_core.kernel import reordering_kernel
from nnm_core.predictors.factors import Factorisation, FactorOptions, dot
from nnm_core.predictors.groups import Groups
from nnm_core.ratings import Codes, Floats


class NmfOptions(FactorOptions):
    n_factors: int = Field(default=15, ge=1, le=10_000)
    n_epochs: int = Field(default=50, ge=0)
    reg_pu: float = Field(default=0.06, gt=0)
    reg_qi: float = Field(default=0.06, gt=0)


class Nmf(Factorisation):
    """r = p_u · q_i with no negative factor. For an unseen user or item: the overall mean."""

    options_type = NmfOptions
    options: NmfOptions
    surprise_class = "NMF"

    def _start(self, count: int) -> Floats:
        return self._rng.uniform(0, 1, (count, self.options.n_factors))

    def _epoch(self, by_user: Groups) -> None:
        p, q = self._users.factors, self._items.factors
        user_sums, item_sums = np.zeros((2, *p.shape)), np.zeros((2, *q.shape))
        _add_sums(by_user, p, q, self.options.reg_pu, self.options.reg_qi, user_sums, item_sums)
        for factors, (numerator, denominator) in (p, user_sums), (q, item_sums):
            factors *= np.divide(numerator, denominator, out=numerator, where=factors != 0)

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        return self._products(users, items)


@reordering_kernel
def _add_sums(
    by_user: Groups,
    user_factors: Floats,
    item_factors: Floats,
    user_regularisation: float,
    item_regularisation: float,
    user_sums: Floats,
    item_sums: Floats,
) -> None:
    """The numerators and denominators of the multiplicative update."""
    for user in range(len(user_factors)):
        p = user_factors[user]
        for entry in range(by_user.starts[user], by_user.starts[user + 1]):
            item, rating = by_user.members[entry], by_user.values[entry]
            q = item_factors[item]
            estimate = dot(p, q)
            for factor in range(len(p)):
                own, theirs = p[factor], q[factor]
                user_sums[0, user, factor] += theirs * rating
                user_sums[1, user, factor] += theirs * estimate + user_regularisation * own
                item_sums[0, item, factor] += own * rating
                item_sums[1, item, factor] += own * estimate + item_regularisation * theirs
