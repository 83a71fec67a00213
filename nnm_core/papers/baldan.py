"""The experiment of Baldán, Yera and Martínez (2024): ten models, each cleaning for itself."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from nnm_core.errors import InputError
from nnm_core.evaluation import grid
from nnm_core.evaluation.cells import Cell
from nnm_core.papers import quoted
from nnm_core.ratings import Ratings
from nnm_core.settings.evaluate import EvaluateSettings, Protocol, ReproduceSettings

MODELS = (
    *("baseline", "co-clustering", "knn-baseline", "knn-basic", "knn-means"),
    *("nmf", "normal", "svd", "svdpp", "slope-one"),
)
#: In weeks. Inferred: it gives the paper's counts for `seq` on ml-100k.
WARMUP = 13
_PROTOCOLS: tuple[Protocol, ...] = ("paper", "kfold")
_WEEK = 7 * 86400


def schemes(model: str, dataset: str | None) -> dict[str, str]:
    """The paper's name for each cleaning, and ours."""
    modes = {
        "nn": "",
        "seq": f"mode=seq,warmup={WARMUP},",
        **{f"seqk{last}": f"mode=seq-p,last={last},warmup={WARMUP}," for last in (7, 9, 11)},
    }
    # Half stars would otherwise be cut at 2 and 3.5.
    cuts = "thresholds=2/4," if dataset == quoted.LAST_MILLION else ""
    cleanings = {name: f"yera:{mode}{cuts}predictor={model}" for name, mode in modes.items()}
    return {"no": "none", **cleanings}


def cells(ratings: Ratings, models: Sequence[str], settings: ReproduceSettings) -> list[Cell]:
    """Five folds, the same under both protocols."""
    _require_weeks(ratings)
    dataset, planned = quoted.recognise(ratings), []
    shared = settings.model_dump(include={"seed", "engine"})
    for model, protocol in product(models, _PROTOCOLS):
        methods = list(schemes(model, dataset).values())
        one = EvaluateSettings(methods=methods, models=[model], protocol=protocol, **shared)
        planned += grid.cells(ratings, one, label=f"{model} {protocol}")
    return planned


def label(metrics: pd.DataFrame, ratings: Ratings) -> pd.DataFrame:
    """Add `scheme`, the paper's name for each method."""
    dataset = quoted.recognise(ratings)
    names = {
        method: name
        for model in metrics["model"].unique()
        for name, method in schemes(model, dataset).items()
    }
    return metrics.assign(scheme=metrics["method"].map(names))


def _require_weeks(ratings: Ratings) -> None:
    if ratings.times is None:
        raise InputError(
            "baldan2024 cleans week by week, and the source has no time column. Name it with "
            "--time-column, or use a source with times, such as ml-100k."
        )
    if ratings.times.max() - ratings.times.min() < WARMUP * _WEEK:
        raise InputError(
            f"baldan2024 starts to clean after {WARMUP} weeks, and these ratings span fewer. Use a "
            "longer source, or `nnm evaluate --method yera:mode=seq` with a shorter --period."
        )
