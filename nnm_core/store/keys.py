"""How a stored run's rows are found again in a new source. The keys are part of the format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.ratings import THREAD_ROWS, Codes, Ratings
from nnm_core.runtime import in_threads
from nnm_core.spelling import Hashes, mixed


def row_keys(ratings: Ratings) -> Hashes:
    """64 bits for each row from its ids' spelling, its time (0 without one) and its value."""
    users, items = ratings.id_hashes()
    keys = np.empty(len(ratings), np.uint64)

    def fill(start: int) -> None:
        rows = slice(start, start + THREAD_ROWS)
        key = mixed(mixed(users[ratings.users[rows]]) + items[ratings.items[rows]])
        if ratings.times is not None:
            key += ratings.times[rows].view(np.uint64)
        keys[rows] = mixed(key) + ratings.values[rows].view(np.uint64)

    list(in_threads(fill, range(0, len(keys), THREAD_ROWS)))
    return keys


def locate(old: Hashes, new: Hashes) -> Codes:
    """The position in `new` of each of the `old` keys, or -1."""
    # Rows that are where they were, as most are in a source that only grows, need no lookup.
    shared = min(len(old), len(new))
    differing = np.flatnonzero(old[:shared] != new[:shared])
    moved, free = (np.append(differing, np.arange(shared, len(keys))) for keys in (old, new))
    places = np.arange(len(old), dtype=np.int32)
    found = pc.index_in(old[moved], pa.array(new[free])).fill_null(-1).to_numpy()
    places[moved] = np.append(free, -1)[found]
    return places
