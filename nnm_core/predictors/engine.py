"""The built-in models, fitted by their classes in Surprise, around those classes' pitfalls."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import surprise
from scipy.sparse import csr_array

from nnm_core.predictors.factors import Factorisation
from nnm_core.predictors.knn import Knn
from nnm_core.predictors.protocol import Predictor
from nnm_core.predictors.ranking import Scorer
from nnm_core.predictors.resources import require_memory
from nnm_core.predictors.surprise import SurpriseAdapter
from nnm_core.ratings import Codes, Floats, Mask, Pairs, Ratings

# What Surprise fits in about half a second: this many ratings, with SVD's epochs and factors.
_QUICK_RATINGS, _QUICK_STEPS = 150_000, 150_000 * 20 * 100
# Bytes in Surprise's square matrices for each pair of users, or of items.
_KNN_BYTES, _SLOPE_ONE_BYTES = 56, 16
_TRUNCATING = ("SlopeOne", "CoClustering")
_NEARLY_ZERO = 1e-60


def in_surprise(compiled: Predictor, always: bool) -> Predictor:
    return SurpriseEngine(compiled, always) if compiled.surprise_class else compiled


class SurpriseEngine(Predictor):
    """A built-in model, fitted by its class in Surprise: `always`, or where that is quick."""

    def __init__(self, compiled: Predictor, always: bool) -> None:
        super().__init__(compiled.options, compiled.seed)
        self._compiled, self._always = compiled, always
        self.name = compiled.name

    def units(self, train: Ratings) -> tuple[float, float]:
        if self._compiled.surprise_class in _TRUNCATING and (train.values % 1).any():
            # These cut ratings to 32-bit integers, so count in millionths of the range.
            return 10 ** (math.floor(math.log10(train.scale.span or 1)) - 6), train.scale.minimum
        return self._compiled.units(train)

    def require_room(self, train: Ratings) -> None:
        if isinstance(self._compiled, Knn):
            user_based = self._compiled.options.user_based
            _require_square(train.users if user_based else train.items, _KNN_BYTES)
        elif self._compiled.surprise_class == "SlopeOne":
            _require_square(train.items, _SLOPE_ONE_BYTES)

    def _fit(self, train: Ratings) -> None:
        compiled, options = self._compiled, self.options.model_dump()
        steps = len(train) * options.get("n_epochs", 1) * options.get("n_factors", 1)
        quick = len(train) <= _QUICK_RATINGS and steps <= _QUICK_STEPS
        # Surprise's SVD++ always has biases.
        lacking = compiled.surprise_class == "SVDpp" and not options.pop("biased")
        if lacking or not (self._always or quick):
            self._model = compiled.fit(train)
        elif isinstance(compiled, Knn):
            self._model = _fit_neighbours(compiled, train)
        else:
            if compiled.surprise_class in _TRUNCATING:
                train = replace(train, values=np.rint(train.values))
            self._model = adapter = _adapter(compiled, options).fit(train)
            if isinstance(compiled, Factorisation):
                compiled.require_finite(adapter.algorithm.pu)
        self.engine, self.algorithm = self._model.engine, self._model.algorithm

    def _estimate(self, pairs: Pairs) -> Floats:
        return self._model.score(pairs)

    def scorer(self, items: Codes) -> Scorer:
        return self._model.scorer(items)


def _adapter(compiled: Predictor, options: Mapping[str, Any]) -> SurpriseAdapter:
    algorithm = getattr(surprise, str(compiled.surprise_class))(**options)
    adapter = SurpriseAdapter(algorithm, compiled.seed)
    adapter.name = compiled.name
    return adapter


def _fit_neighbours(compiled: Knn, train: Ratings) -> SurpriseAdapter:
    """As in our kernels, a similarity that is undefined counts as 0."""
    options = compiled.options
    similarity = {"name": options.similarity, "user_based": options.user_based}
    adapter = _adapter(compiled, {"k": options.k, "sim_options": similarity})
    if options.similarity == "cosine" and not train.values.all():
        # Surprise divides by zero where all of someone's shared ratings are 0.
        adapter.fit(replace(train, values=np.where(train.values, train.values, _NEARLY_ZERO)))
        adapter.algorithm.sim *= _share_nonzero_ratings(train, options.user_based)
    else:
        adapter.fit(train)
    np.nan_to_num(adapter.algorithm.sim, copy=False)
    np.fill_diagonal(adapter.algorithm.sim, compiled.self_similarity)
    return adapter


def _share_nonzero_ratings(train: Ratings, user_based: bool) -> Mask:
    dense = train.renumber()[0]
    cells = (dense.users, dense.items) if user_based else (dense.items, dense.users)
    nonzero, rated = (csr_array((v, cells)) for v in (dense.values != 0, np.ones(len(dense), bool)))
    defined: Mask = (nonzero @ rated.T).toarray()
    return defined & defined.T


def _require_square(codes: Codes, cell_bytes: int) -> None:
    count = int(np.count_nonzero(np.bincount(codes)))
    what = f"Surprise's matrices of {count:,} × {count:,}"
    require_memory(cell_bytes * count**2, what, "Use --engine auto, which needs no such matrix.")
