"""The first screen of a run's page: what happened, and what to do about it."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from nnm_core.explain.rules import examined_sequences, method_settings
from nnm_core.report.page import Figure
from nnm_core.report.picture import CHECKS, judged, metric_title, percent
from nnm_core.report.rendering import code, date, figure, listed, plural, rating_format
from nnm_core.store.folder import number
from nnm_core.store.manifest import Manifest
from nnm_core.summary import Summary


class Averages(NamedTuple):
    before: float
    after: float
    #: How far an item's average moved, up or down, on average.
    item_shift: float | None


def lead(summary: Summary, metrics: pd.DataFrame) -> str:
    if not summary.counts.changed:
        return f"No rating was changed. {_why_nothing_changed(summary)}"
    sentence, rows = summary.verdict_sentence(metrics), judged(metrics)
    if summary.verdict is None:
        return sentence
    gains = listed(f"{percent(row.gain)} for {row.model}" for row in rows.itertuples())
    sentence += f" The gain in {metric_title(metrics)} is {gains}."
    # A loss on these makes the verdict, whatever the gain above.
    for prefix, name in CHECKS.items():
        if prefix and f"{prefix}gain" in rows:
            lost = rows[rows[f"{prefix}gain_high"] < 0]
            if losses := [
                f"{percent(r[prefix + 'gain'])} for {r['model']}" for _, r in lost.iterrows()
            ]:
                return f"{sentence} On {name} it is {listed(losses)}."
    return sentence


def advice(manifest: Manifest, out: Path) -> list[str]:
    paragraphs = []
    if manifest.forced:
        overruled = " ".join(manifest.forced)
        paragraphs.append(f"This run was forced. It would have been refused: {overruled}")
    back = "There is no earlier run to go back to."
    if manifest.previous:
        back = "To go back to the run before: " + code(
            "nnm", "rollback", out, number(manifest.previous)
        )
        back += "."
    if manifest.verdict == "hurt":
        rebuild = ["--rebuild"] if manifest.position else []
        paragraphs += [
            "The table was published all the same. " + back,
            "To publish the source's own ratings, clean again with "
            + code("--method", "none", *rebuild)
            + " and no options of the method. "
            + code("--require-gain")
            + " stops a run like this one before it publishes.",
        ]
    elif manifest.forced:
        paragraphs.append("The table was published. " + back)
    elif not manifest.counts.changed:
        paragraphs.append("The published table has the source's own ratings. Nothing needs doing.")
    else:
        table = code(out / "latest" / "ratings.parquet")
        if manifest.verdict == "helped":
            paragraphs.append("The table was published. Train such models on " + table + ".")
        else:
            paragraphs.append(
                "The table was published as " + table + ". Before you rely on it, try your own "
                "models on it with " + code("nnm", "evaluate") + "."
            )
    return paragraphs


def figures(
    summary: Summary, metrics: pd.DataFrame, raised: int, means: Averages | None = None
) -> list[Figure]:
    counts, shown = summary.counts, []
    if summary.verdict and counts.changed:
        gains = judged(metrics)["gain"]
        over = "" if len(gains) == 1 else f", mean of {len(gains)} models"
        shown.append(Figure("Gain", percent(gains.mean()), f"in {metric_title(metrics)}{over}"))
    whole = f"of {counts.accepted:,} ratings"
    shown.append(Figure("Changed", f"{counts.changed:,} ({counts.changed_share:.1%})", whole))
    if counts.changed:
        lowered = counts.changed - counts.removed - raised
        removed = f"and {counts.removed:,} removed" if counts.removed else ""
        shown.append(
            Figure("Up / down", f"{raised:,} / {lowered:,}", removed or "ratings raised / lowered")
        )
    if means:
        before, after = (figure(mean, rating_format(summary.scale, 3)) for mean in means[:2])
        averages = f"{before} → {after}" if counts.changed else before
        note = f"scale: {summary.scale}"
        if means.item_shift is not None:
            note = f"items' averages moved ±{means.item_shift:{rating_format(summary.scale)}}"
        shown.append(Figure("Average rating", averages, note))
    if health := summary.health:
        status = "No alarm"
        if health.alarm:
            status = "Alarm"
        elif health.batch and health.batch.fault:
            status = "Odd new ratings"
        shown.append(Figure("Health", status, f"noise level {health.noise:.3g}"))
    return shown


def time_aware(manifest: Manifest) -> str:
    assert manifest.position
    settings, examined = method_settings(manifest), examined_sequences(manifest)
    window = "all ratings so far"
    if settings.mode == "seq-p":
        window = f"the last {plural(settings.last, 'sequence')}"
    reached = "No sequence has been examined yet."
    if examined:
        end = manifest.position.origin + examined.stop * settings.period_seconds
        reached = f"The last step was for sequence {examined[-1]}, which ended at {date(end)} UTC."
    return (
        f"This is a time-aware run ({settings.mode}). Time is cut into sequences of "
        f"{settings.period}, and as each one closes, {settings.method} cleans {window}. {reached}"
    )


def _why_nothing_changed(summary: Summary) -> str:
    if summary.method == "none":
        return "The method is none, which leaves every rating as it is."
    if isinstance(summary, Manifest) and summary.position and not examined_sequences(summary):
        return "No sequence has closed yet, or none after the warm-up, so nothing was examined."
    return summary.choice or f"{summary.method} found no rating to correct."
