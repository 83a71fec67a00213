"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008), by `implicit`."""

from importlib.util import find_spec

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.predictors.factors import products
from nnm_core.predictors.interactions import InteractionModel, InteractionOptions
from nnm_core.predictors.protocol import Options
from nnm_core.predictors.ranking import ScoreArray, Scorer
from nnm_core.predictors.resources import one_blas_thread
from nnm_core.ratings import Codes

_MEAN_CONFIDENCE = 4


class AlsOptions(InteractionOptions):
    factors: int = Field(default=32, ge=1, le=10_000)
    regularization: float = Field(default=30, ge=0)
    #: An interaction's confidence is its weight times this, and that of any other pair is 1.
    #: By default an interaction of mean weight has a confidence of 4.
    alpha: float | None = Field(default=None, gt=0)
    iterations: int = Field(default=15, ge=1)


class Als(InteractionModel):
    """The score is p_u · q_i."""

    options_type = AlsOptions
    options: AlsOptions
    engine = "implicit"

    def __init__(self, options: Options, seed: int) -> None:
        if not find_spec("implicit"):
            raise InputError('als needs the implicit extra: pip install ".[implicit]".')
        super().__init__(options, seed)

    def _fit_interactions(self) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from implicit.recommender_base import ModelFitError

        options = self.options.model_dump(exclude={"threshold"})
        options["alpha"] = options["alpha"] or _MEAN_CONFIDENCE / float(self._matrix.data.mean())
        with one_blas_thread():
            self.algorithm = AlternatingLeastSquares(
                **options, random_state=self.seed, num_threads=runtime.current().threads
            )
            try:
                self.algorithm.fit(csr_matrix(self._matrix[:-1, :-1]), show_progress=False)
            except ModelFitError:
                raise InputError(f"The model {self.name} diverged. Lower its alpha.") from None
        self._users, self._items = (
            np.pad(factors, ((0, 1), (0, 0)))
            for factors in (self.algorithm.user_factors, self.algorithm.item_factors)
        )

    def _score_pairs(self, users: Codes, items: Codes) -> ScoreArray:
        return np.nan_to_num(products(self._users, self._items, users, items))

    def _dense_scorer(self, items: Codes) -> Scorer:
        item_factors = self._items[items].T
        return lambda users: self._users[users] @ item_factors
