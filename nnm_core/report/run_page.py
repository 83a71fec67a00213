"""report.html for one run: whether cleaning helped, what it changed, and why."""

from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from nnm_core.explain.rules import class_rule, method_settings, options
from nnm_core.pipeline.steps import Cleaned
from nnm_core.report import run_charts, run_tables
from nnm_core.report.axes import Axis
from nnm_core.report.canvas import GREY, PALETTE, Frame
from nnm_core.report.charts import bars, lines
from nnm_core.report.page import NAME, Block, Figures, Page, Section, Table
from nnm_core.report.picture import gains
from nnm_core.report.rendering import file_name, short
from nnm_core.report.tallies import Tallies, most_suspicious, noisiest, tally
from nnm_core.store.folder import number
from nnm_core.store.manifest import Manifest

__all__ = ["NAME", "write"]

_MOST_RUNS, _MOST_IDS, _MOST_RATINGS = 14, 10, 20


def write(folder: Path, manifest: Manifest, cleaned: Cleaned, history: list[Manifest]) -> None:
    tallies = tally(cleaned)
    sections = [
        Section("", _verdict(manifest, cleaned)),
        Section("Ratings before and after", _before_and_after(manifest, tallies)),
        Section("Low, medium and high", _triangles(manifest, cleaned)),
        Section("The share changed", _shares(manifest, tallies, history)),
        Section("The noisiest users and items", _noisiest(cleaned, tallies)),
        Section("The most suspicious ratings", _suspicious(cleaned)),
        Section("Rows set aside", _set_aside(cleaned.table.rejected)),
        Section(
            "Settings", [Table.of_settings(options(manifest)), run_tables.provenance(manifest)]
        ),
    ]
    title = f"Cleaning {file_name(manifest.source)}"
    when = f"{manifest.created:%Y-%m-%d %H:%M} UTC"
    subtitle = f"Run {number(manifest.run)} · {when} · method {short(manifest.method, 100)}"
    lead = manifest.verdict_sentence(cleaned.metrics)
    Page(title, lead, sections, subtitle, manifest.verdict).write(folder)


def _verdict(manifest: Manifest, cleaned: Cleaned) -> list[Block]:
    blocks: list[Block] = [gains(cleaned.metrics)] if manifest.verdict else []
    blocks.append(Figures(run_tables.headline(manifest.counts)))
    notes = " ".join(manifest.notes + [manifest.check] * bool(manifest.verdict))
    return [*blocks, notes] if notes else blocks


def _before_and_after(manifest: Manifest, tallies: Tallies) -> list[Block]:
    labels, changed = tallies.levels.labels(manifest.scale), bool(manifest.counts.changed)
    frame = Frame("Ratings by value", "Rating", "Ratings", None, "", not changed, (GREY, *PALETTE))
    counts = {"before": tallies.before.tolist(), "after": tallies.after.tolist()}
    chart, scale = bars(frame, labels, counts), f"The scale is {manifest.scale}."
    if not changed:
        return [f"{scale} No rating was changed.", chart]
    if manifest.scale.step and not method_settings(manifest).snaps and tallies.moves[:, :-1].any():
        scale += " A corrected value that lies between two steps is counted at the nearer one."
    return [scale, chart, run_charts.moves(labels, tallies.moves)]


def _triangles(manifest: Manifest, cleaned: Cleaned) -> list[Block]:
    return [
        "Each user and item is placed by its shares of low, medium and high ratings before "
        "cleaning. A larger dot stands for more of them. " + class_rule(manifest)[1],
        run_charts.triangle("user", cleaned.profiles.users),
        run_charts.triangle("item", cleaned.profiles.items),
    ]


def _shares(manifest: Manifest, tallies: Tallies, history: list[Manifest]) -> list[Block]:
    runs, periods = [*history, manifest][-_MOST_RUNS:], tallies.periods
    blocks: list[Block] = []
    if periods:
        ratings, changed = tallies.over_time
        shares = 100 * changed / np.where(ratings, ratings, np.nan)
        length = str(timedelta(seconds=periods.width)).removesuffix(", 0:00:00")
        x_label = f"When the rating was given (UTC), in periods of {length}"
        frame = Frame("Over time", x_label, "Ratings changed", unit="%", wide=not history)
        middles = [(start + end) / 2 for start, end in pairwise(periods.edges)]
        axis = Axis.dates(periods.start, periods.edges[-1])
        blocks.append(lines(frame, middles, {"changed": shares.tolist()}, axis))
    if history:
        frame = Frame("Across runs", "Run", "Ratings changed", unit="%", wide=not periods)
        by_run = {"changed": [100 * run.counts.changed_share for run in runs]}
        blocks.append(bars(frame, [str(number(run.run)) for run in runs], by_run))
    absent = ["The source has no times."] * (not periods)
    absent += ["There is no earlier run in this folder to compare with."] * (not history)
    return [*blocks, " ".join(absent)] if absent else blocks


def _noisiest(cleaned: Cleaned, tallies: Tallies) -> list[Block]:
    if not len(cleaned.findings.changes):
        return []
    return [
        "Those with the largest share of changed ratings. A share of few ratings counts for less.",
        *(
            run_tables.noisiest(role, noisiest(cleaned, tallies, role, _MOST_IDS))
            for role in ("user", "item")
        ),
    ]


def _suspicious(cleaned: Cleaned) -> list[Block]:
    if not (ratings := most_suspicious(cleaned, _MOST_RATINGS)):
        return []
    return [
        "A higher score means more likely noise. Every score is in scores.parquet and every change "
        "in changes.parquet.",
        run_tables.suspicious(ratings, cleaned.table.scale),
        "To ask about any rating, changed or not: nnm explain DIR --user U --item I",
    ]


def _set_aside(rejected: pa.Table) -> list[Block]:
    if not len(rejected):
        return ["None: every row of the source was accepted."]
    return [
        f"Rows set aside: {len(rejected):,}. All of them are in rejected.parquet.",
        run_tables.reasons_set_aside(rejected),
        run_tables.first_set_aside(rejected),
    ]
