"""The tables of a run's page, each with the words that introduce it."""

from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.report.page import Block
from nnm_core.report.rendering import code, figure, file_name, plural, rating_format, short
from nnm_core.report.tables import TextTable
from nnm_core.store.manifest import Manifest

_LONGEST_ID, _LONGEST_LINE = 48, 200
_MOST_AVERAGES, _MOST_ROWS, _MOST_RATINGS, _MOST_STRETCHES = 5, 10, 20, 50
# Averages of fewer ratings than this swing with every change.
_FEWEST_FOR_AVERAGE = 20
_COURSE_CHANGES = "state-course-changes"


def shifts(run: StoredRun) -> list[Row]:
    """The items whose average moved most, each with the `mean_shift` of all."""
    removes = bool(run.manifest.counts.removed)
    return run.query(
        "report_averages", removes=removes, fewest=_FEWEST_FOR_AVERAGE, most=_MOST_AVERAGES
    )


def averages(run: StoredRun, found: list[Row]) -> list[Block]:
    spec = rating_format(run.manifest.scale)
    rows = [
        [
            *ids(row),
            figure(row["ratings"]),
            figure(row["changed"]),
            figure(row["shift"], f"+{spec}"),
        ]
        for row in found
        if row["changed"]
    ]
    if not rows:
        return []
    return [
        f"Among the {plural(found[0]['items'], 'item')} with {_FEWEST_FOR_AVERAGE} or more "
        f"ratings, an item's average moved by {found[0]['mean_shift']:{spec}} on average.",
        TextTable(["Item", "Ratings", "Changed", "Moved by"], rows, "The averages that moved most"),
    ]


def course_changes(run: StoredRun) -> list[Block]:
    if f"{_COURSE_CHANGES}.parquet" not in run.manifest.files:
        return []
    stretches, spec = run.read(_COURSE_CHANGES), rating_format(run.manifest.scale)
    if not len(stretches):
        return ["None was found."]
    rows = []
    for row in stretches[:_MOST_STRETCHES].to_pylist():
        course = "–"
        if row["usual"] is not None:
            course = "fell" if row["mean"] < row["usual"] else "rose"
        days = [f"{row[end]:%Y-%m-%d}" for end in ("start", "end")]
        means = [figure(row[name], spec) for name in ("mean", "usual")]
        rows.append([*ids(row), course, *days, figure(row["ratings"]), *means])
    text = (
        "For a while, these items' ratings agreed with each other and not with the item's usual "
        "ones. That is taken as real change, and not as noise."
    )
    if len(stretches) > len(rows):
        text += f" These are the clearest of {len(stretches):,} in {_COURSE_CHANGES}.parquet."
    columns = ["Item", "Course", "From", "To", "Ratings", "Average then", "Otherwise"]
    return [text, TextTable(columns, rows)]


def noisiest(run: StoredRun) -> list[Block]:
    if not run.manifest.counts.changed:
        return []
    blocks: list[Block] = [
        "Those with the largest share of changed ratings. A share of few ratings counts for less. "
        "Noise is how far their ratings typically lie from what other ratings predict."
    ]
    for role in ("user", "item"):
        rows = [
            [
                short(row["id"], _LONGEST_ID),
                row["class"],
                figure(row["ratings"]),
                figure(row["changed"]),
                figure(row["changed"] / row["ratings"], ".0%"),
                figure(row["noise"], rating_format(run.manifest.scale)),
            ]
            for row in run.query("report_noisiest", role=role, most=_MOST_ROWS)
        ]
        columns = [role.capitalize(), "Class", "Ratings", "Changed", "Share", "Noise"]
        blocks.append(TextTable(columns, rows, wide=False))
    return blocks


def suspicious(run: StoredRun) -> list[Block]:
    spec, rows = rating_format(run.manifest.scale), []
    removes = bool(run.manifest.counts.removed)
    found = run.query("report_suspicious", removes=removes, most=_MOST_RATINGS)
    unchanged = {row["row"]: row for row in found if row["original"] is None}
    for at, rating in zip(
        sorted(unchanged), run.published(sorted(unchanged), ["rating"]), strict=True
    ):
        value = rating["rating"][0].as_py()
        unchanged[at] |= {"original": value, "corrected": value, "reason": "Left as it is."}
    for row in found:
        now = "removed" if row["corrected"] is None else figure(row["corrected"], spec)
        values = [figure(row["expected"], spec), now]
        score = figure(row["score"], ".2f")
        rows.append([*ids(row), figure(row["original"], "g"), *values, score, row["reason"]])
    if not rows:
        return []
    return [
        "A higher score means more likely noise. Every score is in scores.parquet and every change "
        "in changes.parquet. " + code("nnm", "review") + " lists them for a person to judge.",
        TextTable(["User", "Item", "Rating", "Expected", "Now", "Score", "Reason"], rows, names=2),
    ]


def set_aside(run: StoredRun) -> list[Block]:
    if not (rejected := run.manifest.counts.rejected):
        return ["None: every row of the source was accepted."]
    reasons = [
        [short(row["reason"], _LONGEST_LINE), figure(row["rows"])]
        for row in run.query("report_set_aside", most=_MOST_ROWS)
    ]
    first = [
        [
            file_name(row["file"]),
            figure(row["line"]),
            *(short(row[name], _LONGEST_LINE) for name in ("text", "reason")),
        ]
        for row in run.query("rejected_rows", pattern="", most=_MOST_ROWS)
    ]
    return [
        f"Rows set aside: {rejected:,}. All of them are in rejected.parquet.",
        TextTable(["Reason", "Rows"], reasons, "The commonest reasons"),
        TextTable(["File", "Line", "Text", "Reason"], first, "The first rows"),
    ]


def provenance(manifest: Manifest) -> TextTable:
    columns = vars(manifest.columns).items()
    rows = [
        ["source", manifest.source],
        ["scale", str(manifest.scale)],
        *([f"{role} column", name] for role, name in columns if name),
        ["fingerprint", manifest.fingerprint[:16]],
        ["run", manifest.run],
        ["previous run", manifest.previous or "none"],
        ["nnm version", manifest.nnm_version],
        *([step, f"{seconds:,.2f} s"] for step, seconds in manifest.timings.items()),
    ]
    return TextTable(["This run", ""], rows, wide=False, names=2)


def ids(row: Row) -> list[str]:
    return [short(row[role], _LONGEST_ID) for role in ("user", "item") if role in row]
