"""The chart of gains, for the pages and as an image of its own."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from nnm_core.report.charts import GREY, PALETTE, Chart, Dot, Frame, dots
from nnm_core.report.rendering import figure, short


def gains_svg(metrics: pd.DataFrame) -> bytes:
    return gains(metrics).svg().encode()


def gains(metrics: pd.DataFrame) -> Chart:
    """Each method's gain for each model, from one row for each of them."""
    judged = metrics[metrics["method"] != "none"]
    methods, models = list(judged["method"].unique()), list(metrics["model"].unique())
    rows = {(row["method"], row["model"]): row for row in judged.to_dict("records")}
    series = {
        method: [_dot(rows[method, model], named=len(methods) > 1) for model in models]
        for method in methods
    }
    title = "Gain for each model, with its 95% interval"
    x_label = "Fall in RMSE against no cleaning (right is better)"
    frame = Frame(title, x_label, "", caveat(metrics), "%", wide=True, colours=colours(methods))
    return dots(frame, models, series)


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


def interval(row: dict[str, Any]) -> str:
    if math.isnan(row["gain_low"]):
        return "no interval"
    return f"{percent(row['gain_low'])} to {percent(row['gain_high'])}"


def _dot(row: dict[str, Any], named: bool) -> Dot:
    if named:
        note = f"{short(row['method'], 16)} {percent(row['gain'])}"
    else:
        note = f"{percent(row['gain'])} ({interval(row)}), {row['verdict']}"
    return Dot(row["gain"], row["gain_low"], row["gain_high"], note)
