"""The charts that only a run's page has."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from nnm_core.explain.lookup import Row
from nnm_core.explain.rules import examined_sequences, method_settings
from nnm_core.methods.classes import NAMES
from nnm_core.report.charts import (
    GREY,
    HEIGHT,
    PALETTE,
    TIPS,
    Chart,
    Frame,
    category,
    coloured,
    layer,
    layered,
    number,
)
from nnm_core.report.rendering import date, plural
from nnm_core.report.tallies import Tallies
from nnm_core.report.vega import Spec
from nnm_core.store.manifest import Manifest

_BLUE, _ORANGE, _GREEN = PALETTE[:3]
#: A side of the triangle has this many steps, which halves, thirds and quarters all fall on.
TRIANGLE_STEPS = 24
_FULL_NUMBER_WIDTH = 64


def moves(labels: Sequence[str], counts: list[Row]) -> Chart:
    """A grid of how many ratings went from each level to each other one, or were removed."""
    cells = []
    for row in counts:
        old = labels[row["original"]]
        new = "removed" if row["corrected"] is None else labels[row["corrected"]]
        tip = f"From {old} to {new}: {row['ratings']:,}"
        cells.append({"old": old, "new": new, "ratings": row["ratings"], "tip": tip})
    targets = list(labels) if any(cell["new"] != "removed" for cell in cells) else []
    if any(cell["new"] == "removed" for cell in cells):
        targets.append("removed")
    place = {
        "x": category("new", targets, "Corrected rating"),
        "y": category("old", labels[::-1]) | {"axis": {"title": "Original rating"}},
    }
    # Stopping short of full depth keeps the text legible on every cell.
    depth = _by_count("ratings", type="sqrt", range=[0.1, 0.65])
    is_narrow = f"width < {_FULL_NUMBER_WIDTH * len(targets)}"
    text = f"format(datum.ratings, datum.ratings >= 1000 && {is_narrow} ? '.2~s' : ',')"
    layers = [
        layer({"type": "rect", "color": _BLUE}, cells, opacity=depth, **place | TIPS),
        layer({"type": "text", "text": {"expr": text}}, cells, **place | TIPS),
    ]
    return Chart(Frame("Which values became which"), layered(layers, HEIGHT + 20))


def triangle(role: str, lattice: list[Row]) -> Chart:
    """Profiles gathered on a lattice. A dot's area follows their number, its colour their class."""
    names = {
        name: f"{name} ({sum(row['profiles'] for row in lattice if row['class'] == name):,})"
        for name in (*NAMES, "none")
    }
    points = [
        {
            "x": row["high"] + row["medium"] / 2,
            "y": row["medium"],
            "size": row["profiles"],
            "series": names[row["class"]],
            "tip": f"{row['profiles']:,} near {1 - row['high'] - row['medium']:z.0%} low, "
            f"{row['medium']:.0%} medium, {row['high']:.0%} high; class {row['class']}",
        }
        for row in lattice
    ]
    corners = [
        {"x": x, "y": y, "text": f"all {name}"}
        for name, x, y in zip(NAMES, (0, 0.5, 1), (0, 1, 0), strict=True)
    ]
    frame = Frame(f"{role.capitalize()}s by class", colours=(_ORANGE, _GREEN, _BLUE, GREY))
    legend, place = frame.legend(names.values()), {"x": number("x"), "y": number("y")}
    outline = {"type": "line", "interpolate": "linear-closed", "color": GREY, "size": 1}
    size = _by_count("size", range=[6, 260])
    beside = {"type": "text", "dy": {"expr": "datum.y ? -16 : 20"}}
    layers = [
        layer(outline | {"aria": False}, corners, **place),
        layer({"type": "circle"}, points, size=size, **place | coloured(legend) | TIPS),
        layer(beside, corners, text={"field": "text"}, **place),
    ]
    return Chart(frame, layered(layers, HEIGHT + 70), legend)


def _by_count(name: str, **scale: object) -> Spec:
    return {"field": name, "type": "quantitative", "scale": scale, "legend": None}


def over_time(manifest: Manifest, tallies: Tallies) -> Chart:
    """The share changed in each period that has ratings. Those that no step has seen are shaded."""
    assert tallies.periods
    periods, position = tallies.periods, manifest.position
    length = str(timedelta(seconds=periods.width)).removesuffix(", 0:00:00")
    title, x_label = "Share changed over time", f"Rated at (UTC), in periods of {length}"
    if position:
        period, examined = method_settings(manifest).period_seconds, examined_sequences(manifest)
        title, per_bar = "Share changed in each sequence", int(periods.width // period)
        x_label = f"Rated at (UTC), {plural(per_bar, 'sequence')} a bar"

    shares, unseen = [], []
    counts = zip(pairwise(periods.edges), tallies.by_period, tallies.changed_by_period, strict=True)
    for (start, end), ratings, changed in counts:
        if not ratings:
            continue
        bar: Spec = {"start": 1000 * start, "end": 1000 * end}
        when = date(start)
        if position:
            first = int((start - position.origin) // period)
            last = first + per_bar - 1
            when = (
                f"Sequence {first}, {when}"
                if first == last
                else f"Sequences {first}–{last}, {when}"
            )
            if not changed and max(first, examined.start) > min(last, examined.stop - 1):
                tip = f"{when}: {ratings:,} not examined"
                unseen.append(bar | {"series": "not examined", "tip": tip})
                continue
        tip = f"{when}: {changed:,} of {ratings:,} changed ({changed / ratings:.1%})"
        shares.append(bar | {"series": "changed", "share": 100 * changed / ratings, "tip": tip})

    frame = Frame(title, unit="%", wide=True, colours=(_BLUE, GREY))
    legend = frame.legend(["changed", "not examined"] if unseen else ["changed"])
    axis = {"title": x_label, "tickCount": 6, "grid": False, "ticks": True}
    x = {"field": "start", "type": "temporal", "scale": {"type": "utc"}, "axis": axis}
    shared = {"x": x, "x2": {"field": "end"}} | coloured(legend) | TIPS
    y = number("share", frame.value_axis("Ratings changed"))
    layers = [
        layer({"type": "rect", "opacity": 0.3}, unseen, **shared),
        layer({"type": "rect"}, shares, y=y, y2={"datum": 0}, **shared),
        # A period with ratings and no change still shows, unlike one without ratings.
        layer({"type": "rule", "size": 2}, shares, y=y, **shared),
    ]
    return Chart(frame, layered(layers, HEIGHT), legend)
