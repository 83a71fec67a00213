"""How a stored run's rows are found again in a new source. The keys are part of the format."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import arrays
from nnm_core.ratings import Codes, Ints, Mask, Ratings
from nnm_core.spelling import Hashes, mixed

# A hash table of this many keys takes about 60 MB.
_KEYS_AT_ONCE = 1_000_000


def row_keys(ratings: Ratings) -> Hashes:
    """64 bits for each row from its ids' spelling, its time (0 without one) and its value."""
    users, items = ratings.id_hashes()
    users = mixed(users)

    def keys(rows: slice) -> Hashes:
        key = mixed(users.take(ratings.users[rows]) + items.take(ratings.items[rows]))
        if ratings.times is not None:
            key += ratings.times[rows].view(np.uint64)
        return mixed(key) + ratings.values[rows].view(np.uint64)

    return arrays.by_blocks(len(ratings), np.uint64, keys)


def locate(old: Hashes, new: Hashes) -> Codes:
    """The position in `new` of each of the `old` keys, or -1."""
    places = arrays.by_blocks(len(old), np.int32, lambda rows: np.arange(rows.start, rows.stop))
    # Rows that are where they were, as most are in a source that only grows, need no lookup.
    moved, free = _differing(old, new), _differing(new, old)
    parts = len(free) // _KEYS_AT_ONCE + 1
    for wanted, among in zip(_split(moved, old, parts), _split(free, new, parts), strict=True):
        found = pc.index_in(old[wanted], pa.array(new[among])).fill_null(-1).to_numpy()
        places[wanted] = np.append(among, -1)[found]
    return places


def _differing(keys: Hashes, others: Hashes) -> Ints:
    def differs(rows: slice) -> Mask:
        flags, theirs = np.ones(rows.stop - rows.start, bool), others[rows]
        flags[: len(theirs)] = keys[rows][: len(theirs)] != theirs
        return flags

    return arrays.where(len(keys), differs)


def _split(rows: Ints, keys: Hashes, parts: int) -> Iterator[Ints]:
    """`rows` in parts, such that equal keys fall into the same one."""
    part_of = arrays.by_blocks(len(rows), np.uint16, lambda at: keys[rows[at]] % np.uint64(parts))
    for part in range(parts):
        yield np.concatenate(
            [rows[:0], *(rows[at][part_of[at] == part] for at in arrays.blocks(len(rows)))]
        )
