"""An order and a sample of ratings that follow from the ids, and not from the order of the rows."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from nnm_core import arrays
from nnm_core.ratings import Codes, Ints, Ratings
from nnm_core.spelling import Hashes, mixed

# Neighbour models take time in proportion to the pairs of ratings that share an item.
_CO_RATED_PER_RATING = 1500


@dataclass(frozen=True, eq=False)
class Sample:
    """Ratings whose rows and codes are in the order of their ids' hashes."""

    ratings: Ratings
    #: For each of its rows, user codes and item codes: that of the whole table.
    rows: Ints
    users: Codes
    items: Codes


def salted(hashes: Hashes, seed: int, purpose: str) -> Hashes:
    """Other hashes for each seed and purpose, so that one draw never lines up with another."""
    return mixed(hashes ^ np.uint64(seed << 32 | zlib.crc32(purpose.encode())))


def pair_hashes(hashes: tuple[Hashes, Hashes], users: Codes, items: Codes) -> Hashes:
    """`hashes` has one for each user code and one for each item code."""
    return mixed(mixed(hashes[0][users]) + hashes[1][items])


def sample_users(ratings: Ratings, most: int, seed: int) -> Sample:
    """All ratings of as many users as come to `most` ratings, and of one user at least.

    As the table grows, the sample loses users, and never swaps one that it had for another.
    """
    user_hashes, item_hashes = ratings.id_hashes()
    hashes = salted(user_hashes, seed, "sample"), item_hashes
    co_rated = np.square(arrays.count(ratings.items, ratings.n_items), dtype=np.float64).sum()
    most = min(most, int(len(ratings) * (_CO_RATED_PER_RATING * most / co_rated) ** 0.5))

    sizes = arrays.count(ratings.users, ratings.n_users)
    users = _by_hash(sizes, hashes[0])
    users = users[: max(1, np.searchsorted(np.cumsum(sizes[users]), most, side="right"))]
    user_codes = _positions(users, ratings.n_users)
    rows = arrays.where(len(ratings), lambda block: user_codes[ratings.users[block]] >= 0)
    of_pairs = pair_hashes(hashes, ratings.users[rows], ratings.items[rows])
    rows = rows[np.lexsort((of_pairs, user_codes[ratings.users[rows]]))]

    taken = ratings.take(rows)
    items = _by_hash(arrays.count(taken.items, ratings.n_items), item_hashes)
    user_ids, item_ids = ratings.labels()
    renumbered = replace(
        taken,
        users=user_codes[taken.users],
        items=_positions(items, ratings.n_items)[taken.items],
        n_users=len(users),
        n_items=len(items),
        ids=(user_ids.take(users), item_ids.take(items)),
    )
    return Sample(renumbered, rows, users, items)


def _by_hash(sizes: Ints, hashes: Hashes) -> Codes:
    """The codes that have ratings."""
    present = np.flatnonzero(sizes).astype(np.int32)
    return present[np.argsort(hashes[present])]


def _positions(codes: Codes, size: int) -> Codes:
    positions = np.full(size, -1, np.int32)
    positions[codes] = np.arange(len(codes))
    return positions
