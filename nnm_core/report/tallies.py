"""What a run's page counts, in one pass over the ratings and a batch at a time."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import runtime
from nnm_core.database import statement
from nnm_core.pipeline.steps import Cleaned
from nnm_core.ratings import THREAD_ROWS, Floats, Ints
from nnm_core.report.rendering import figure
from nnm_core.scale import Scale

_MOST_LEVELS, _MOST_PERIODS, _RATINGS_PER_PERIOD = 11, 48, 100
# The years 1000 and 9000: any time beyond them is drawn at the edge.
_CALENDAR = (-30_610_224_000, 221_845_392_000)


@dataclass(frozen=True)
class Bins:
    start: float
    width: float
    count: int

    def of(self, values: Floats | Ints) -> Ints:
        places = values - float(self.start)
        places /= self.width
        return places.clip(0, self.count - 1, out=places).astype(np.int64)

    def tally(self, values: Floats | Ints) -> Ints:
        return np.bincount(self.of(values), minlength=self.count)

    @property
    def edges(self) -> list[float]:
        return [self.start + number * self.width for number in range(self.count + 1)]

    @classmethod
    def of_scale(cls, scale: Scale) -> Self:
        """A bin around each step, or around as many steps as keep the bins few."""
        if not scale.span:
            return cls(scale.minimum, 1, 1)
        if not scale.step:
            return cls(scale.minimum, scale.span / 10, 10)
        steps = math.ceil(scale.levels / _MOST_LEVELS)
        return cls(scale.minimum - scale.step / 2, steps * scale.step, -int(-scale.levels // steps))

    @classmethod
    def of_times(cls, times: pa.ChunkedArray) -> Self:
        """Equal periods, in whole days, hours or minutes."""
        first, last = np.clip([end.as_py() for end in pc.min_max(times).values()], *_CALENDAR)
        wanted = min(max(len(times) // _RATINGS_PER_PERIOD, 4), _MOST_PERIODS)
        width = int(last - first) // wanted + 1
        unit = next(unit for unit in (86400, 3600, 60, 1) if width >= unit)
        first, width = first // unit * unit, math.ceil(width / unit) * unit
        return cls(int(first), width, int(last - first) // width + 1)

    def labels(self, scale: Scale) -> list[str]:
        inset = (scale.step or 0) / 2 * bool(scale.span)
        ranges = [
            (edge + inset, min(edge + self.width - inset, scale.maximum))
            for edge in self.edges[:-1]
        ]
        ends = np.round(ranges, 10) if scale.step else scale.rounded(np.array(ranges))
        return [" to ".join(dict.fromkeys(figure(end, "zg") for end in pair)) for pair in ends]


class Tallies(NamedTuple):
    levels: Bins
    #: The source's ratings at each level.
    before: Ints
    #: Changes from each level (rows) to each level (columns). The last column counts removals.
    moves: Ints
    periods: Bins | None
    #: All ratings, and the changed ones, in each period.
    over_time: Ints
    #: The user and the item of each change.
    changed_ids: pa.Table

    @property
    def after(self) -> Ints:
        after: Ints = self.before - self.moves.sum(axis=1) + self.moves.sum(axis=0)[:-1]
        return after


def tally(cleaned: Cleaned) -> Tallies:
    core, changes = cleaned.table.core, cleaned.findings.changes
    levels = Bins.of_scale(cleaned.table.scale)
    periods = Bins.of_times(core["time"]) if cleaned.table.columns.time else None
    batches = core.to_batches(THREAD_ROWS)
    starts = [0, *accumulate(map(len, batches))]
    cuts = np.searchsorted(changes.rows, starts)

    def count(number: int) -> tuple[Ints, Ints, Ints, pa.RecordBatch]:
        batch, part = batches[number], slice(cuts[number], cuts[number + 1])
        rows, corrected = changes.rows[part] - starts[number], changes.corrected[part]
        level = levels.of(batch["rating"].to_numpy())
        target = np.where(np.isnan(corrected), levels.count, levels.of(np.nan_to_num(corrected)))
        shape = levels.count, levels.count + 1
        moves = np.bincount(level[rows] * shape[1] + target, minlength=math.prod(shape))
        over_time = np.zeros((2, 0), np.int64)
        if periods:
            times = batch["time"].to_numpy()
            over_time = np.array([periods.tally(times), periods.tally(times[rows])])
        before = np.bincount(level, minlength=levels.count)
        return before, moves.reshape(shape), over_time, batch.select(["user", "item"]).take(rows)

    *counts, ids = zip(*runtime.in_threads(count, range(len(batches))), strict=True)
    before, moves, over_time = (np.sum(parts, axis=0) for parts in counts)
    return Tallies(levels, before, moves, periods, over_time, pa.Table.from_batches(ids))


def noisiest(cleaned: Cleaned, tallies: Tallies, role: str, most: int) -> pa.Table:
    """The `id`, `ratings`, `changed` and `class` of the users or items that changed most."""
    db, profiles = cleaned.table.sql(), getattr(cleaned.profiles, f"{role}s")
    db.register("changed_ids", tallies.changed_ids.select([role]).rename_columns(["id"]))
    db.register("id_profiles", profiles.rename_columns({role: "id"}))
    found = db.sql(statement("report_noisiest"), params={"most": most}).to_arrow_table()
    db.unregister("changed_ids").unregister("id_profiles")
    return found


def most_suspicious(cleaned: Cleaned, most: int) -> list[dict[str, Any]]:
    """The highest scores above zero, each with its rating and any change to it."""
    scores, changes = cleaned.findings.scores, cleaned.findings.changes
    # The top of a sample bounds the top of all from below, which spares sorting millions.
    sample = np.sort(scores.score[:: len(scores.score) // 50_000 + 1])[-most:]
    bar = sample[0] if len(sample) == most else 0
    high = np.flatnonzero(scores.score >= max(bar, math.ulp(0)))
    found = []
    for at in high[pd.Series(scores.score[high]).nlargest(most).index]:
        row = scores.rows[at]
        rating = cleaned.table.core.slice(row, 1).to_pylist()[0]
        change = int(np.searchsorted(changes.rows, row))
        if change < len(changes) and changes.rows[change] == row:
            rating |= {"corrected": changes.corrected[change], "reason": changes.reasons[change]}
        found.append(rating | {"expected": scores.expected[at], "score": scores.score[at]})
    return found
