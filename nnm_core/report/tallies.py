"""tallies.json: a run's ratings by level and by period, counted while they are in memory."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from nnm_core import runtime
from nnm_core.explain.rules import method_settings
from nnm_core.findings import Position
from nnm_core.ratings import THREAD_ROWS, Floats, Ints
from nnm_core.report.rendering import figure
from nnm_core.scale import Scale
from nnm_core.store.manifest import Manifest

NAME = "tallies.json"
_MOST_LEVELS, _CONTINUOUS_LEVELS = 11, 10
_FEWEST_PERIODS, _MOST_PERIODS, _RATINGS_PER_PERIOD = 4, 48, 100
_MOST_SEQUENCES = 400
# The years 1000 and 9000.
_CALENDAR = (-30_610_224_000, 221_845_392_000)
# This share of a sample of times, at either end, may be strays.
_SAMPLE, _STRAY_SHARE = 50_000, 0.02


@dataclass(frozen=True)
class Bins:
    start: float
    width: float
    count: int

    def tally(self, values: Floats | Ints) -> Ints:
        """The count in each bin, with those before the first and after the last at the ends."""
        places = values - float(self.start - self.width)
        places /= self.width
        places = places.clip(0, self.count + 1, out=places)
        return np.bincount(places.astype(np.int64), minlength=self.count + 2)

    @property
    def edges(self) -> list[float]:
        return [self.start + number * self.width for number in range(self.count + 1)]

    @classmethod
    def of_scale(cls, scale: Scale) -> Self:
        """A bin around each step, or around as many steps as keep the bins few."""
        if not scale.span:
            return cls(scale.minimum, 1, 1)
        if not scale.step:
            return cls(scale.minimum, scale.span / _CONTINUOUS_LEVELS, _CONTINUOUS_LEVELS)
        steps = math.ceil(scale.levels / _MOST_LEVELS)
        start = scale.minimum - scale.step / 2
        return cls(start, steps * scale.step, math.ceil(scale.levels / steps))

    @classmethod
    def of_times(cls, first: int, last: int, ratings: int) -> Self:
        """Equal periods, in whole days, hours or minutes."""
        wanted = min(max(ratings // _RATINGS_PER_PERIOD, _FEWEST_PERIODS), _MOST_PERIODS)
        width = (last - first) // wanted + 1
        unit = next(unit for unit in (86400, 3600, 60, 1) if width >= unit)
        first, width = first // unit * unit, math.ceil(width / unit) * unit
        return cls(first, width, (last - first) // width + 1)

    @classmethod
    def of_sequences(cls, first: int, last: int, position: Position, period: int) -> Self:
        """A bin for each sequence or for a few, with an edge where the last step ended."""
        width = period * math.ceil((last - first + 1) / period / _MOST_SEQUENCES)
        edge = position.origin + ((position.last_step or 0) + 1) * period
        first -= (first - edge) % width
        return cls(first, width, (last - first) // width + 1)

    def labels(self, scale: Scale) -> list[str]:
        inset = scale.step / 2 if scale.step and scale.span else 0
        starts = np.array(self.edges[:-1])
        ranges = np.array(
            [starts + inset, np.minimum(starts + self.width - inset, scale.maximum)]
        ).T
        ends = np.round(ranges, 10) if scale.step else scale.rounded(ranges)
        return [
            " to ".join(dict.fromkeys(figure(end, "zg") for end in pair)) for pair in ends.tolist()
        ]


class Tallies(BaseModel):
    #: The source's ratings in each of `Bins.of_scale`.
    by_level: list[int]
    rating_sum: float
    #: Stray times lie outside these.
    periods: Bins | None = None
    by_period: list[int] = []
    changed_by_period: list[int] = []


def write(folder: Path, manifest: Manifest, core: pa.Table, changed_rows: Ints) -> None:
    """`core` has the columns `rating` and, if the source has times, `time` in seconds."""

    ratings, changed_rows = core["rating"], changed_rows.astype(np.int64, copy=False)
    below, *by_level, above = _count(Bins.of_scale(manifest.scale), ratings)
    by_level[0] += below
    by_level[-1] += above
    tallies = Tallies(by_level=by_level, rating_sum=pc.sum(ratings).as_py())
    if manifest.columns.time and (span := _span(times := core["time"])):
        if manifest.position:
            period = method_settings(manifest).period_seconds
            tallies.periods = Bins.of_sequences(*span, manifest.position, period)
        else:
            tallies.periods = Bins.of_times(*span, len(times))
        tallies.by_period = _count(tallies.periods, times)[1:-1]
        tallies.changed_by_period = _count(tallies.periods, times, changed_rows)[1:-1]
    (folder / NAME).write_text(tallies.model_dump_json(), "utf-8")


def read(folder: Path) -> Tallies:
    return Tallies.model_validate_json((folder / NAME).read_bytes())


def _count(bins: Bins, column: pa.ChunkedArray, rows: Ints | None = None) -> list[int]:
    def of_block(start: int) -> Ints:
        block = column.slice(start, THREAD_ROWS).to_numpy()
        if rows is not None:
            first, last = np.searchsorted(rows, [start, start + len(block)])
            block = block[rows[first:last] - start]
        return bins.tally(block)

    blocks = runtime.in_threads(of_block, range(0, len(column), THREAD_ROWS))
    return list(map(int, np.sum(list(blocks), axis=0)))


def _span(times: pa.ChunkedArray) -> tuple[int, int] | None:
    """The first and the last time, apart from 0 and from a few that lie far from all the others."""
    stride = len(times) // _SAMPLE + 1
    ends = [end.as_py() for end in pc.min_max(times).values()]
    sample = np.concatenate([ends, *(part.to_numpy()[::stride] for part in times.chunks)])
    sample = np.sort(sample[(sample > _CALENDAR[0]) & (sample < _CALENDAR[1])])
    if not len(real := sample[sample != 0]):
        return None
    # The ends may be in the sample twice.
    strays = min(math.ceil(len(real) * _STRAY_SHARE) + 1, len(real) // 4)
    low, high = real[strays], real[-1 - strays]
    near = sample[(sample >= low - (high - low)) & (sample <= high + (high - low))]
    return int(near[0]), int(near[-1])
