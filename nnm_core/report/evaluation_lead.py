"""What an evaluation found, in a few sentences."""

import pandas as pd

from nnm_core.evaluation.verdicts import overall
from nnm_core.report.picture import caveat, is_control, metric_title, percent
from nnm_core.report.rendering import listed

_OUTCOMES = {"helped": "helped", "hurt": "hurt", "unclear": "made no clear difference"}


def sentences(pooled: pd.DataFrame, planted: float | None) -> list[str]:
    """The lead, and then the best method for each model."""
    real, title = pooled[~pooled["method"].map(is_control)], metric_title(pooled)
    noise = ""
    if planted:
        noise = f"Noise was planted in {planted * 100:g}% of the training ratings. "
    if real.empty:
        return [f"{noise}No cleaning method was given, so these are the models' own figures."]
    tested = "untouched test ratings"
    if caveat(pooled):
        tested = "cleaned test ratings, which overstate the gain"
    return [f"{noise}By {title} on {tested}, {'; '.join(_outcomes(real))}.", _best(real)]


def _outcomes(real: pd.DataFrame) -> list[str]:
    alike: dict[str, list[str]] = {}
    for method, rows in real.groupby("method", sort=False):
        models = rows.groupby("verdict")["model"].agg(listed)
        outcome = _OUTCOMES[overall(models.index)]
        if "helped" in models and "hurt" in models:
            outcome = f"had a mixed result (helped {models['helped']}, but hurt {models['hurt']})"
        elif len(models) > 1:
            outcome += f" {models[outcome]} (no clear difference for {models['unclear']})"
        alike.setdefault(outcome, []).append(method)
    return [f"{listed(methods)} {outcome}" for outcome, methods in alike.items()]


def _best(real: pd.DataFrame) -> str:
    models: dict[str, list[str]] = {}
    for model, rows in real.groupby("model", sort=False):
        row = rows.sort_values("gain", ascending=False, kind="stable").iloc[0]
        doubt = "" if row["verdict"] == "helped" else ", not clearly better than no cleaning"
        best = f"{row['method']} ({percent(row['gain'])}{doubt})"
        models.setdefault(best if row["gain"] > 0 else "none (no cleaning)", []).append(model)
    return " ".join(f"Best for {listed(names)}: {best}." for best, names in models.items())
