"""A self-contained page: a title, a lead sentence, and sections of text, tables and charts."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from markupsafe import Markup

from nnm_core.report import vega
from nnm_core.report.charts import Chart
from nnm_core.report.finder import Finder
from nnm_core.report.rendering import render
from nnm_core.report.tables import TextTable as TextTable

NAME = "report.html"


@dataclass(frozen=True)
class Caveat:
    template: ClassVar = "caveat.html"

    text: str


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Figures:
    """A few large numbers."""

    template: ClassVar = "figures.html"

    figures: Sequence[Figure]


#: A string is a paragraph.
Block = str | Caveat | Figures | TextTable | Chart | Finder


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    screen_only: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    #: One without a title follows the lead directly; one without blocks is left out.
    sections: Sequence[Section]
    subtitle: str = ""
    #: Colours the lead: helped, hurt or unclear.
    verdict: str | None = None
    #: Paragraphs that follow the lead in its box.
    advice: Sequence[str] = ()

    def write(self, folder: Path) -> None:
        blocks = self._blocks()
        scripts = [Markup(vega.script()), render("page.js", config=vega.CONFIG)]
        if any(isinstance(block, Finder) for block in blocks):
            scripts.append(render("finder.js"))
        # The page's policy lets these scripts run, and no others.
        hashes = [base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts]
        html = render(
            "page.html",
            page=self,
            sections=[section for section in self.sections if section.blocks],
            table_widths=sorted({b.width for b in blocks if isinstance(b, TextTable | Finder)}),
            scripts=scripts,
            hashes=hashes,
        )
        (folder / NAME).write_text(html, "utf-8")

    def write_charts(self, folder: Path) -> None:
        """Save each chart as an SVG file that is named after its title."""
        taken: list[str] = []
        for chart in (b for b in self._blocks() if isinstance(b, Chart)):
            stem = "-".join(re.findall("[a-z0-9]+", chart.frame.title.lower()))[:80] or "chart"
            taken.append(stem)
            repeat = f"_{taken.count(stem)}" if taken.count(stem) > 1 else ""
            (folder / f"{stem}{repeat}.svg").write_text(chart.svg(), "utf-8")

    def _blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks]
