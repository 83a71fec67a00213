"""The metrics that a gain can go by."""

from typing import Annotated, Any

from pydantic import WrapValidator

from nnm_core.errors import InputError
from nnm_core.settings.base import hint
from nnm_core.settings.names import Supplied

ERRORS = {"rmse": "RMSE", "mae": "MAE"}
TOP_N = {"top-ndcg": "top-10 NDCG", "top-recall": "top-10 recall"}
METRICS = ERRORS | TOP_N
# A metric's values go in a column of its name, so a user's function cannot have one of these.
_COLUMNS = (
    *("method", "model", "protocol", "metric", "engine", "source", "variant", "seed", "fold"),
    *("precision", "recall", "f1", "ndcg", "unseen", "coverage", "changed", "seconds", "tuned"),
    *("gain", "gain_low", "gain_high", "verdict", "note", "recovered", "average_precision"),
    *("noise_precision", "noise_recall"),
)


def lower_is_better(metric: str) -> bool:
    return metric in ERRORS


def title(metric: str) -> str:
    return METRICS.get(metric, metric)


def _validate(value: Any, as_text: Any) -> str:
    if isinstance(value, Supplied):
        return value
    if callable(value):
        return Supplied.of(value, taken=[*METRICS, *_COLUMNS])
    name: str = as_text(value)
    if name not in METRICS and "." not in name:
        raise InputError(f"Unknown metric {name!r}. {hint(name, METRICS)}")
    return name


MetricName = Annotated[str, WrapValidator(_validate)]
