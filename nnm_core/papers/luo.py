"""The experiment of Luo et al. (2023): one 80/20 split of the users with 20 or more ratings."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np
import pandas as pd

from nnm_core import predictors
from nnm_core.errors import InputError
from nnm_core.evaluation import cleaning, grid, splits
from nnm_core.evaluation.cells import Cell
from nnm_core.evaluation.trial import Trial, fit, score
from nnm_core.methods.classes import NAMES
from nnm_core.methods.luo import Luo
from nnm_core.methods.problem import Problem
from nnm_core.papers import quoted
from nnm_core.predictors.pcc import Pcc
from nnm_core.ratings import Mask, Ratings
from nnm_core.settings.evaluate import EvaluateSettings, Protocol, ReproduceSettings
from nnm_core.settings.names import split

MODELS = ("pcc", "mf", "consisrec")
LEAST_RATINGS = 20
NEIGHBOURS = (10, 20, 40, 60, 80, 100)
_PROTOCOLS: tuple[Protocol, ...] = ("paper", "holdout")
_COVERED = " (covered)"
# GroupLens's u1.test is the first fifth of u.data. Its sum shows that the rows are in that order.
_U1_ROWS, _U1_SUM = 20_000, 70_718


@dataclass(frozen=True, eq=False)
class LuoCell(Cell):
    """Tests on one split under either protocol, and judges pcc also on the pairs that it covers."""

    def split(self, ratings: Ratings, fold: int) -> splits.Split:
        test = held_out(ratings, self.settings.seed)
        return splits.Split(~test, test)

    def judge(
        self, models: Mapping[str, str], train: Ratings, test: Ratings, raw: Ratings
    ) -> dict[str, Trial]:
        neighbours = {model: k for model in models if (k := _neighbours(model))}
        if not neighbours:
            results = super().judge(models, train, test, raw)
            return {name: _with_coverage(result, 1.0) for name, result in results.items()}

        started, results = time.perf_counter(), {}
        pcc = cast(Pcc, fit(train, "pcc", self.settings))
        answers = pcc.predict_for_each_k(test.pairs, list(neighbours.values()))
        seconds = (time.perf_counter() - started) / len(neighbours)
        for model, estimates, covered in zip(neighbours, *answers, strict=True):
            if not covered.any():
                raise InputError(
                    f"With {model}, no neighbour rated any test item: the users have too "
                    "little in common. Use more ratings, or --model mf."
                )
            for name, rows in (model, np.ones(len(test), bool)), (model + _COVERED, covered):
                result = score(
                    pcc, train, test.take(rows), self.settings, estimates=estimates[rows]
                )
                results[name] = _with_coverage(replace(result, seconds=seconds), rows.mean())
        return results


def _with_coverage(result: Trial, share: float) -> Trial:
    return replace(result, measures=result.measures | {"coverage": share})


def participants(ratings: Ratings) -> Ratings:
    if (most := np.bincount(ratings.users).max()) < LEAST_RATINGS:
        raise InputError(
            f"luo2023 keeps the users with {LEAST_RATINGS} or more ratings, and the most here is "
            f"{most}. Use another source, or `nnm evaluate --method luo`."
        )
    return grid.active_users(ratings, LEAST_RATINGS)


def has_publishers_split(ratings: Ratings) -> bool:
    is_ml_100k = quoted.recognise(ratings) == quoted.ML_100K
    return is_ml_100k and bool(ratings.values[:_U1_ROWS].sum() == _U1_SUM)


def held_out(ratings: Ratings, seed: int) -> Mask:
    """A random fifth. On ml-100k it is u1.test, whose training part gives the paper's counts."""
    if has_publishers_split(ratings):
        return np.arange(len(ratings)) < _U1_ROWS
    return splits.at_random(len(ratings), 0.2, seed)


def count(ratings: Ratings) -> pd.DataFrame:
    """Users and items by class, and corrected ratings by the class that they had."""
    problem = Problem(ratings, EvaluateSettings().for_method("luo"))
    candidates, changes = Luo().classify(problem), cleaning.correct(problem).changes
    classes = {
        "users": problem.profiles.users["class"].drop_null(),
        "items": problem.profiles.items["class"].drop_null(),
        "corrected ratings": candidates.rating_class[np.isin(candidates.rows, changes.rows)],
    }
    counts = [np.bincount(np.asarray(each, np.int64), minlength=3) for each in classes.values()]
    return pd.DataFrame(counts, pd.Index(classes, name="counted"), NAMES)


def cells(ratings: Ratings, models: Sequence[str], settings: ReproduceSettings) -> list[Cell]:
    """pcc after each cleaning and for each number of neighbours; the other models after luo."""
    sweep = [f"pcc:k={k}" for k in NEIGHBOURS]
    models = list(dict.fromkeys(each for m in models for each in (sweep if m == "pcc" else [m])))
    by_neighbours = [model for model in models if split(model)[0] == "pcc"]
    groups = {
        "pcc": (by_neighbours, ("none", "yera", "bag", "luo")),
        "learning": ([model for model in models if model not in by_neighbours], ("none", "luo")),
    }
    shared = settings.model_dump(include={"seed", "engine"})
    planned: list[Cell] = []
    for protocol, (kind, (judges, methods)) in product(_PROTOCOLS, groups.items()):
        if judges:
            one = EvaluateSettings(models=judges, protocol=protocol, **shared)
            planned += [LuoCell(one, method, (0,), f"{kind} {protocol}") for method in methods]
    return planned


def label(metrics: pd.DataFrame) -> pd.DataFrame:
    """`pairs` is `covered` where only the test ratings that some neighbour rated are counted."""
    return metrics.assign(
        model=metrics["model"].str.removesuffix(_COVERED),
        scheme=metrics["method"].replace("none", "original"),
        pairs=np.where(metrics["model"].str.endswith(_COVERED), "covered", "all"),
        neighbours=lambda table: table["model"].map(_neighbours).astype("Int64"),
    )


def _neighbours(model: str) -> int | None:
    predictor = predictors.build(model)
    return predictor.options.k if isinstance(predictor, Pcc) else None
