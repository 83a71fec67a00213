"""The ratings as the sampler holds them: one copy sorted by user and one by item.

Users and items are numbered by the hashes of their ids. The copies, and so every sum over them,
are then the same for any order of rows and any codes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core import arrays
from nnm_core.kernel import kernel
from nnm_core.ratings import Codes, Floats, Ints, Ratings
from nnm_core.spelling import Hashes

_BYTE_LEVELS = 256


class Numbering(NamedTuple):
    """The users, or the items, that have ratings, in the order of their `hashes`."""

    hashes: Hashes
    counts: Ints
    #: The place of each code. It is one past the end for a code with no rating, and for -1.
    places: Codes


class Copy(NamedTuple):
    """Owner o shares the ratings `starts[o]:starts[o + 1]` with those `partners`, in order."""

    starts: Ints
    partners: NDArray[np.uint32]
    #: Steps from the lowest rating: one byte each where the scale allows it.
    levels: NDArray[Any]
    #: For each rating the sitting in which it was given. Empty where there are no times.
    sittings: NDArray[np.uint32]

    def part(self, owners: slice) -> "Copy":
        starts = self.starts[owners.start : owners.stop + 1]
        rows = slice(starts[0], starts[-1])
        return Copy(starts - starts[0], self.partners[rows], self.levels[rows], self.sittings[rows])


def number(codes: Codes, hashes: Hashes) -> Numbering:
    counts = arrays.count(codes, len(hashes))
    present = np.flatnonzero(counts)
    order = present[np.argsort(hashes[present])]
    places = np.full(len(hashes) + 1, len(order), np.int32)
    places[order] = np.arange(len(order))
    return Numbering(hashes[order], counts[order], places)


def as_levels(ratings: Ratings) -> tuple[NDArray[Any], float, float]:
    """The ratings as `lowest + step * level`: the levels, `lowest` and `step`."""
    values, step = ratings.values, ratings.scale.step
    lowest, highest = float(values.min()), float(values.max())
    if step and (highest - lowest) / step < _BYTE_LEVELS - 0.5:
        levels = arrays.zeros(len(values), np.uint8)
        if _fill_whole_levels(values, lowest, step, levels):
            return levels, lowest, step
    span = highest - lowest or 1.0
    shares = arrays.by_blocks(len(values), np.float32, lambda rows: (values[rows] - lowest) / span)
    return shares, lowest, span


def mean_and_sd(levels: NDArray[Any]) -> tuple[float, float]:
    blocks = [levels[rows] for rows in arrays.blocks(len(levels))]
    mean = sum(block.sum(dtype=np.float64) for block in blocks) / len(levels)
    squares = sum(np.square(block - mean).sum() for block in blocks)
    return float(mean), float(np.sqrt(squares / len(levels)))


def sorted_copies(
    ratings: Ratings, users: Numbering, items: Numbering, levels: NDArray[Any]
) -> tuple[Copy, Copy]:
    """Three counting sorts: by item, then by user, and by item again to put its users in order."""
    by_user, by_item = (
        Copy(
            np.concatenate([[0], np.cumsum(side.counts)]),
            arrays.zeros(len(ratings), np.uint32),
            arrays.zeros(len(ratings), levels.dtype),
            np.empty(0, np.uint32),
        )
        for side in (users, items)
    )
    _group(ratings.items, items.places, ratings.users, users.places, levels, by_item)
    _transpose(by_item, by_user)
    _transpose(by_user, by_item)
    return by_user, by_item


@kernel
def _fill_whole_levels(values: Floats, lowest: float, step: float, out: NDArray[np.uint8]) -> bool:
    """False if a rating lies between two steps."""
    worst = 0.0
    for row in range(len(values)):
        level = (values[row] - lowest) / step
        out[row] = int(level + 0.5)
        worst = max(worst, abs(level - out[row]))
    return worst < 1e-6


@kernel
def _group(
    owners: Codes,
    owner_places: Codes,
    partners: Codes,
    partner_places: Codes,
    levels: NDArray[Any],
    out: Copy,
) -> None:
    free = out.starts.copy()
    for row in range(len(owners)):
        owner = owner_places[owners[row]]
        slot = free[owner]
        free[owner] = slot + 1
        out.partners[slot] = partner_places[partners[row]]
        out.levels[slot] = levels[row]


@kernel
def _transpose(copy: Copy, out: Copy) -> None:
    free = out.starts.copy()
    for owner in range(len(copy.starts) - 1):
        for row in range(copy.starts[owner], copy.starts[owner + 1]):
            partner = copy.partners[row]
            slot = free[partner]
            free[partner] = slot + 1
            out.partners[slot] = owner
            out.levels[slot] = copy.levels[row]
