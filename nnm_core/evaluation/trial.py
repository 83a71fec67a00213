"""Train a model and test it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any, Self, TypeVar

import numpy as np

from nnm_core import predictors, runtime
from nnm_core.errors import InputError
from nnm_core.evaluation import own_metric, splits, top_n
from nnm_core.evaluation.metrics import ranking
from nnm_core.evaluation.verdicts import Gain, paired_gain
from nnm_core.ratings import Floats, Mask, Ratings
from nnm_core.settings.method import MethodOptions
from nnm_core.settings.metric import ERRORS, METRICS, TOP_N

S = TypeVar("S", bound=MethodOptions)
_SUMS = ("sums", "returning_sums")


@dataclass(frozen=True, eq=False)
class Trial:
    #: What a gain goes by.
    metric: str
    #: For each metric two rows, by user code: a weight and a total. Their sums' ratio is its mean.
    sums: dict[str, Floats]
    #: Figures that have no interval: precision, recall, ndcg and unseen.
    measures: dict[str, float]
    engine: str
    seconds: float = 0.0
    #: The same on the test ratings whose user and item were in training, if that was asked for.
    returning_sums: dict[str, Floats] | None = None

    @property
    def returning(self) -> Self:
        assert self.returning_sums is not None
        return replace(self, sums=self.returning_sums, measures={}, returning_sums=None)

    def value(self, name: str | None = None) -> float:
        name = name or self.metric
        weight, total = self.sums[name].sum(axis=1).tolist()
        mean: float = total / weight if weight else np.nan
        return float(np.sqrt(mean)) if name == "rmse" else mean

    def to_record(self) -> dict[str, Any]:
        """The fields, in a form that parquet can hold."""
        flat = {name: _reshaped(getattr(self, name), -1) for name in _SUMS}
        return vars(self) | flat

    @classmethod
    def of_record(cls, record: dict[str, Any]) -> Self:
        sums: dict[str, Any] = {name: _reshaped(record[name], 2, -1) for name in _SUMS}
        measures = {name: each for name, each in record["measures"].items() if each is not None}
        return replace(cls(**record | sums), measures=measures)

    @classmethod
    def pooled(cls, folds: Sequence[Self]) -> Self:
        def added(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
            return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}

        first, returning = folds[0], [each.returning_sums for each in folds if each.returning_sums]
        return cls(
            first.metric,
            added([each.sums for each in folds]),
            {name: fmean(each.measures[name] for each in folds) for name in first.measures},
            "+".join(sorted({each.engine for each in folds})),
            fmean(each.seconds for each in folds),
            added(returning) if returning else None,
        )


def for_many_fits(settings: S) -> S:
    """These settings with the quicker engine, unless the user chose Surprise."""
    return settings.model_copy(update={"engine": predictors.for_many_fits(settings.engine)})


def require_judgeable(settings: MethodOptions, models: Sequence[str] | None = None) -> None:
    """Refuse a model's bad options, or a metric that does not fit it, before any long work."""
    if settings.metric not in METRICS:
        own_metric.function(settings.metric)
    for model in models or settings.models:
        predictor = predictors.build(model)
        if settings.metric in ERRORS:
            predictor.require_ratings()


def fit(train: Ratings, model: str, settings: MethodOptions) -> predictors.Predictor:
    if not len(train):
        raise InputError(
            f"No rating is left to train {model} on. Use more ratings, another split, or a method "
            "that removes fewer."
        )
    return predictors.build(model, settings.seed, settings.engine).fit(train)


def score(
    fitted: predictors.Predictor,
    train: Ratings,
    test: Ratings,
    settings: MethodOptions,
    returning: bool = False,
    raw: Ratings | None = None,
    estimates: Floats | None = None,
) -> Trial:
    """`raw` is `train` before cleaning. `estimates` are the model's, if they are at hand."""
    if not len(test):
        raise InputError("No rating is left to test on. Use more ratings, or another split.")
    metric, rated = settings.metric, train if raw is None else raw
    if estimates is None and (fitted.predicts_ratings or metric in ERRORS):
        estimates = fitted.predict(test.pairs)
    ranks = top_n.ranks(fitted, rated, test) if metric in TOP_N else None

    def sums(rows: Mask) -> dict[str, Floats]:
        part = test.take(rows)
        found = {} if estimates is None else _errors(part, estimates[rows])
        if ranks is not None:
            found |= top_n.sums(part, ranks[rows])
        if metric not in METRICS:
            found[str(metric)] = own_metric.by_user(metric, fitted, rated, train, part)
        return found

    measures = {} if estimates is None else ranking(test, estimates)
    return Trial(
        str(metric),
        sums(np.ones(len(test), bool)),
        measures | {"unseen": float(1 - splits.seen(train, test).mean())},
        fitted.engine,
        returning_sums=sums(splits.seen(rated, test)) if returning else None,
    )


def trial(
    train: Ratings,
    test: Ratings,
    model: str,
    settings: MethodOptions,
    returning: bool = False,
    raw: Ratings | None = None,
) -> Trial:
    started = time.perf_counter()
    scored = score(fit(train, model, settings), train, test, settings, returning, raw)
    return replace(scored, seconds=time.perf_counter() - started)


def trials(
    tables: Sequence[Ratings],
    test: Ratings,
    settings: MethodOptions,
    models: Sequence[str] | None = None,
    returning: bool = False,
) -> list[dict[str, Trial]]:
    """Every model (by default those of `settings`) on each of `tables`. The first table is raw."""
    models = models or settings.models
    cases = list(product(dict.fromkeys(tables), models))

    def run(case: tuple[Ratings, str]) -> Trial:
        return trial(case[0], test, case[1], settings, returning, tables[0])

    results = {}
    with runtime.progress("Training models", len(cases)) as advance:
        for case, result in zip(cases, runtime.in_threads(run, cases), strict=True):
            results[case] = result
            advance(1)
    return [{model: results[table, model] for model in models} for table in tables]


def gain(raw: Trial, cleaned: Trial) -> Gain:
    return paired_gain(raw.sums[raw.metric], cleaned.sums[raw.metric], raw.metric)


def _reshaped(sums: dict[str, Floats] | None, *shape: int) -> dict[str, Floats] | None:
    # In parquet, a model's row has a null for each metric that only other models have.
    return sums and {name: each.reshape(shape) for name, each in sums.items() if each is not None}


def _errors(test: Ratings, estimates: Floats) -> dict[str, Floats]:
    misses = np.abs(estimates - test.values)
    count, squared, absolute = (
        np.bincount(test.users, part, test.n_users) for part in (None, misses**2, misses)
    )
    return {"rmse": np.array([count, squared], float), "mae": np.array([count, absolute], float)}
