"""Gains as a chart and as tables, for the pages and as an image of its own."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from nnm_core.report.charts import GREY, PALETTE, Chart, Dot, Frame, dots
from nnm_core.report.rendering import figure, short
from nnm_core.report.tables import TextTable
from nnm_core.settings import metric

#: The prefix of each test's columns in a run's metrics, and the ratings that it tests on.
CHECKS = {"": "random ratings", "later_": "later ratings", "returning_": "returning users"}
_EXPLAINED = {
    "": "Random ratings, held out from training",
    "later_": "Later ratings: all those after one moment, with training on those before",
    "returning_": "Returning users: the later ratings whose user and item were known in training",
}
_LONGEST_NOTE = 16


def gains_svg(metrics: pd.DataFrame) -> bytes:
    return gains(metrics).svg().encode()


def gains(metrics: pd.DataFrame) -> Chart:
    """Each method's gain for each model. A single method gets a dot for each of its tests."""
    rows = {(row["method"], row["model"]): row for row in judged(metrics).to_dict("records")}
    methods, models = (list(dict.fromkeys(key[at] for key in rows)) for at in (0, 1))
    series = {method: (method, "") for method in methods}
    if len(methods) == 1 and len(prefixes := _tested(metrics)) > 1:
        series = {CHECKS[prefix]: (methods[0], prefix) for prefix in prefixes}

    def dot(name: str, model: str) -> Dot:
        method, prefix = series[name]
        row = rows.get((method, model), {})
        gain, low, high = (row.get(f"{prefix}gain{end}", math.nan) for end in ("", "_low", "_high"))
        note = percent(gain)
        if len(methods) > 1:
            note = f"{short(name, _LONGEST_NOTE)} {note}"
        elif len(series) == 1:
            note += f" ({interval(row)}), {row['verdict']}"
        return Dot(gain, low, high, note)

    title = "Gain for each model, with its 95% interval"
    x_label = f"Gain in {metric_title(metrics)} (right is better)"
    frame = Frame(title, x_label, "", caveat(metrics), "%", wide=True, colours=colours(series))
    return dots(frame, models, {name: [dot(name, model) for model in models] for name in series})


def check_tables(metrics: pd.DataFrame) -> list[TextTable]:
    """A run's check: one table for each test. A model with no cleaned twin is a yardstick."""
    name, title = metric_name(metrics), metric_title(metrics)
    cleaned = {row["model"]: row for row in judged(metrics).to_dict("records")}
    tables = []
    for prefix in _tested(metrics) or [""]:
        rows = []
        for raw in metrics[metrics["method"] == "none"].to_dict("records"):
            model, before = raw["model"], figure(raw.get(prefix + name), ".4f")
            if twin := cleaned.get(model):
                after, gain = figure(twin.get(prefix + name), ".4f"), twin[f"{prefix}gain"]
                rows.append([model, before, after, percent(gain), interval(twin, prefix)])
            elif pd.notna(raw.get(prefix + name)):
                rows.append([f"{model} (nnm's own)" if cleaned else model, before, "", "", ""])
        columns = ["Model", f"{title}, raw", "Cleaned", "Gain", "95% interval"]
        tables.append(TextTable(columns, rows, _EXPLAINED[prefix]))
    return tables


def judged(metrics: pd.DataFrame) -> pd.DataFrame:
    return metrics[metrics["method"] != "none"]


def metric_name(metrics: pd.DataFrame) -> str:
    return str(metrics["metric"].iloc[0]) if "metric" in metrics else "rmse"


def metric_title(metrics: pd.DataFrame) -> str:
    return metric.title(metric_name(metrics))


def caveat(metrics: pd.DataFrame) -> str | None:
    if not (metrics["protocol"] == "paper").any():
        return None
    from nnm_core.evaluation.grid import OVERSTATED

    return OVERSTATED


def is_control(method: str) -> bool:
    return method in ("none", "unplanted") or method.startswith("random(")


def colours(methods: Iterable[str]) -> tuple[str, ...]:
    """Controls are grey, so a method keeps its colour whichever of them a chart includes."""
    methods = list(methods)
    real = [method for method in methods if not is_control(method)]
    return tuple(PALETTE[real.index(m) % len(PALETTE)] if m in real else GREY for m in methods)


def percent(gain: float) -> str:
    return figure(gain / 100, "+z.2%")


def interval(row: dict[str, Any], prefix: str = "") -> str:
    if math.isnan(row[f"{prefix}gain_low"]):
        return "no interval"
    return f"{percent(row[f'{prefix}gain_low'])} to {percent(row[f'{prefix}gain_high'])}"


def _tested(metrics: pd.DataFrame) -> list[str]:
    """The prefixes of the tests that gave a gain."""
    known = judged(metrics).notna().any()
    return [prefix for prefix in CHECKS if known.get(f"{prefix}gain")]
