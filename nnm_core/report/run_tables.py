"""The tables of a run's page."""

import math

from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.report.page import TextTable
from nnm_core.report.rendering import figure, file_name, short
from nnm_core.store.manifest import Manifest
from nnm_core.summary import Counts

_LONGEST_ID, _LONGEST_LINE, _MOST_ROWS, _MOST_RATINGS = 48, 200, 10, 20


def headline(counts: Counts) -> dict[str, str]:
    return {
        "Rows read": f"{counts.source:,}",
        "Changed": f"{counts.changed:,} ({counts.changed_share:.1%})",
        **({"Of those, removed": f"{counts.removed:,}"} if counts.removed else {}),
        "Set aside": f"{counts.rejected:,}",
        "Users": f"{counts.users:,}",
        "Items": f"{counts.items:,}",
    }


def noisiest(run: StoredRun, role: str) -> TextTable:
    rows = [
        [
            short(row["id"], _LONGEST_ID),
            row["class"],
            figure(row["ratings"]),
            figure(row["changed"]),
            figure(row["changed"] / row["ratings"], ".0%"),
        ]
        for row in run.query("report_noisiest", role=role, most=_MOST_ROWS)
    ]
    return TextTable([role.capitalize(), "Class", "Ratings", "Changed", "Share"], rows, wide=False)


def suspicious(run: StoredRun) -> TextTable:
    spec = f".{max(0, 2 - math.floor(math.log10(run.manifest.scale.span or 1)))}f"
    rows = []
    for row in run.query("report_suspicious", most=_MOST_RATINGS):
        if row["reason"] is None:
            rating = run.rating(row["row"])["rating"][0].as_py()
            row |= {"original": rating, "corrected": rating, "reason": "Left as it is."}
        values = [figure(row[name], spec) for name in ("expected", "corrected")]
        score = figure(row["score"], ".2f")
        rows.append([*pair(row), figure(row["original"], "g"), *values, score, row["reason"]])
    return TextTable(
        ["User", "Item", "Rating", "Expected", "Now", "Score", "Reason"], rows, names=2
    )


def pair(row: Row) -> list[str]:
    return [short(row[role], _LONGEST_ID) for role in ("user", "item")]


def reasons_set_aside(run: StoredRun) -> TextTable:
    commonest = run.query("report_set_aside", most=_MOST_ROWS)
    rows = [[short(row["reason"], _LONGEST_LINE), figure(row["rows"])] for row in commonest]
    return TextTable(["Reason", "Rows"], rows, "The commonest reasons")


def first_set_aside(run: StoredRun) -> TextTable:
    rows = [
        [
            file_name(row["file"]),
            figure(row["line"]),
            *(short(row[name], _LONGEST_LINE) for name in ("text", "reason")),
        ]
        for row in run.query("rejected_rows", pattern="", most=_MOST_ROWS)
    ]
    return TextTable(["File", "Line", "Text", "Reason"], rows, "The first rows")


def provenance(manifest: Manifest) -> TextTable:
    columns = vars(manifest.columns).items()
    rows = [
        ["source", manifest.source],
        *([f"{role} column", name] for role, name in columns if name),
        ["fingerprint", manifest.fingerprint[:16]],
        ["run", manifest.run],
        ["previous run", manifest.previous or "none"],
        ["nnm version", manifest.nnm_version],
        *([step, f"{seconds:,.2f} s"] for step, seconds in manifest.timings.items()),
    ]
    return TextTable(["This run", ""], rows, wide=False, names=2)
