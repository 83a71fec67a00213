"""The experiment of Luo et al. (2023): one 80/20 split of the users with 20 or more ratings."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from nnm_core import predictors
from nnm_core.errors import InputError
from nnm_core.evaluation import cleaning, grid, splits
from nnm_core.evaluation.cells import Cell
from nnm_core.evaluation.trial import Trial, fit, for_many_fits, score
from nnm_core.methods.classes import NAMES
from nnm_core.methods.luo import Luo
from nnm_core.methods.problem import Problem
from nnm_core.papers import quoted
from nnm_core.predictors.pcc import Pcc
from nnm_core.ratings import Mask, Ratings
from nnm_core.settings.commands import EvaluateSettings, Protocol, ReproduceSettings
from nnm_core.settings.names import split

MODELS = ("pcc", "mf", "consisrec")
LEAST_RATINGS = 20
NEIGHBOURS = (10, 20, 40, 60, 80, 100)
_PROTOCOLS: tuple[Protocol, ...] = ("paper", "holdout")
_COVERED = " (covered)"
# GroupLens's u1.test is the first fifth of u.data. Its sum shows that the rows are in that order.
_U1_ROWS, _U1_SUM = 20_000, 70_718


@dataclass(frozen=True)
class LuoCell(Cell):
    """Tests on one split under either protocol, and judges pcc also on the pairs that it covers."""

    def tested(self, ratings: Ratings, fold: int) -> Mask:
        return held_out(ratings, self.settings.seed)

    def judge(self, train: Ratings, test: Ratings) -> dict[str, Trial]:
        settings, results = for_many_fits(self.settings), {}
        for model in settings.models:
            started = time.perf_counter()
            fitted = fit(train, model, settings)
            parts = {model: test}
            if isinstance(fitted, Pcc):
                parts[model + _COVERED] = test.take(fitted.covers(test.pairs))
            for name, part in parts.items():
                if not len(part):
                    raise InputError(
                        f"With {model}, no neighbour rated any test item: the users have too "
                        "little in common. Use more ratings, or --model mf."
                    )
                result = score(fitted, train, part, settings)
                result.measures["coverage"] = len(part) / len(test)
                results[name] = replace(result, seconds=time.perf_counter() - started)
        return results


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
