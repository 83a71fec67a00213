"""A run's summary, metrics and chart, as the Prefect UI shows them."""

import base64
import re
import textwrap
from typing import TYPE_CHECKING

from prefect.artifacts import create_image_artifact, create_markdown_artifact, create_table_artifact

from nnm_flows.text import printable

if TYPE_CHECKING:
    from nnm_core.outcome import Outcome


def publish(outcome: "Outcome", series: str) -> None:
    """Runs with the same `series` show as versions of the same artifacts."""
    key = "-".join(re.findall("[a-z0-9]+", series.lower()))
    # In an indented block, nothing from the user is read as Markdown.
    wrapped = (textwrap.fill(printable(line), 60, break_long_words=False) for line in outcome.lines)
    summary = textwrap.indent("\n".join(wrapped), "    ")
    create_markdown_artifact(summary, key=f"{key}-summary", description="Summary")
    if outcome.table:
        create_table_artifact(outcome.table, key=f"{key}-metrics", description="Metrics")
    if outcome.chart:
        image = "data:image/svg+xml;base64," + base64.b64encode(outcome.chart()).decode()
        create_image_artifact(image, key=f"{key}-chart", description="Chart")
