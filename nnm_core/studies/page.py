"""A study's report.html: the page of one evaluation, or an overview of several."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from nnm_core.evaluation.cells import UNPLANTED
from nnm_core.evaluation.significance import LEVEL
from nnm_core.evaluation.table import blocks, over_all_folds, readable
from nnm_core.evaluation.verdicts import overall
from nnm_core.report import evaluation_lead, evaluation_page, picture
from nnm_core.report.charts import Chart
from nnm_core.report.page import Block, Caveat, Page, Section, TextTable
from nnm_core.report.rendering import figure
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.settings.metric import title

_GRID = ("source", "variant")
# With more methods, a table of all pairs is too wide to read.
_MOST_PAIRED = 8
_STAR = "A star marks a gain or a loss whose 95% interval leaves out zero."
_PAIRS = f"The gain of the method in the row against that in the column. {_STAR} See pairs.csv."
_TESTS = (
    "Friedman's test asks whether any methods differ. Wilcoxon's compares two, with Holm's "
    "correction over a model's pairs. With five or fewer folds or sources it cannot reach "
    f"{LEVEL}; folds share training ratings, so tests over them are optimistic. tests.csv has all."
)


def write(
    folder: Path,
    source: str,
    settings: EvaluateSettings,
    metrics: pd.DataFrame,
    pairs: pd.DataFrame,
    tests: pd.DataFrame,
) -> None:
    more = [Section("Between methods", _pairs(pairs)), Section("Significance", _tests(tests))]
    if not any(name in metrics for name in _GRID):
        evaluation_page.write(folder, source, settings.variants()[""], metrics, more)
        return
    pooled = over_all_folds(metrics)
    grids = list(blocks(pooled, _GRID))
    caveat = picture.caveat(pooled)
    sections = [
        Section("", [Caveat(caveat), *_overview(pooled)] if caveat else _overview(pooled)),
        *(Section(", ".join(where.values()), _results(where, rows)) for where, rows in grids),
        *more,
        Section("Settings", evaluation_page.settings_tables(source, settings)),
    ]
    subtitle = f"Protocol {', '.join(pooled['protocol'].unique())}"
    heading = f"Cleaning methods in {len(grids)} evaluations"
    page = Page(heading, _lead(pooled), sections, subtitle, advice=_best(pooled))
    page.write(folder)
    page.write_charts(folder)


def main_chart(pooled: pd.DataFrame) -> Chart:
    """All gains, with a row for each model of each source and variant."""
    if "variant" in pooled:  # Only some variants may have planted noise.
        pooled = pooled[pooled["method"] != UNPLANTED]
    names = pooled[[name for name in (*_GRID, "model") if name in pooled]]
    return picture.gains(pooled.assign(model=names.agg(", ".join, axis=1)))


def _lead(pooled: pd.DataFrame) -> str:
    real, counts = pooled[~pooled["method"].map(picture.is_control)], []
    for where, rows in blocks(real, ["method"]):
        verdicts = [overall(each["verdict"]) for _, each in blocks(rows, _GRID)]
        clear = [
            f"{verdict} in {verdicts.count(verdict)} of {len(verdicts)}"
            for verdict in ("helped", "hurt")
            if verdict in verdicts
        ]
        counts.append(f"{where['method']} {' and '.join(clear) or 'made no clear difference'}")
    if not counts:
        return "No cleaning method was given, so these are the models' figures on the raw ratings."
    metrics = " and ".join(map(title, pooled["metric"].unique()))
    planted = ", with noise planted in the training ratings" if "recovered" in pooled else ""
    overstated = " (overstated under the paper protocol)" if picture.caveat(pooled) else ""
    return f"By {metrics}{planted}{overstated}: {'; '.join(counts)}."


def _best(pooled: pd.DataFrame) -> list[str]:
    real = pooled[(pooled["method"] == "none") | ~pooled["method"].map(picture.is_control)]
    best = []
    for where, rows in blocks(real.dropna(subset="gain"), ["model"]):
        means = rows.groupby("method", sort=False)["gain"].mean()
        winner = f"{means.idxmax()} ({picture.percent(means.max())})"
        best.append(f"for {where['model']}, {winner if means.max() > 0 else 'no cleaning'}")
    return [f"The best mean gain: {'; '.join(best)}."] if best else []


def _overview(pooled: pd.DataFrame) -> list[Block]:
    named = pooled.assign(grid=pooled.filter(_GRID).agg(", ".join, axis=1))
    judged = blocks(named[named["method"] != "none"], ["model"])
    return [_STAR, *(_gains(rows, "grid", f"Gain for {where['model']}") for where, rows in judged)]


def _gains(rows: pd.DataFrame, across: str, heading: str) -> TextTable:
    stars = rows["verdict"].map({"helped": "*", "hurt": "*", "unclear": ""})
    texts = rows.assign(text=rows["gain"].map(picture.percent) + stars)
    order = rows["method" if across == "against" else across].unique()  # A square is symmetric.
    cells = texts.pivot(index="method", columns=across, values="text")
    cells = cells.loc[rows["method"].unique(), order].fillna("")
    return TextTable(["Method", *cells.columns], list(cells.itertuples()), heading)


def _results(where: dict[str, str], rows: pd.DataFrame) -> list[Block]:
    texts = readable(rows.drop(columns=list(where)))
    table = TextTable(list(texts[0]), [list(row.values()) for row in texts], names=2)
    if (rows["method"] == "none").all():
        return [table]
    chart = picture.gains(rows)
    frame = replace(chart.frame, title=f"Gain for each model: {', '.join(where.values())}")
    return [*evaluation_lead.sentences(rows, None), replace(chart, frame=frame), table]


def _pairs(pairs: pd.DataFrame) -> list[Block]:
    if pairs["method"].nunique() < 3:
        return []
    if pairs["method"].nunique() > _MOST_PAIRED:
        return ["pairs.csv has the gain of each method against each other, with its interval."]
    parts = blocks(pairs, [*_GRID, "model"])
    return [_PAIRS, *(_gains(rows, "against", ", ".join(where.values())) for where, rows in parts)]


def _tests(tests: pd.DataFrame) -> list[Block]:
    rows = []
    for over in ("sources", "folds"):
        by = ["variant", "model"] if over == "sources" else [*_GRID, "model"]
        for where, family in blocks(tests[tests["over"] == over], by):
            clear = family[family["p_holm"] < LEVEL]
            differing = [f"{row.method} and {row.against}" for row in clear.itertuples()]
            friedman = figure(family["p"][family["test"] == "friedman"].min(), ".2g")
            units = f"{family['n'].iloc[0]} {over}"
            rows.append(
                [", ".join(where.values()), units, friedman, "; ".join(differing) or "none"]
            )
    columns = ["Model", "Over", "Friedman's p", f"Pairs that differ (Holm's p < {LEVEL})"]
    return [_TESTS, TextTable(columns, rows, names=2)] if rows else []
