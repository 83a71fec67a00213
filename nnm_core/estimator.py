"""Any model, fitted on a source and asked with DataFrames."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core import predictors, sources
from nnm_core.errors import InputError
from nnm_core.ratings import Floats
from nnm_core.settings.base import parse
from nnm_core.settings.method import MethodOptions
from nnm_core.settings.source import SourceKeywords, SourceSettings
from nnm_core.sources import Source, find_columns, parse_times, read_frame, values, whole_seconds
from nnm_core.sources.loading import ArrowFrame


def predictor(
    name: str | object,
    seed: int | None = None,
    engine: predictors.Engine = "auto",
    **settings: Unpack[SourceKeywords],
) -> "Estimator":
    """A model by its name and options (`knn-means:k=60`), by its import path, or from an object.

    The result can itself be one of `models`, or the `predictor`; it then has the run's seed and
    engine unless they are given here. The other keywords are the fields of `SourceSettings`.
    """
    spec = parse(MethodOptions, {"predictor": name, "seed": seed or 0, "engine": engine}).predictor
    return Estimator(predictors.Recipe(spec, seed, engine), parse(SourceSettings, settings))


class Estimator:
    def __init__(self, recipe: predictors.Recipe, settings: SourceSettings) -> None:
        self.recipe, self._settings = recipe, settings
        self.__name__ = str(recipe.spec)
        engine = predictors.for_many_fits(recipe.engine)
        self._predictor = predictors.build(recipe.spec, recipe.seed or 0, engine)
        self._fitted: predictors.FittedModel | None = None

    @property
    def engine(self) -> str:
        """What fitted the model: surprise, compiled, implicit or own."""
        return self._predictor.engine

    def fit(self, train: Source) -> Self:
        self._fitted = None
        table = sources.load(train, self._settings)
        table.warn_of_set_aside(stacklevel=2)
        ratings = table.arrays()
        # One more code on each side, with no id and no rating, stands for whoever is unseen.
        users, items = (pa.concat_arrays([ids, pa.nulls(1, ids.type)]) for ids in ratings.labels())
        ratings = replace(ratings, n_users=len(users), n_items=len(items), ids=(users, items))
        self._fitted = predictors.FittedModel(self._predictor.fit(ratings))
        return self

    def predict(self, test: pd.DataFrame | ArrowFrame) -> Floats:
        """An estimate for each row. `test` needs a user and an item column, and no ratings."""
        model = self._model("predict")
        raw = read_frame(test, "the test DataFrame")
        if not raw.size:
            return np.empty(0)
        settings = self._settings.model_copy(update={"rating_column": None})
        found = find_columns(raw.labels, settings, need_rating=False)
        pairs = {
            "user": values.plain(raw.rows[found.user]),
            "item": values.plain(raw.rows[found.item]),
        }
        if found.time is not None:
            parsed = parse_times(raw, found.time, settings)
            if not parsed.ticks.null_count:
                pairs["timestamp"] = whole_seconds(parsed.ticks, parsed.per_second)
        return model.predict(pa.table(pairs).to_pandas(integer_object_nulls=True))

    def recommend(self, users: Iterable[Any], n: int = 10) -> pd.DataFrame:
        """`user, item, rank`: each user's n best items among those they have not rated."""
        return self._model("recommend").recommend(users, n)

    def _model(self, action: str) -> predictors.FittedModel:
        if self._fitted is None:
            raise InputError(f"Call fit before {action}.")
        return self._fitted
