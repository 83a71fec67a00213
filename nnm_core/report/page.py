"""A self-contained page: a title, a lead sentence, and sections of text, tables and charts."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from markupsafe import Markup

from nnm_core.report import vega
from nnm_core.report.charts import Chart
from nnm_core.report.rendering import render

NAME = "report.html"
_NUMBER = re.compile(r"[-+−–]?[\d,.]*(e[-+]\d+)?%?( to [-+−][\d.]+%?)?")


@dataclass(frozen=True)
class Caveat:
    text: str


@dataclass(frozen=True)
class Figures:
    """A few large numbers, each under its label."""

    values: dict[str, str]


@dataclass(frozen=True)
class TextTable:
    columns: Sequence[str]
    #: Cells are text: format numbers with `rendering.figure`.
    rows: Sequence[Sequence[str]]
    title: str = ""
    #: Headers above the columns, each with the number of columns that it spans.
    groups: Sequence[tuple[str, int]] = ()
    #: Takes the page's full width. Otherwise two tables stand side by side.
    wide: bool = True
    #: How many leading columns hold names, which stay on the left even if they are digits.
    names: int = 1

    @classmethod
    def of_settings(cls, settings: Mapping[str, object]) -> Self:
        """Those that have a value."""
        rows = [
            [name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)]
            for name, value in settings.items()
            if value is not None
        ]
        return cls(["Setting", "Value"], rows, wide=False, names=2)

    @property
    def styles(self) -> list[str]:
        """The CSS classes of each column."""
        spans = [span for _, span in self.groups]
        starts = {sum(spans[:number]) for number in range(1, len(spans))}
        styles = ["start" if n in starts else "" for n in range(len(self.columns))]
        for n in range(self.names, len(self.columns)):
            if all(_NUMBER.fullmatch(row[n]) for row in self.rows):
                styles[n] += " number"
        return styles

    def html(self) -> Markup:
        return render("table.html", table=self)


#: A string is a paragraph.
Block = str | Caveat | Figures | TextTable | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    #: One without a title follows the lead directly; one without blocks is left out.
    sections: Sequence[Section]
    subtitle: str = ""
    #: Colours the lead: helped, hurt or unclear.
    verdict: str | None = None

    def write(self, folder: Path) -> None:
        sections = [section for section in self.sections if section.blocks]
        scripts = [Markup(vega.script()), render("page.js", config=vega.CONFIG)]
        # The page's policy lets these scripts run, and no others.
        hashes = [base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts]
        html = render("page.html", page=self, sections=sections, scripts=scripts, hashes=hashes)
        (folder / NAME).write_text(html, "utf-8")

    def write_charts(self, folder: Path) -> None:
        """Save each chart as an SVG file that is named after its title."""
        taken: list[str] = []
        for chart in (b for each in self.sections for b in each.blocks if isinstance(b, Chart)):
            stem = "-".join(re.findall("[a-z0-9]+", chart.frame.title.lower()))[:80] or "chart"
            taken.append(stem)
            repeat = f"_{taken.count(stem)}" if taken.count(stem) > 1 else ""
            (folder / f"{stem}{repeat}.svg").write_text(chart.svg(), "utf-8")
