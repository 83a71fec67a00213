"""report.html for `nnm evaluate`, and its charts as files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nnm_core import secrets
from nnm_core.evaluation.cells import UNPLANTED
from nnm_core.evaluation.summaries import DETECTION
from nnm_core.evaluation.table import over_all_folds
from nnm_core.report import evaluation_lead
from nnm_core.report.charts import Dot, Frame, bars, dots
from nnm_core.report.page import Block, Caveat, Page, Section
from nnm_core.report.picture import (
    caveat,
    colours,
    gains,
    interval,
    is_control,
    metric_name,
    metric_title,
    percent,
)
from nnm_core.report.rendering import figure, file_name, short
from nnm_core.report.tables import TextTable
from nnm_core.settings.commands import FlowSettings, MachineSettings
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.settings.method import MethodOptions, SharedOptions
from nnm_core.settings.names import Supplied, split

_PROTOCOLS = {
    "kfold": "{folds} folds. Only the training ratings were cleaned.",
    "holdout": "A random {test_share:.0%} of the ratings was held out untouched.",
    "temporal": "The newest {test_share:.0%} of the ratings was held out untouched.",
    "rolling": "The models were trained up to the 70th, 80th and 90th percentile of time, and "
    "tested each time on the tenth that follows, untouched.",
    "given": "The models were tested on the ratings that you gave, untouched.",
    "paper": "{folds} folds, split after cleaning.",
}
_MEASURES = {
    "Error": {"rmse": "RMSE", "mae": "MAE"},
    "Ranking the test ratings": {
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
        "ndcg": "NDCG",
    },
}
_DETECTION = dict(zip(DETECTION, ("Precision", "Recall", "Average precision"), strict=True))
# The settings that mean something only under some protocols.
_OF_PROTOCOLS = {"folds": ("kfold", "paper"), "test_share": ("holdout", "temporal")}


def write(
    folder: Path,
    source_name: str,
    settings: EvaluateSettings,
    metrics: pd.DataFrame,
    more: Sequence[Section] = (),
) -> None:
    """The `more` sections follow the table of all metrics."""
    pooled, warning = over_all_folds(metrics), caveat(metrics)
    how = (
        f"{_PROTOCOLS[settings.protocol].format(**dict(settings))} A gain is against no cleaning, "
        "and it is clear when its interval, which is paired over users, leaves out zero. Test "
        f"ratings with an unseen user or item: {pooled['unseen'].iloc[0]:.1%}."
    )
    warnings = [Caveat(warning)] if warning else []
    compared = [gains(pooled)] if (pooled["method"] != "none").any() else []
    sections = [
        Section("", [*warnings, *compared, how, *_controls(settings)]),
        Section("All metrics", [*warnings, *_all_metrics(pooled)]),
        Section("Returning users", _returning(pooled) if compared else []),
        *more,
        Section("From fold to fold", _folds(metrics) if compared else []),
        Section("Planted noise", _planted(pooled, settings) if settings.plant else []),
        Section("Settings", settings_tables(source_name, settings)),
    ]
    seeds = ", ".join(map(str, settings.seeds or [settings.seed]))
    subtitle = f"Protocol {settings.protocol} · seed {seeds}"
    lead, *best = evaluation_lead.sentences(pooled, settings.plant)
    title = f"Cleaning methods on {file_name(source_name)}"
    page = Page(title, lead, sections, subtitle, advice=best)
    page.write(folder)
    page.write_charts(folder)


def settings_tables(source_name: str, settings: EvaluateSettings) -> list[Block]:
    """Only those in force."""
    idle = {name for name, users in _OF_PROTOCOLS.items() if settings.protocol not in users}
    idle |= {*MachineSettings.model_fields, *FlowSettings.model_fields}
    if not settings.plant:
        idle.add("noise")
    if settings.seeds:
        idle.add("seed")
    shown = {"source": source_name} | secrets.public(settings.model_dump(mode="json", exclude=idle))
    used = set(SharedOptions.model_fields)
    for spec in settings.methods:
        # An option after the colon shows in the method's name.
        own_options = () if isinstance(spec, Supplied) else split(spec)[1]
        used |= settings.for_method(spec).used_options() - set(own_options)
    own = {name: shown[name] for name in shown if name not in MethodOptions.model_fields}
    of_methods = {name: shown[name] for name in shown if name in used}
    return [TextTable.of_settings(own), TextTable.of_settings(of_methods)]


def _controls(settings: EvaluateSettings) -> list[str]:
    controls = ""
    if settings.control:
        controls += " Each random(…) makes as many edits as its method, as large, at random."
    if settings.plant:
        controls += f" {UNPLANTED} is trained on the ratings before any noise was planted."
    return [f"Controls are grey.{controls}"] if controls else []


def _all_metrics(pooled: pd.DataFrame) -> list[Block]:
    measures = _MEASURES
    if (chosen := metric_name(pooled)) not in _MEASURES["Error"]:
        measures = {"Chosen metric": {chosen: metric_title(pooled)}} | measures
    return [_of_model(model, rows, measures) for model, rows in pooled.groupby("model", sort=False)]


def _of_model(model: str, rows: pd.DataFrame, measures: dict[str, dict[str, str]]) -> TextTable:
    """The verdict comes first. Measures that the model does not have are left out."""
    groups = {name: of for name, of in measures.items() if rows[list(of)].notna().any(axis=None)}
    headings = {name: heading for of in groups.values() for name, heading in of.items()}
    cells = [
        [
            row["method"],
            *_judgement(row),
            *(figure(row[name], ".4f") for name in headings),
            figure(row["changed"]),
            figure(row["seconds"], ",.1f"),
        ]
        for row in rows.to_dict("records")
    ]
    columns = [
        "Method",
        "Gain",
        "95% interval",
        "Verdict",
        *headings.values(),
        "Changed",
        "Seconds",
    ]
    spans = [(name, len(of)) for name, of in groups.items()]
    return TextTable(
        columns, cells, model, [("", 1), ("Against none", 3), *spans, ("Each fold", 2)]
    )


def _judgement(row: dict[str, Any], prefix: str = "") -> list[str]:
    if row["method"] == "none":
        return ["", "", ""]
    return [percent(row[f"{prefix}gain"]), interval(row, prefix), row[f"{prefix}verdict"]]


def _returning(pooled: pd.DataFrame) -> list[Block]:
    if "returning_gain" not in pooled:
        return []
    value = f"returning_{metric_name(pooled)}"
    rows = [
        [row["model"], row["method"], figure(row[value], ".4f"), *_judgement(row, "returning_")]
        for row in pooled.sort_values("model", kind="stable").to_dict("records")
    ]
    columns = ["Model", "Method", metric_title(pooled), "Gain", "95% interval", "Verdict"]
    return [
        "Only the test ratings whose user and item were known in training. Cleaning can do little "
        "for the others.",
        TextTable(columns, rows, names=2),
    ]


def _folds(metrics: pd.DataFrame) -> list[Block]:
    folds = metrics[metrics["fold"].notna() & (metrics["method"] != "none")]
    if folds["fold"].nunique() < 2:
        return []
    series: dict[str, list[Dot]] = {}
    for (method, _), gain in folds.groupby(["method", "model"], sort=False)["gain"]:
        note = short(method, 16) if folds["method"].nunique() > 1 else percent(gain.mean())
        series.setdefault(method, []).append(Dot(gain.mean(), note=note, others=gain.tolist()))
    x_label = f"Gain in {metric_title(metrics)}: a ring for each fold"
    frame = Frame("Gain in each fold", x_label, "", caveat(metrics), "%", True, colours(series))
    return [dots(frame, list(folds["model"].unique()), series)]


def _planted(pooled: pd.DataFrame, settings: EvaluateSettings) -> list[Block]:
    real = pooled[~pooled["method"].map(is_control)]
    if real.empty:
        return []
    models, methods = list(real["model"].unique()), real.groupby("method", sort=False)
    found = {name: (100 * rows[list(_DETECTION)].iloc[0]).tolist() for name, rows in methods}
    recovered = {name: (100 * rows["recovered"]).tolist() for name, rows in methods}
    rows = [
        [name, *(figure(share / 100, ".1%") for share in found[name] + recovered[name])]
        for name in found
    ]
    groups = [("", 1), ("Finding the noise", len(_DETECTION)), ("Accuracy won back", len(models))]
    return [
        f"{settings.plant * 100:g}% of the training ratings were corrupted ({settings.noise}), so "
        "that is the precision of a guess. Precision and recall judge the changes, and average "
        "precision the scores. Accuracy won back is the share of the loss that cleaning "
        "undid: above 100%, the model did better than before the noise.",
        bars(Frame("Finding the planted noise", unit="%"), list(_DETECTION.values()), found),
        bars(Frame("Accuracy won back", "Model", unit="%"), models, recovered),
        TextTable(["Method", *_DETECTION.values(), *models], rows, groups=groups),
    ]
