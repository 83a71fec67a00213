"""report.html for `nnm evaluate`, and its charts as files."""

from pathlib import Path
from typing import Any

import pandas as pd

from nnm_core.evaluation.cells import UNPLANTED
from nnm_core.evaluation.summaries import DETECTION
from nnm_core.evaluation.table import over_all_folds
from nnm_core.evaluation.verdicts import overall
from nnm_core.report.charts import Dot, Frame, bars, dots
from nnm_core.report.page import Block, Caveat, Page, Section, TextTable
from nnm_core.report.picture import caveat, colours, gains, interval, is_control, percent
from nnm_core.report.rendering import figure, file_name, short
from nnm_core.settings.commands import FlowSettings, MachineSettings
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.settings.method import MethodOptions

_PROTOCOLS = {
    "kfold": "{folds} folds. Only the training ratings were cleaned.",
    "holdout": "A random {test_share:.0%} of the ratings was held out untouched.",
    "temporal": "The newest {test_share:.0%} of the ratings was held out untouched.",
    "rolling": "Tested on each of the last three tenths of time.",
    "given": "Tested on the ratings that you gave.",
    "paper": "{folds} folds, split after cleaning.",
}
_OUTCOMES = {"helped": "helped", "hurt": "hurt", "unclear": "made no clear difference"}
_MEASURES = ("RMSE", "MAE", "Precision", "Recall", "F1", "NDCG")
_DETECTION = dict(zip(DETECTION, ("Precision", "Recall", "Average precision"), strict=True))


def write(
    folder: Path, source_name: str, settings: EvaluateSettings, metrics: pd.DataFrame
) -> None:
    pooled, warning = over_all_folds(metrics), caveat(metrics)
    shown = settings.model_dump(
        mode="json", exclude={*MachineSettings.model_fields, *FlowSettings.model_fields}
    )
    of_methods = {name: shown[name] for name in MethodOptions.model_fields}
    own = {"source": source_name} | {name: shown[name] for name in shown if name not in of_methods}
    how = (
        f"{_PROTOCOLS[settings.protocol].format(**shown)} Gains are against none, with "
        "intervals paired over users. A method helped if it clearly helped some model and hurt no "
        f"other. Test ratings with an unseen user or item: {pooled['unseen'].iloc[0]:.1%}."
    )
    warnings = [Caveat(warning)] if warning else []
    compared = [gains(pooled)] if (pooled["method"] != "none").any() else []
    sections = [
        Section("", [*warnings, *compared, how, *_controls(settings)]),
        Section("All metrics", [*warnings, *_all_metrics(pooled)]),
        Section("From fold to fold", _folds(metrics) if compared else []),
        Section("Planted noise", _planted(pooled, settings) if settings.plant else []),
        Section("Settings", [TextTable.of_settings(part) for part in (own, of_methods)]),
    ]
    subtitle = f"Protocol {settings.protocol} · seed {settings.seed}"
    page = Page(f"Cleaning methods on {file_name(source_name)}", _lead(pooled), sections, subtitle)
    page.write(folder)
    page.write_charts(folder)


def _lead(pooled: pd.DataFrame) -> str:
    real = pooled[~pooled["method"].map(is_control)]
    verdicts = real.groupby("method", sort=False)["verdict"].agg(overall)
    findings = [
        f"{_listed(list(verdicts.index[verdicts == verdict]))} {outcome}"
        for verdict, outcome in _OUTCOMES.items()
        if (verdicts == verdict).any()
    ]
    if not findings:
        return "No cleaning method was given, so these are the models' figures on the raw ratings."
    if caveat(pooled):
        return f"On cleaned test ratings, which overstate the gain, {'; '.join(findings)}."
    return f"On untouched test ratings, {'; '.join(findings)}."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _controls(settings: EvaluateSettings) -> list[str]:
    controls = ""
    if settings.control:
        controls += " Each random(…) makes as many edits as its method, as large, at random."
    if settings.plant:
        controls += f" {UNPLANTED} is trained on the ratings before any noise was planted."
    return [f"Controls are grey.{controls}"] if controls else []


def _all_metrics(pooled: pd.DataFrame) -> list[Block]:
    def cells(row: dict[str, Any]) -> list[str]:
        judged = [percent(row["gain"]), interval(row), row["verdict"]]
        return [
            row["method"],
            *(figure(row[name.lower()], ".4f") for name in _MEASURES),
            figure(row["changed"]),
            figure(row["seconds"], ",.1f"),
            *(judged if row["method"] != "none" else [""] * 3),
        ]

    columns = ["Method", *_MEASURES, "Changed", "Seconds", "Gain", "95% interval", "Verdict"]
    groups = [("", 1), ("Error", 2), ("Top 10", 4), ("Each fold", 2), ("Against none", 3)]
    return [
        TextTable(columns, [cells(row) for row in of_model.to_dict("records")], model, groups)
        for model, of_model in pooled.groupby("model", sort=False)
    ]


def _folds(metrics: pd.DataFrame) -> list[Block]:
    folds = metrics[metrics["fold"].notna() & (metrics["method"] != "none")]
    if folds["fold"].nunique() < 2:
        return []
    series: dict[str, list[Dot]] = {}
    for (method, _), gain in folds.groupby(["method", "model"], sort=False)["gain"]:
        note = short(method, 16) if folds["method"].nunique() > 1 else percent(gain.mean())
        series.setdefault(method, []).append(Dot(gain.mean(), note=note, others=gain.tolist()))
    x_label = "Fall in RMSE: a ring for each fold, and a dot for their mean"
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
        "precision the scores. Accuracy won back is the share of the rise in RMSE that cleaning "
        "undid: above 100%, the model did better than before the noise.",
        bars(Frame("Finding the planted noise", unit="%"), list(_DETECTION.values()), found),
        bars(Frame("Accuracy won back", "Model", unit="%"), models, recovered),
        TextTable(["Method", *_DETECTION.values(), *models], rows, groups=groups),
    ]
