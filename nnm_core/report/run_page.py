"""report.html for one run: whether cleaning helped, what it changed, and why."""

import math
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.explain.rules import class_rule, options
from nnm_core.report import headline, history, picture, run_charts, run_tables, tallies
from nnm_core.report.charts import GREY, PALETTE, Frame, bars
from nnm_core.report.finder import MOST_CHANGES, Finder
from nnm_core.report.page import NAME, Block, Caveat, Figures, Page, Section
from nnm_core.report.rendering import code, date, file_name, plural, short
from nnm_core.report.tables import TextTable
from nnm_core.report.tallies import Bins, Tallies
from nnm_core.store.folder import Folder, number
from nnm_core.store.manifest import Manifest

__all__ = ["NAME", "write"]

_ROLES = ("user", "item")
_LONGEST_METHOD = 100


def write(staged: Path, manifest: Manifest, folder: Folder) -> None:
    """`staged` has the run's other files, and is about to be published in `folder`."""
    run, counted, out = StoredRun(staged, manifest), tallies.read(staged), folder.path.absolute()
    earlier = [StoredRun(folder.run(each.run), each) for each in folder.manifests()]
    metrics = run.read("metrics").to_pandas()
    moves = run.query("report_moves", **asdict(Bins.of_scale(manifest.scale)))
    shifts = run_tables.shifts(run) if moves else []
    settings = TextTable.of_settings(options(manifest))
    sections = [
        Section("", _overview(manifest, metrics, counted, moves, shifts)),
        Section("Look up a user or an item", _finder(run, out), screen_only=True),
        Section("The check", _check(manifest, metrics)),
        Section(
            "What changed",
            _before_and_after(run, counted, moves) + run_tables.averages(run, shifts),
        ),
        Section("Over time", _over_time(manifest, counted)),
        Section("Items whose ratings changed course", run_tables.course_changes(run)),
        Section("The table's health", manifest.health.lines() if manifest.health else []),
        Section("Across runs", history.charts([*earlier, run])),
        Section("The most suspicious ratings", run_tables.suspicious(run)),
        Section("The noisiest users and items", run_tables.noisiest(run)),
        Section("Low, medium and high", _triangles(run)),
        Section("Rows set aside", run_tables.set_aside(run)),
        Section("Settings", [settings, run_tables.provenance(manifest)]),
    ]
    facts = [f"Run {number(manifest.run)}", f"{manifest.created:%Y-%m-%d %H:%M} UTC"]
    facts.append(f"method {short(manifest.method, _LONGEST_METHOD)}")
    if manifest.position:
        facts.append("time-aware")
    title, lead = f"Cleaning {file_name(manifest.source)}", headline.lead(manifest, metrics)
    verdict = manifest.verdict if manifest.counts.changed else None
    advice = headline.advice(manifest, out)
    Page(title, lead, sections, " · ".join(facts), verdict, advice).write(staged)


def _overview(
    manifest: Manifest, metrics: pd.DataFrame, counted: Tallies, moves: list[Row], shifts: list[Row]
) -> list[Block]:
    counts = manifest.counts
    raised, added = (sum(move[name] for move in moves) for name in ("raised", "added"))
    after = (counted.rating_sum + added) / counts.published if counts.published else math.nan
    shift = shifts[0]["mean_shift"] if shifts else None
    means = headline.Averages(counted.rating_sum / counts.accepted, after, shift)
    blocks: list[Block] = [Figures(headline.figures(manifest, metrics, raised, means))]
    if manifest.health and manifest.health.note:
        blocks.append(Caveat(manifest.health.note))
    if manifest.position:
        blocks.append(headline.time_aware(manifest))
    if manifest.verdict and counts.changed:
        blocks.append(picture.gains(metrics))
    read = (
        f"Read {plural(counts.source, 'row')}, with {plural(counts.users, 'user')} and "
        f"{plural(counts.items, 'item')}, and set aside {counts.rejected:,}."
    )
    if counts.new is not None:
        read += (
            f" Of the corrections, {counts.new:,} are new since the previous run and "
            f"{counts.kept:,} were kept; {counts.withdrawn:,} earlier ones were withdrawn."
        )
    return [*blocks, read, *manifest.notes]


def _finder(run: StoredRun, out: Path) -> list[Block]:
    changed, which = run.manifest.counts.changed, number(run.manifest.run)
    command = code("nnm", "explain", out, "--run", which, "--user", "U", "--item", "I")
    ask = "To learn why a rating was or was not changed: " + command + ", with one id or both."
    if not changed:
        return [ask]
    limit = f"A page holds up to {MOST_CHANGES:,} changes"
    if changed > MOST_CHANGES:
        return [f"{limit}, and this run has {changed:,}. " + ask]
    return [Finder.of(run), f"{limit}, and this one has all {changed:,}. " + ask]


def _check(manifest: Manifest, metrics: pd.DataFrame) -> list[Block]:
    if not manifest.verdict:
        return [manifest.check] if manifest.check else []
    return [
        "Each model was trained twice, on raw and on cleaned ratings, and tested on ratings that "
        "cleaning never saw. The gain is how much better it did the second time. " + manifest.check,
        *picture.check_tables(metrics),
    ]


def _before_and_after(run: StoredRun, counted: Tallies, moves: list[Row]) -> list[Block]:
    scale = run.manifest.scale
    labels, after = Bins.of_scale(scale).labels(scale), counted.by_level.copy()
    for move in moves:
        after[move["original"]] -= move["ratings"]
        if move["corrected"] is not None:
            after[move["corrected"]] += move["ratings"]
    frame = Frame("Ratings by value", "Rating", "Ratings", wide=not moves, colours=(GREY, *PALETTE))
    chart = bars(frame, labels, {"before": counted.by_level, "after": after})
    if not moves:
        return [chart]
    blocks: list[Block] = [chart, run_charts.moves(labels, moves)]
    if any(move["original"] == move["corrected"] for move in moves):
        blocks.append("Each value is counted at the nearest level, which hides small changes.")
    return blocks


def _over_time(manifest: Manifest, counted: Tallies) -> list[Block]:
    if not counted.periods or not (manifest.counts.changed or manifest.position):
        return []
    first, *_, last = counted.periods.edges
    note = f"From {date(first)} to {date(last)}."
    if 0 in counted.by_period:
        note += " A gap is a time without ratings."
    if strays := manifest.counts.accepted - sum(counted.by_period):
        note += f" Left out, for a time of 0 or far from all others: {plural(strays, 'rating')}."
    return [run_charts.over_time(manifest, counted), note]


def _triangles(run: StoredRun) -> list[Block]:
    blocks: list[Block] = [
        "Each user and item is placed by its shares of low, medium and high ratings before "
        "cleaning. A larger dot stands for more of them. " + class_rule(run.manifest).describe()
    ]
    for role in _ROLES:
        lattice = run.query("report_lattice", role=role, steps=run_charts.TRIANGLE_STEPS)
        blocks.append(run_charts.triangle(role, lattice))
    return blocks
