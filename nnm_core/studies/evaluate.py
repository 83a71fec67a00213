"""`nnm evaluate`: compare methods across models."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from nnm_core import runtime
from nnm_core.evaluation import grid, significance, summaries
from nnm_core.evaluation.table import blocks, deciding, over_all_folds, readable
from nnm_core.pipeline.stages import download, read
from nnm_core.review.sheet import as_plain_text
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.settings.metric import TOP_N
from nnm_core.sources import Table
from nnm_core.studies import latex, planning
from nnm_core.studies.output import Study, StudyFolder, about, opened, publish, source_facts
from nnm_core.studies.planning import Design, Sources
from nnm_core.workers import Workers

FILES = ("metrics.parquet", "metrics.csv", "pairs.csv", "tests.csv", "table.tex", "report.html")
# The columns that hold what a user typed.
_NAMES = ("source", "variant", "model", "metric", "method", "against", "tuned")


@dataclass(frozen=True, eq=False)
class Comparison:
    metrics: pd.DataFrame
    pairs: pd.DataFrame
    tests: pd.DataFrame


def run(
    source: Sources,
    out: str | os.PathLike[str],
    settings: EvaluateSettings,
    test: Sources | None = None,
) -> Study:
    """The `evaluate` flow, without Prefect."""
    design = planning.design(source, test, settings)
    with opened(out, settings, FILES) as folder:
        tables = [read(download(s, settings), settings, folder.out) for s in design.sources]
        tests = [read(download(s, settings), design.for_tests, folder.out) for s in design.tests]
        plans = planning.plan(tables, tests, design)
        results = [grid.run_cells(plan, Workers(), folder.cells) for plan in plans]
        comparison = summarise(results)
        study = report([*tables, *tests], plans, comparison, design, folder)
        return publish(study, folder)


def compare(source: Sources, settings: EvaluateSettings, test: Sources | None) -> pd.DataFrame:
    """`nnm.evaluate`, which writes nothing, and warns where the command prints."""
    design = planning.design(source, test, settings)
    tables = [read(download(s, settings), settings, None) for s in design.sources]
    tests = [read(download(s, settings), design.for_tests, None) for s in design.tests]
    for table in (*tables, *tests):
        table.warn_of_set_aside(stacklevel=3)
    plans = planning.plan(tables, tests, design)
    for warning in _warnings(plans):
        warnings.warn(warning, stacklevel=3)
    results = [grid.run_cells(plan, Workers()) for plan in plans]
    pooled = over_all_folds(summaries.metrics(pd.concat(results, ignore_index=True)))
    for warning in _undefined(pooled):
        warnings.warn(warning, stacklevel=3)
    return pooled


@runtime.stage
def summarise(results: Sequence[pd.DataFrame]) -> Comparison:
    rows = pd.concat(results, ignore_index=True)
    metrics = summaries.metrics(rows)
    return Comparison(metrics, summaries.pairs(rows), significance.tests(metrics))


@runtime.stage
def report(
    tables: Sequence[Table],
    plans: Sequence[grid.Plan],
    comparison: Comparison,
    design: Design,
    folder: StudyFolder,
) -> Study:
    from nnm_core.studies import page

    noted = {name: _noted(table, comparison.metrics) for name, table in vars(comparison).items()}
    for name, table in noted.items():
        texts = {column: table[column].map(as_plain_text) for column in _NAMES if column in table}
        table.assign(**texts).to_csv(folder.staged / f"{name}.csv", index=False)
    (folder.staged / "table.tex").write_text(
        latex.document(comparison.metrics, comparison.tests), "ascii"
    )
    names = ", ".join(each.name for each in tables[: len(design.sources)])
    page.write(folder.staged, names, design.settings, **vars(comparison))

    pooled = over_all_folds(comparison.metrics)
    lines = [line for table in tables for line in about(table)]
    lines += [*_warnings(plans), *_about_tests(pooled), *_undefined(pooled)]
    lines += [f"Wrote {', '.join(FILES)} in {folder.out}"]
    more = ("average_precision", "recovered") if "recovered" in pooled else ("f1", "ndcg")
    return Study(
        lines,
        readable(pooled, ("rmse", "mae", *more)),
        lambda: page.main_chart(pooled).svg().encode(),
        path=folder.out,
        sources=[source_facts(each) for each in tables],
        **noted,
    )


def _warnings(plans: Sequence[grid.Plan]) -> list[str]:
    found = list(dict.fromkeys(warning for plan in plans for warning in plan.warnings))
    protocols = {each.cells[0].settings.protocol for each in plans}
    return [*found, grid.OVERSTATED] if "paper" in protocols else found


def _undefined(pooled: pd.DataFrame) -> list[str]:
    causes = dict.fromkeys(TOP_N, "no test rating is high enough to be relevant")
    return [
        f"{metric} has no value, so there is no gain: {causes.get(metric, 'no user got a number')}."
        for metric in pooled["metric"][pd.isna(deciding(pooled))].unique()
    ]


def _about_tests(pooled: pd.DataFrame) -> list[str]:
    lines = []
    if honest := ", ".join(name for name in pooled["protocol"].unique() if name != "paper"):
        lines.append(f"Protocol: {honest}. The test ratings were left untouched.")
    shares = [
        " ".join([*where.values(), f"{rows['unseen'].iloc[0]:.1%}"])
        for where, rows in blocks(pooled, ["source", "variant"])
    ]
    return [*lines, f"Test ratings with an unseen user or item: {', '.join(shares)}."]


def _noted(table: pd.DataFrame, metrics: pd.DataFrame) -> pd.DataFrame:
    """With a `note` on the rows that the paper protocol gave."""
    overstated = metrics[metrics["protocol"] == "paper"]
    if overstated.empty:
        return table
    noted = table.assign(note=grid.OVERSTATED)
    if "variant" in table:
        noted["note"] = noted["note"].where(table["variant"].isin(overstated["variant"]))
    return noted
