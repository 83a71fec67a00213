"""What the Prefect UI shows of a run: its summary, metrics and chart, and its job's history."""

import base64
import hashlib
import json
import re
import textwrap
from collections.abc import Iterable
from datetime import datetime

from prefect.artifacts import (
    Artifact,
    create_image_artifact,
    create_markdown_artifact,
    create_table_artifact,
)
from prefect.client.schemas.objects import Artifact as ArtifactResponse
from prefect.runtime import flow_run

from nnm_core.notices import Notice
from nnm_core.pipeline.run import Run
from nnm_core.studies.output import Study
from nnm_flows.server import connection, reports
from nnm_flows.text import printable

_HISTORY_ROWS = 60
_HISTORY_COLUMNS = ("time", "outcome", "changed", "noise", "gain", "new ratings", "method", "run")
_LINE_LENGTH = 62
_HEADINGS = {
    "helped": "Cleaning helped",
    "hurt": "Cleaning hurt",
    "unclear": "It is unclear whether cleaning helped",
    None: "Published without a verdict",
}


def series(flow: str, name: str, *identity: object) -> str:
    """Runs of one series show as versions of the same artifacts. Keys hold only a-z and 0-9."""
    digest = hashlib.sha256(ascii((name, *identity)).encode()).hexdigest()[:8]
    return "-".join([flow, *re.findall("[a-z0-9]+", name.lower()), digest])


def publish(outcome: Run | Study, key: str, tags: list[str], remarks: list[str]) -> None:
    heading, lines, table = "Finished", [*outcome.lines, *remarks], outcome.table
    if isinstance(outcome, Run):
        heading = _HEADINGS[outcome.verdict] if outcome.published else "Nothing to do"
        heading += "".join(f", {tag}" for tag in ("forced", "not delivered") if tag in tags)
        verdict = outcome.manifest.verdict_sentence(outcome.metrics)
        lines.sort(key=lambda line: verdict not in line)
        table = [_told_apart(row) for row in table]
        _extend_history(key, _history_row(outcome) | {"outcome": ", ".join(dict.fromkeys(tags))})
    folder = outcome.path.absolute()
    parts = [f"### {heading}", _as_text(lines), "This run's folder:", _as_text([str(folder)])]
    report = folder / "report.html"
    if report.is_file() and connection.serves_reports():
        parts.insert(1, f"[Open the report]({reports.register(flow_run.id, report)})")
    if outcome.chart:
        image = "data:image/svg+xml;base64," + base64.b64encode(outcome.chart()).decode()
        create_image_artifact(image, key=f"{key}-chart", description="Gains")
    if table:
        create_table_artifact(table, key=f"{key}-metrics", description="Metrics")
    create_markdown_artifact("\n\n".join(parts), key=f"{key}-summary", description=heading)


def publish_failure(notice: Notice, key: str, has_history: bool) -> None:
    heading = notice.event.capitalize()
    if has_history:
        _extend_history(key, {"outcome": notice.event})
    summary = f"### {heading}\n\n{_as_text(notice.details.splitlines())}"
    create_markdown_artifact(summary, key=f"{key}-summary", description=heading)


def tags(run: Run) -> list[str]:
    """What the list of runs shows."""
    if not run.published:
        return ["nothing to do"]
    found: list[str] = [run.verdict or "unchecked"]
    if run.health and run.health.alarm:
        found.append("alarm")
    if run.manifest.forced:
        found.append("forced")
    return found


def _as_text(lines: Iterable[str]) -> str:
    """An indented block, in which nothing from the user is read as Markdown."""
    wrapper = textwrap.TextWrapper(_LINE_LENGTH, break_long_words=False, break_on_hyphens=False)
    text = "\n\n".join(wrapper.fill(printable(line)) for line in lines)
    return textwrap.indent(text, "    ")


def _told_apart(row: dict[str, str]) -> dict[str, str]:
    """The check cleans only its training ratings, so its count is not the table's."""
    others = {name: text for name, text in row.items() if name != "changed"}
    return others | {"changed in the check": row["changed"]}


def _history_row(run: Run) -> dict[str, str]:
    row = {"run": run.path.name}
    if not run.published:
        return row
    judged = run.metrics[run.metrics["method"] != "none"]
    gains = zip(judged["model"], judged["gain"], strict=True)
    row["method"] = run.manifest.method
    row["changed"] = f"{run.counts.changed_share:.1%}"
    row["gain"] = ", ".join(f"{model} {gain:+.2f}%" for model, gain in gains)
    if run.health:
        row["noise"] = f"{run.health.noise:.3f}"
        if batch := run.health.batch:
            row["new ratings"] = f"{batch.rows:,}, off by {batch.error:.2f}"
    return row


def _extend_history(key: str, row: dict[str, str]) -> None:
    """Each version repeats the one before, since the folder keeps few runs and no refused ones."""
    key = f"{key}-history"
    before = Artifact.get(key)
    earlier = json.loads(str(before.data)) if isinstance(before, ArtifactResponse) else []
    row = row | {"time": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"}
    rows = [{name: row.get(name, "") for name in _HISTORY_COLUMNS}, *earlier][:_HISTORY_ROWS]
    create_table_artifact(rows, key=key, description="Changed share, gain and health, run by run")
