"""EASE (Steck 2019): a linear model of each item from all the others, in closed form."""

from contextlib import nullcontext
from ctypes import CFUNCTYPE, byref, c_int, c_void_p

import numpy as np
from numba.extending import get_cython_function_address
from pydantic import Field
from scipy.linalg import cython_lapack

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.kernel import kernel
from nnm_core.predictors.interactions import InteractionModel, InteractionOptions
from nnm_core.predictors.ranking import ScoreArray, Scorer
from nnm_core.predictors.resources import one_blas_thread, require_memory
from nnm_core.ratings import Codes, Ratings

_REGULARIZATION_FOR_ONES = 400
# Four bytes for each pair of items, in the raw and the cleaned model that are fitted side by side.
_BYTES_PER_PAIR = 8
_CELLS_PER_BLOCK = 1 << 20
_TILE = 64


class EaseOptions(InteractionOptions):
    #: λ. By default 400 times the mean squared weight, so that it suits weights and ones alike.
    regularization: float | None = Field(default=None, gt=0)


class Ease(InteractionModel):
    """Scores are X·B, where B = I - P / diag(P) and P = (XᵀX + λI)⁻¹."""

    options_type = EaseOptions
    options: EaseOptions

    def require_room(self, train: Ratings) -> None:
        count = int(np.count_nonzero(np.bincount(train.items)))
        require_memory(
            _BYTES_PER_PAIR * count**2,
            f"For a catalogue of {count:,} items, the model {self.name}",
            "Use als, or keep fewer items.",
        )

    def _fit_interactions(self) -> None:
        gram, weights = self._gram(), self._matrix.data.astype(np.float64)
        default = _REGULARIZATION_FOR_ONES * np.mean(weights**2)
        gram[np.diag_indices_from(gram)] += self.options.regularization or default
        with one_blas_thread() if runtime.current().threads == 1 else nullcontext():
            is_inverted = _in_place("spotrf", gram) and _in_place("spotri", gram)
        if not is_inverted:
            raise InputError(f"The model {self.name} needs a larger regularization on this table.")
        _mirror_lower_triangle(gram)
        gram /= -gram.diagonal()
        np.fill_diagonal(gram, 0)
        self._item_weights = gram

    def _gram(self) -> ScoreArray:
        """In blocks, because the whole sparse product can be larger than the dense one."""
        by_item, count = self._matrix.T.tocsr(), self._matrix.shape[1]
        gram, size = np.empty((count, count), np.float32), max(1, _CELLS_PER_BLOCK // count)

        def fill(first: int) -> None:
            (by_item[first : first + size] @ self._matrix).toarray(out=gram[first : first + size])

        list(runtime.in_threads(fill, range(0, count, size)))
        return gram

    def _score_pairs(self, users: Codes, items: Codes) -> ScoreArray:
        matrix, scores = self._matrix, np.zeros(len(users))
        rows = users % matrix.shape[0]
        _add_products(
            matrix.indptr, matrix.indices, matrix.data, self._item_weights, rows, items, scores
        )
        return scores

    def _dense_scorer(self, items: Codes) -> Scorer:
        return lambda users: (self._matrix[users] @ self._item_weights).take(items, axis=1)


def _in_place(routine: str, matrix: ScoreArray) -> bool:
    """A LAPACK routine on the lower triangle, which is the upper one in Fortran's order.

    scipy's wrappers would hold the GIL, and so stall the models that are fitted beside this one.
    """
    address = get_cython_function_address(cython_lapack.__name__, routine)
    size, fault = c_int(len(matrix)), c_int()
    call = CFUNCTYPE(None, *[c_void_p] * 5)(address)
    call(b"U", byref(size), matrix.ctypes.data, byref(size), byref(fault))
    return not fault.value


@kernel
def _mirror_lower_triangle(matrix: ScoreArray) -> None:
    for first in range(0, len(matrix), _TILE):
        for column in range(first, len(matrix)):
            for row in range(first, min(first + _TILE, column)):
                matrix[row, column] = matrix[column, row]


@kernel
def _add_products(
    starts: Codes,
    rated: Codes,
    values: ScoreArray,
    weights: ScoreArray,
    users: Codes,
    items: Codes,
    out: ScoreArray,
) -> None:
    for row in range(len(users)):
        for entry in range(starts[users[row]], starts[users[row] + 1]):
            out[row] += values[entry] * weights[rated[entry], items[row]]
