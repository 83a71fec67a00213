"""report.html for one run: whether cleaning helped, what it changed, and why."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from nnm_core.database import read_table
from nnm_core.explain.lookup import StoredRun
from nnm_core.explain.rules import class_rule, options
from nnm_core.report import run_charts, run_tables, tallies
from nnm_core.report.charts import GREY, PALETTE, Frame, bars
from nnm_core.report.page import NAME, Block, Figures, Page, Section, TextTable
from nnm_core.report.picture import gains
from nnm_core.report.rendering import file_name, short
from nnm_core.report.tallies import Bins, Tallies
from nnm_core.store.folder import number
from nnm_core.store.manifest import Manifest

__all__ = ["NAME", "write"]

_MOST_RUNS = 14
_ROLES = ("user", "item")


def write(folder: Path, manifest: Manifest, earlier: list[Manifest]) -> None:
    run, counted = StoredRun(folder, manifest), tallies.read(folder)
    metrics = read_table(folder / "metrics.parquet").to_pandas()
    settings = TextTable.of_settings(options(manifest))
    sections = [
        Section("", _verdict(manifest, metrics)),
        Section("Ratings before and after", _before_and_after(run, counted)),
        Section("Low, medium and high", _triangles(run)),
        Section("The share changed", _shares(manifest, counted, earlier)),
        Section("The noisiest users and items", _noisiest(run)),
        Section("The most suspicious ratings", _suspicious(run)),
        Section("Rows set aside", _set_aside(run)),
        Section("Settings", [settings, run_tables.provenance(manifest)]),
    ]
    title = f"Cleaning {file_name(manifest.source)}"
    when = f"{manifest.created:%Y-%m-%d %H:%M} UTC"
    subtitle = f"Run {number(manifest.run)} · {when} · method {short(manifest.method, 100)}"
    lead = manifest.verdict_sentence(metrics)
    Page(title, lead, sections, subtitle, manifest.verdict).write(folder)


def _verdict(manifest: Manifest, metrics: pd.DataFrame) -> list[Block]:
    figures = Figures(run_tables.headline(manifest.counts))
    if not manifest.verdict:
        return [figures, *manifest.notes]
    return [gains(metrics), figures, " ".join([*manifest.notes, manifest.check])]


def _before_and_after(run: StoredRun, counted: Tallies) -> list[Block]:
    scale = run.manifest.scale
    levels, after = Bins.of_scale(scale), counted.by_level.copy()
    labels, moves = levels.labels(scale), run.query("report_moves", **asdict(levels))
    for move in moves:
        after[move["original"]] -= move["ratings"]
        if move["corrected"] is not None:
            after[move["corrected"]] += move["ratings"]
    frame = Frame("Ratings by value", "Rating", "Ratings", wide=not moves, colours=(GREY, *PALETTE))
    chart = bars(frame, labels, {"before": counted.by_level, "after": after})
    if not moves:
        return [f"The scale is {scale}. No rating was changed.", chart]
    text = f"The scale is {scale}. A corrected value is counted at the nearest level."
    return [text, chart, run_charts.moves(labels, moves)]


def _triangles(run: StoredRun) -> list[Block]:
    blocks: list[Block] = [
        "Each user and item is placed by its shares of low, medium and high ratings before "
        "cleaning. A larger dot stands for more of them. " + class_rule(run.manifest)[1]
    ]
    for role in _ROLES:
        lattice = run.query("report_lattice", role=role, steps=run_charts.TRIANGLE_STEPS)
        blocks.append(run_charts.triangle(role, lattice))
    return blocks


def _shares(manifest: Manifest, counted: Tallies, earlier: list[Manifest]) -> list[Block]:
    blocks: list[Block] = []
    if counted.periods:
        blocks.append(run_charts.over_time(counted, wide=not earlier))
    if earlier:
        runs = [*earlier, manifest][-_MOST_RUNS:]
        frame = Frame("Across runs", "Run", "Ratings changed", unit="%", wide=not counted.periods)
        by_run = {"changed": [100 * run.counts.changed_share for run in runs]}
        blocks.append(bars(frame, [str(number(run.run)) for run in runs], by_run))
    return blocks


def _noisiest(run: StoredRun) -> list[Block]:
    if not run.manifest.counts.changed:
        return []
    return [
        "Those with the largest share of changed ratings. A share of few ratings counts for less.",
        *(run_tables.noisiest(run, role) for role in _ROLES),
    ]


def _suspicious(run: StoredRun) -> list[Block]:
    if not (table := run_tables.suspicious(run)).rows:
        return []
    return [
        "A higher score means more likely noise. Every score is in scores.parquet and every change "
        "in changes.parquet.",
        table,
        "To ask about any rating, changed or not: nnm explain DIR --user U --item I",
    ]


def _set_aside(run: StoredRun) -> list[Block]:
    if not (rejected := run.manifest.counts.rejected):
        return ["None: every row of the source was accepted."]
    return [
        f"Rows set aside: {rejected:,}. All of them are in rejected.parquet.",
        run_tables.reasons_set_aside(run),
        run_tables.first_set_aside(run),
    ]
