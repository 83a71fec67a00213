"""Any predictor, with DataFrames in and an array out."""

from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import predictors, sources
from nnm_core.api import Source
from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Floats, Pairs
from nnm_core.settings.base import hint, parse
from nnm_core.settings.method import MethodOptions
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import find_columns, parse_times, read_frame, values, whole_seconds
from nnm_core.spelling import as_text


def predictor(
    name: Any, seed: int = 0, engine: predictors.Engine = "auto", **settings: Any
) -> "Estimator":
    """A predictor by its name and options (`knn-means:k=60`), or from a Surprise algorithm.

    The other keywords are the fields of `SourceSettings`, such as `scale`.
    """
    if engine not in get_args(predictors.Engine):
        raise InputError(f"Unknown engine {engine!r}. {hint(engine, get_args(predictors.Engine))}")
    options = parse(MethodOptions, {"predictor": name, "seed": seed})
    built = predictors.build(options.predictor, options.seed, predictors.for_many_fits(engine))
    return Estimator(built, parse(SourceSettings, settings))


class Estimator:
    def __init__(self, predictor: predictors.Predictor, settings: SourceSettings) -> None:
        self._predictor, self._settings = predictor, settings
        self._ids: tuple[pa.Array, pa.Array] | None = None

    def fit(self, train: Source) -> Self:
        ratings = sources.load(train, self._settings).arrays()
        self._ids = ratings.labels()
        # One more code on each side, with no id and no rating, stands for whoever is unseen.
        users, items = (pa.concat_arrays([ids, pa.nulls(1, ids.type)]) for ids in self._ids)
        self._predictor.fit(
            replace(ratings, n_users=len(users), n_items=len(items), ids=(users, items))
        )
        return self

    def predict(self, test: pd.DataFrame) -> Floats:
        """An estimate for each row. `test` needs a user and an item column, and no ratings."""
        if self._ids is None:
            raise InputError("Call fit before predict.")
        if test.empty:
            return np.empty(0)
        raw = read_frame(test, "the test DataFrame")
        settings = self._settings.model_copy(update={"rating_column": None})
        found = find_columns(list(test.columns), settings, need_rating=False)
        seconds = None
        if found.time is not None:
            parsed = parse_times(raw, found.time, settings)
            if not parsed.ticks.null_count:
                seconds = np.array(whole_seconds(parsed.ticks, parsed.per_second))
        users, items = map(_codes, (raw.rows[found.user], raw.rows[found.item]), self._ids)
        return self._predictor.predict(Pairs(users, items, seconds))


def _codes(column: pa.ChunkedArray, known: pa.Array) -> Codes:
    # By spelling: a column of whole numbers in training may be text in the test set.
    spelled = as_text(pa.chunked_array([known])).combine_chunks()
    codes = pc.index_in(as_text(values.plain(column)), spelled)
    return np.array(codes.fill_null(len(known)), np.int32)
