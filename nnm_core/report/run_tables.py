"""The tables of a run's page."""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.report.page import Table
from nnm_core.report.rendering import figure, file_name, short
from nnm_core.report.run_charts import CLASSES
from nnm_core.scale import Scale
from nnm_core.store.manifest import Manifest
from nnm_core.summary import Counts

_LONGEST_ID, _LONGEST_LINE, _MOST_ROWS = 48, 200, 10


def headline(counts: Counts) -> dict[str, str]:
    return {
        "Rows read": f"{counts.source:,}",
        "Changed": f"{counts.changed:,} ({counts.changed_share:.1%})",
        **({"Of those, removed": f"{counts.removed:,}"} if counts.removed else {}),
        "Set aside": f"{counts.rejected:,}",
        "Users": f"{counts.users:,}",
        "Items": f"{counts.items:,}",
    }


def noisiest(role: str, found: pa.Table) -> Table:
    rows = [
        [
            short(row["id"], _LONGEST_ID),
            CLASSES[-1 if row["class"] is None else row["class"]],
            figure(row["ratings"]),
            figure(row["changed"]),
            figure(row["changed"] / row["ratings"], ".0%"),
        ]
        for row in found.to_pylist()
    ]
    return Table([role.capitalize(), "Class", "Ratings", "Changed", "Share"], rows, wide=False)


def suspicious(ratings: list[dict[str, Any]], scale: Scale) -> Table:
    spec = f".{max(0, 2 - math.floor(math.log10(scale.span or 1)))}f"
    rows = [
        [
            *pair(row),
            figure(row["rating"], "g"),
            figure(row["expected"], spec),
            figure(row.get("corrected", row["rating"]), spec),
            figure(row["score"], ".2f"),
            row.get("reason", "Left as it is."),
        ]
        for row in ratings
    ]
    return Table(["User", "Item", "Rating", "Expected", "Now", "Score", "Reason"], rows, names=2)


def pair(row: dict[str, Any]) -> list[str]:
    return [short(row[role], _LONGEST_ID) for role in ("user", "item")]


def reasons_set_aside(rejected: pa.Table) -> Table:
    counts = pa.Table.from_struct_array(pc.value_counts(rejected["reason"]))
    commonest = counts.sort_by([("counts", "descending")])[:_MOST_ROWS].to_pylist()
    rows = [[short(row["values"], _LONGEST_LINE), figure(row["counts"])] for row in commonest]
    return Table(["Reason", "Rows"], rows, "The commonest reasons")


def first_set_aside(rejected: pa.Table) -> Table:
    rows = [
        [
            file_name(row["file"]),
            figure(row["line"]),
            *(short(row[name], _LONGEST_LINE) for name in ("text", "reason")),
        ]
        for row in rejected[:_MOST_ROWS].to_pylist()
    ]
    return Table(["File", "Line", "Text", "Reason"], rows, "The first rows")


def provenance(manifest: Manifest) -> Table:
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
    return Table(["This run", ""], rows, wide=False, names=2)
