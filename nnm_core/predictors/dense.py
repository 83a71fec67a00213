"""A base for predictors that number users and items as Surprise does: by first appearance."""

from abc import abstractmethod

import numpy as np

from nnm_core.predictors.protocol import Predictor
from nnm_core.ratings import Codes, Floats, Pairs, Ratings


class DensePredictor(Predictor):
    """Random starts, sums and ties then fall as in Surprise. An unseen user or item is -1."""

    def _fit(self, train: Ratings) -> None:
        dense, self._user_codes, self._item_codes = train.renumber()
        self._fit_dense(dense)

    def _estimate(self, pairs: Pairs) -> Floats:
        return self._estimate_dense(self._user_codes[pairs.users], self._item_codes[pairs.items])

    @abstractmethod
    def _fit_dense(self, train: Ratings) -> None: ...

    @abstractmethod
    def _estimate_dense(self, users: Codes, items: Codes) -> Floats: ...


def or_zero(values: Floats, codes: Codes) -> Floats:
    """Each code's value, and 0 for an unseen one."""
    return np.append(values, 0.0)[codes]
