"""Surprise's own classes as predictors: the user's, and the counterparts of our kernels."""

import copy
import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import surprise

from nnm_core.errors import InputError
from nnm_core.predictors.factors import Factorisation
from nnm_core.predictors.groups import Groups, group
from nnm_core.predictors.knn import Knn
from nnm_core.predictors.memory import require_memory
from nnm_core.predictors.protocol import Options, Predictor
from nnm_core.ratings import Codes, Floats, Mask, Pairs, Ratings
from nnm_core.settings.names import literal

# What Surprise fits in about half a second: this many ratings, with SVD's epochs and factors.
_QUICK_RATINGS, _QUICK_STEPS = 150_000, 150_000 * 20 * 100
# Bytes in Surprise's square matrices for each pair of users, or of items.
_KNN_BYTES, _SLOPE_ONE_BYTES = 56, 16
_TRUNCATING = ("SlopeOne", "CoClustering")
_NEARLY_ZERO = 1e-60
_global_generator = threading.Lock()


class SurpriseAdapter(Predictor):
    """Fits a copy of the algorithm, seeded unless it has a `random_state` of its own."""

    engine = "surprise"

    def __init__(self, algorithm: surprise.AlgoBase, seed: int) -> None:
        super().__init__(Options(), seed)
        self.algorithm = copy.deepcopy(algorithm)
        self.algorithm.verbose = False
        if getattr(algorithm, "random_state", seed) is None:
            self.algorithm.random_state = seed

    @classmethod
    def of(cls, name: str, target: Any, options: Mapping[str, str], seed: int) -> Self:
        if isinstance(target, type) and issubclass(target, surprise.AlgoBase):
            try:
                target = target(**{key: literal(value) for key, value in options.items()})
            except TypeError as error:
                raise InputError(f"Cannot make {name}: {error}.") from None
        if not isinstance(target, surprise.AlgoBase):
            raise InputError(f"{name} is not a Surprise algorithm (a subclass of AlgoBase).")
        return cls(target, seed)

    def _fit(self, train: Ratings) -> None:
        dense, user_codes, item_codes = train.renumber()
        self._ids = [ids.to_pylist() for ids in train.labels()]
        inner_ids = [
            {ids[old]: new for old, new in enumerate(codes.tolist()) if new >= 0}
            for ids, codes in zip(self._ids, (user_codes, item_codes), strict=True)
        ]
        # Building it directly is several times faster than `Dataset.load_from_df`.
        trainset = surprise.Trainset(
            _lists(group(dense.users, dense.n_users, dense.items, dense.values)),
            _lists(group(dense.items, dense.n_items, dense.users, dense.values)),
            dense.n_users,
            dense.n_items,
            len(dense),
            (train.scale.minimum, train.scale.maximum),
            *inner_ids,
        )
        with _seeded(self.seed):
            self.algorithm.fit(trainset)

    def _estimate(self, pairs: Pairs) -> Floats:
        users, items = self._ids
        with _seeded(self.seed):
            estimates = [
                self.algorithm.predict(users[user], items[item], clip=False).est
                for user, item in zip(pairs.users.tolist(), pairs.items.tolist(), strict=True)
            ]
        return np.array(estimates, np.float64)


class SurpriseEngine(Predictor):
    """A built-in model, fitted by its class in Surprise: `always`, or where that is quick."""

    def __init__(self, compiled: Predictor, always: bool) -> None:
        super().__init__(compiled.options, compiled.seed)
        self._compiled, self._always = compiled, always

    def units(self, train: Ratings) -> tuple[float, float]:
        if self._compiled.surprise_class in _TRUNCATING and (train.values % 1).any():
            # These cut ratings to 32-bit integers, so count in millionths of the range.
            return 10 ** (math.floor(math.log10(train.scale.span or 1)) - 6), train.scale.minimum
        return self._compiled.units(train)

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
            if compiled.surprise_class == "SlopeOne":
                _require_square(train.items, _SLOPE_ONE_BYTES)
            if compiled.surprise_class in _TRUNCATING:
                train = replace(train, values=np.rint(train.values))
            self._model = adapter = _adapter(compiled, options).fit(train)
            if isinstance(compiled, Factorisation):
                compiled.require_finite(adapter.algorithm.pu)
        self.engine = self._model.engine

    def _estimate(self, pairs: Pairs) -> Floats:
        return self._model.score(pairs)


def _adapter(compiled: Predictor, options: Mapping[str, Any]) -> SurpriseAdapter:
    algorithm = getattr(surprise, str(compiled.surprise_class))(**options)
    return SurpriseAdapter(algorithm, compiled.seed)


def _fit_neighbours(compiled: Knn, train: Ratings) -> SurpriseAdapter:
    """As in our kernels, a similarity that is undefined counts as 0."""
    options = compiled.options
    _require_square(train.users if options.user_based else train.items, _KNN_BYTES)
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
    from scipy.sparse import csr_array

    dense = train.renumber()[0]
    cells = (dense.users, dense.items) if user_based else (dense.items, dense.users)
    nonzero, rated = (csr_array((v, cells)) for v in (dense.values != 0, np.ones(len(dense), bool)))
    defined: Mask = (nonzero @ rated.T).toarray()
    return defined & defined.T


def _require_square(codes: Codes, cell_bytes: int) -> None:
    count = int(np.count_nonzero(np.bincount(codes)))
    what = f"Surprise's matrices of {count:,} × {count:,}"
    require_memory(cell_bytes * count**2, what, "Use --engine auto, which needs no such matrix.")


def _lists(groups: Groups) -> dict[int, list[tuple[int, float]]]:
    entries = list(zip(groups.members.tolist(), groups.values.tolist(), strict=True))
    spans = pairwise(groups.starts.tolist())
    return defaultdict(list, {key: entries[first:last] for key, (first, last) in enumerate(spans)})


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Some algorithms draw from numpy's global generator. Seed it, and then put it back."""
    with _global_generator:
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)
