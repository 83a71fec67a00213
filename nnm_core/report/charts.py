"""General charts, as Vega-Lite specifications. A value of NaN is left out."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import ClassVar, NamedTuple

from nnm_core.report import vega
from nnm_core.report.rendering import figure, short
from nnm_core.report.vega import Spec

Series = Mapping[str, Sequence[float]]
# After Okabe and Ito: distinct under colour blindness, on a light page and on a dark one.
PALETTE = ("#2a7fc1", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8877dd", "#999933")
GREY = "#97a1ad"
HEIGHT = 200
#: Every datum has a `tip`, for the pointer and for screen readers.
TIPS = {"tooltip": {"field": "tip"}, "description": {"field": "tip"}}
# Cut short where it would not fit a phone.
_HEADING = {
    "type": "text",
    "align": "left",
    "x": 4,
    "fontWeight": 600,
    "limit": {"expr": "max(width, 300)"},
}
_LETTER_WIDTH, _IMAGE_WIDTH, _IMAGE_LINE = 7, 520, 90
# Rows of dots move closer together, so that their chart fits a sheet of A4.
_ROW_HEIGHT, _LEAST_ROW_HEIGHT, _SHEET_HEIGHT = 18, 12.5, 800


@dataclass(frozen=True)
class Frame:
    """The words around a chart. The title also names its file."""

    title: str
    x_label: str = ""
    y_label: str = ""
    caveat: str | None = None
    #: Follows each number on the value axis, such as "%".
    unit: str = ""
    #: Takes the page's full width. Otherwise two charts stand side by side.
    wide: bool = False
    colours: tuple[str, ...] = PALETTE

    def legend(self, series: Iterable[str]) -> dict[str, str]:
        return dict(zip(map(label, series), cycle(self.colours)))

    def tip(self, series: str, place: str, value: float) -> str:
        number = figure(value, ",.0f" if abs(value) >= 1000 else ".4g")
        return f"{label(series)}, {label(place)}: {number}{self.unit}"

    def value_axis(self, title: str) -> Spec:
        labels = f"(abs(datum.value) < 1e3 ? datum.label : format(datum.value, '~s'))+'{self.unit}'"
        return {"title": title or None, "tickCount": 5, "labelExpr": labels}


@dataclass(frozen=True)
class Chart:
    template: ClassVar = "chart.html"

    frame: Frame
    #: Without the title, legend and caveat: a page sets those as text, which can wrap.
    spec: Spec
    legend: dict[str, str] = field(default_factory=dict)

    def svg(self) -> str:
        """An image that is complete in itself."""
        caveat = textwrap.wrap(self.frame.caveat or "", _IMAGE_LINE)
        title = {"text": label(self.frame.title), "subtitle": caveat}
        config = {"legend": {"disable": len(self.legend) < 2}}
        return vega.to_svg(self.spec | {"title": title, "width": _IMAGE_WIDTH, "config": config})


class Dot(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    note: str = ""
    #: Further values, such as those of single folds, drawn as small rings.
    others: Sequence[float] = ()


def label(text: str) -> str:
    return short(text, 80)


def number(name: str, axis: Spec | None = None, **scale: object) -> Spec:
    """The encoding of a field that holds numbers."""
    return {"field": name, "type": "quantitative", "axis": axis, "scale": scale}


def category(name: str, domain: Sequence[str], title: str = "") -> Spec:
    """The encoding of a field that holds labels, which slant where they would collide."""
    needed = _LETTER_WIDTH * len(domain) * max(map(len, domain), default=0)
    axis = {
        "title": title or None,
        "labelAngle": {"expr": f"width < {needed} ? -45 : 0"},
        "labelAlign": {"expr": f"width < {needed} ? 'right' : 'center'"},
        "labelBaseline": "top",
    }
    return {"field": name, "type": "nominal", "scale": {"domain": list(domain)}, "axis": axis}


def coloured(legend: dict[str, str]) -> Spec:
    scale = {"domain": list(legend), "range": list(legend.values())}
    return {"color": {"field": "series", "type": "nominal", "scale": scale}}


def layer(mark: Spec, values: Sequence[Spec], **encoding: object) -> Spec:
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def layered(layers: Sequence[Spec], height: float) -> Spec:
    return {"layer": [each for each in layers if each["data"]["values"]], "height": height}


def bars(frame: Frame, categories: Sequence[str], series: Series, log: bool = False) -> Chart:
    """A group of bars for each category. A logarithmic axis has no zero, so it gets dots."""
    legend, labels = frame.legend(series), [label(name) for name in categories]
    spec = layer(
        {"type": "circle", "size": 70, "opacity": 1} if log else {"type": "bar"},
        [point for point in _points(frame, labels, series) if point["y"] > 0 or not log],
        x=category("x", labels, frame.x_label),
        xOffset={"field": "series", "scale": {"domain": list(legend)}},
        y=number(
            "y",
            frame.value_axis(frame.y_label) | {"grid": not log},
            type="log" if log else "linear",
        ),
        **coloured(legend) | TIPS,
    )
    return Chart(frame, spec | {"height": HEIGHT}, legend)


def lines(frame: Frame, x: Sequence[float], series: Series) -> Chart:
    legend = frame.legend(series)
    spec = layer(
        {"type": "line", "point": True},
        _points(frame, x, series),
        x=number("x", {"title": frame.x_label, "tickCount": 6, "tickMinStep": 1}, zero=False),
        y=number("y", frame.value_axis(frame.y_label), zero=frame.unit == "%"),
        **coloured(legend) | TIPS,
    )
    return Chart(frame, spec | {"height": HEIGHT}, legend)


def dots(frame: Frame, categories: Sequence[str], series: Mapping[str, Sequence[Dot]]) -> Chart:
    """Under a heading for each category, a dot with its interval for each series."""
    legend, rows_each = frame.legend(series), len(series) + 1.4
    points: list[Spec] = []
    rings: list[Spec] = []
    headings, notes = [], []
    for at, name in enumerate(map(label, categories)):
        headings.append({"row": at * rows_each, "text": name})
        for offset, (which, of_series) in enumerate(series.items(), 1):
            dot, row = of_series[at], {"row": at * rows_each + offset, "series": label(which)}
            rings += [row | {"x": x, "tip": frame.tip(which, name, x)} for x in dot.others]
            tip = frame.tip(which, name, dot.value)
            if math.isfinite(dot.low + dot.high):
                tip += f" ({figure(dot.low, '.3g')} to {figure(dot.high, '.3g')}{frame.unit})"
                row |= {"low": dot.low, "high": dot.high}
            points.append(row | {"x": dot.value, "tip": tip})
            if len(series) == 1:
                headings[-1]["text"] = f"{name}: {dot.note}"
            else:
                notes.append(row | {"text": dot.note})

    rows = rows_each * len(categories)
    y = number("row", domain=[rows - 0.6, -0.5], nice=False, zero=False)
    x = number("x", frame.value_axis(frame.x_label), zero=True)
    marked, text = coloured(legend) | TIPS | {"y": y}, {"y": y, "text": {"field": "text"}}
    points, rings = ([p for p in each if math.isfinite(p["x"])] for each in (points, rings))
    interval = {"x": x | {"field": "low"}, "x2": {"field": "high"}}
    layers = [
        layer({"type": "rule", "color": GREY, "aria": False}, [{"x": 0}], x=x),
        layer({"type": "rule", "size": 3}, [p for p in points if "low" in p], **interval | marked),
        layer({"type": "point", "size": 40, "strokeWidth": 1.2}, rings, x=x, **marked),
        layer({"type": "circle", "size": 110, "opacity": 1}, points, x=x, **marked),
        layer(_HEADING, headings, **text),
        layer({"type": "text", "align": "left", "x": "width", "dx": 12}, notes, **text),
    ]
    height = max(min(rows * _ROW_HEIGHT, _SHEET_HEIGHT), rows * _LEAST_ROW_HEIGHT)
    return Chart(frame, layered(layers, height), legend)


def _points(frame: Frame, places: Sequence[object], series: Series) -> list[Spec]:
    return [
        {"series": label(name), "x": x, "y": y, "tip": frame.tip(name, str(x), y)}
        for name, values in series.items()
        for x, y in zip(places, values, strict=True)
        if math.isfinite(y)
    ]
