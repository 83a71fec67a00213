"""Real change: ratings that agree with their item's other ratings of that time."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core import arrays, runtime
from nnm_core.kernel import kernel
from nnm_core.methods.bayes.assessment import Assessment, Noise
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Codes, Floats, Ints, Mask, Ratings
from nnm_core.spelling import as_text

# Residuals are in standard deviations, and clipped so that one wild rating proves nothing.
_MOST_RESIDUAL = 2.5
_WINDOWS = (4, 8, 16, 32, 64)
_AGREEMENT = 3.5
# This many complaints in a row are real, and so are as many unexpected ones in a short time.
_CLUSTER, _OUTLIER, _OUTLIERS_WINDOW = 8, 2.0, 64
# Page's cumulative sum, of the residuals less a drift. Chance passes it once in 100,000 ratings.
_DRIFT, _CHANGE_OF_COURSE = 0.75, 7.0
# Rows are sorted by one number: the seconds since the item's first rating, then the user's rank.
_RANK_BITS, _MOST_SECONDS = 30, 2**33 - 1


@dataclass(frozen=True, eq=False)
class Course:
    is_real: Mask
    #: The items whose ratings changed course, each with its clearest stretch, clearest first.
    stretches: pa.Table


class _Timeline(NamedTuple):
    users: Codes
    values: Floats
    times: Ints
    expected: Singles
    noise: Noise
    user_ranks: Ints
    #: Item i has the rows `by_item[starts[i]:starts[i + 1]]`.
    starts: Ints
    by_item: NDArray[np.uint32]
    #: The highest rating that counts as a complaint, and the ratings' standard deviation.
    complaint: float
    spread: float


def follow(ratings: Ratings, assessment: Assessment) -> Course | None:
    """None without times."""
    if ratings.times is None:
        return None
    user_hashes, item_hashes = ratings.id_hashes()
    starts = np.append(0, np.cumsum(arrays.count(ratings.items, ratings.n_items)))
    by_item = arrays.zeros(len(ratings), np.uint32)
    _group_rows(ratings.items, starts.copy(), by_item)
    table = _Timeline(
        ratings.users,
        ratings.values,
        ratings.times,
        assessment.expected,
        assessment.noise,
        np.argsort(np.argsort(user_hashes)),
        starts,
        by_item,
        complaint=float(ratings.scale.thresholds[0]),
        spread=float(assessment.posterior.spread),
    )
    is_real, found = arrays.zeros(len(ratings), np.bool_), np.zeros((ratings.n_items, 6))
    cuts = np.flatnonzero(np.diff(starts[:-1] // arrays.BLOCK_ROWS)) + 1
    blocks = np.split(np.arange(ratings.n_items), cuts)
    list(runtime.in_threads(lambda items: _follow(table, items, is_real, found), blocks))

    items = np.flatnonzero(found[:, 0])
    items = items[np.lexsort((item_hashes[items], -found[items, 0]))]
    _, start, end, size, mean, usual = found[items].T
    columns = {
        "item": as_text(pa.chunked_array([ratings.labels()[1].take(items)])),
        "start": pa.array(start.astype(np.int64), pa.timestamp("s", "UTC")),
        "end": pa.array(end.astype(np.int64), pa.timestamp("s", "UTC")),
        "ratings": size.astype(np.int64),
        "mean": mean,
        "usual": usual,
    }
    return Course(is_real, pa.table(columns))


@kernel
def _group_rows(keys: Codes, free: Ints, rows: NDArray[np.uint32]) -> None:
    for row in range(len(keys)):
        rows[free[keys[row]]] = row
        free[keys[row]] += 1


# These kernels loop, since assigning to a slice takes numba over a second to compile.
@kernel
def _follow(table: _Timeline, items: Ints, is_real: Mask, found: Floats) -> None:
    for item in items:
        rows = table.by_item[table.starts[item] : table.starts[item + 1]]
        if len(rows) <= 2:
            continue
        times, users = table.times[rows], table.users[rows]
        seconds = np.minimum(times - times.min(), _MOST_SECONDS)
        order = np.argsort((seconds << _RANK_BITS) + table.user_ranks[users])
        rows, times, users = rows[order], times[order], users[order]
        values, real = table.values[rows], np.zeros(len(rows), np.bool_)

        noise = table.noise.users[users] * table.noise.items[item]
        residuals = _clipped((values - table.expected[rows]) / noise)
        _mark_agreement(residuals, real)
        is_complaint = values <= table.complaint
        _mark_clusters(is_complaint, _CLUSTER, real)
        _mark_clusters(is_complaint & (residuals <= -_OUTLIER), _OUTLIERS_WINDOW, real)
        # Against the item's own mean, as the model may put a wave of ratings down to its authors.
        clarity, first, last = _mark_stretches(
            _clipped((values - values.mean()) / table.spread), real
        )
        if clarity:
            size, total = last - first, values[first:last].sum()
            usual = (values.sum() - total) / (len(values) - size)
            facts = clarity, float(times[first]), float(times[last - 1]), float(size)
            for column, fact in enumerate((*facts, total / size, usual)):
                found[item, column] = fact
        is_real[rows[real]] = True


@kernel
def _clipped(residuals: Floats) -> Floats:
    return np.minimum(np.maximum(residuals, -_MOST_RESIDUAL), _MOST_RESIDUAL)


@kernel
def _mark_agreement(residuals: Floats, real: Mask) -> None:
    """Where the ratings before, after or around one are clearly off on the same side as it."""
    size, sums = len(residuals), np.zeros(len(residuals) + 1)
    for at in range(size):
        sums[at + 1] = sums[at] + residuals[at]
    for at in range(size):
        own, agrees = residuals[at], False
        for window in _WINDOWS:
            for before in (window, window // 2, 0):
                first, last = max(at - before, 0), min(at + 1 + window - before, size)
                others = (sums[last] - sums[first] - own) * math.copysign(1, own)
                agrees |= others * abs(others) > _AGREEMENT**2 * max(last - first - 1, 1)
        real[at] |= agrees


@kernel
def _mark_clusters(is_alike: Mask, window: int, real: Mask) -> None:
    """Where enough of the ratings that are alike lie within `window` ratings."""
    alike = np.flatnonzero(is_alike)
    for first in range(len(alike) - _CLUSTER + 1):
        if alike[first + _CLUSTER - 1] - alike[first] < window:
            for at in range(first, first + _CLUSTER):
                real[alike[at]] = True


@kernel
def _mark_stretches(residuals: Floats, real: Mask) -> tuple[float, int, int]:
    """Mark what lies on a stretch's side. Return the clearest: its peak, first row and end."""
    clearest = 0.0, 0, 0
    for side in (-1.0, 1.0):
        first, last, total, peak = 0, 0, 0.0, 0.0
        for at in range(len(real)):
            total += side * residuals[at] - _DRIFT
            if total > peak:
                peak, last = total, at + 1
            if total <= 0 or at == len(real) - 1:
                if peak >= _CHANGE_OF_COURSE:
                    for row in range(first, last):
                        real[row] |= side * residuals[row] > 0
                    if peak > clearest[0]:
                        clearest = peak, first, last
                first, total, peak = at + 1, 0.0, 0.0
    return clearest
