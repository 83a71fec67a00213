"""The totals, averages and counts that a spreadsheet or a pivot puts at a matrix's edge."""

import numpy as np

from nnm_core.ratings import Floats, Ints

_MOST_MARGINS, _LEAST_CELLS = 3, 4
_MOST_DECIMALS = 6


def shape_without_margins(
    down: Ints, across: Ints, numbers: Floats, shape: tuple[int, int]
) -> tuple[int, int]:
    """How many rows and columns hold ratings. Each cell has its place in `down` and `across`."""
    return (
        _first_margin(down, across, numbers, shape[0]),
        _first_margin(across, down, numbers, shape[1]),
    )


def _first_margin(lines: Ints, crossing: Ints, numbers: Floats, count: int) -> int:
    """The first of the last rows that only sum up those above them, or else `count`.

    Each cell has its row in `lines` and its column in `crossing`. Swap them to find columns.
    """
    for first in range(max(count - _MOST_MARGINS, 2), count):
        body = (lines < first) & np.isfinite(numbers)
        sums, sizes = (
            np.bincount(crossing[body], terms, crossing.max(initial=0) + 1)
            for terms in (numbers[body], None)
        )
        summaries = np.array([sums, sizes, sums / np.maximum(sizes, 1), sums / first])
        margins = (np.flatnonzero(lines == line) for line in range(first, count))
        # A corner may be empty, or sum up other margins.
        least = max(_LEAST_CELLS, int(np.count_nonzero(sizes)) - _MOST_MARGINS)
        is_summary = all(
            _matching(numbers[at], summaries[:, crossing[at]]) >= least for at in margins
        )
        # A real user may agree with a summary by chance, but only in values that others give.
        if is_summary and not np.isin(numbers[lines >= first], numbers[body]).all():
            return first
    return count


def _matching(cells: Floats, summaries: Floats) -> int:
    """How many cells equal the kind of summary that fits best, as far as each has digits."""
    rounding = np.zeros(len(cells))
    for decimals in range(_MOST_DECIMALS, 0, -1):
        rounding[(cells.round(decimals) == cells) | (rounding == 0)] = 0.501 / 10**decimals
    return int((np.abs(summaries - cells) <= rounding).sum(axis=1).max())
