"""Each user's and each item's class, and the ratings that clash with a class that both share.

Ratings are counted and compared by shards, on threads or on a cluster's workers.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nnm_core import arrays, database
from nnm_core.methods.classes import NAMES, Rule
from nnm_core.ratings import Codes, Floats, Ints, Ratings, in_database
from nnm_core.workers import Shards, Workers

Classes = NDArray[np.int8]
_NO_CLASS = -1
_SHARD_ROWS = 1 << 22
# As in sql/adaptive_profiles.sql.
_ADAPTIVE_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class Profiles:
    """The id, `ratings`, the shares `low`, `medium` and `high`, and `class` as a number or null.

    With adaptive cuts also `deviation`, `medium_from` and `high_from`. In the order of the ids.
    """

    users: pa.Table
    items: pa.Table
    #: The row of each user code and of each item code.
    user_rows: Codes
    item_rows: Codes


class Candidates(NamedTuple):
    rows: Ints
    values: Floats
    rating_class: Classes
    shared_class: Classes
    #: Rows of `Profiles.users` and of `Profiles.items`.
    user_profile: Codes
    item_profile: Codes


class _Rows(NamedTuple):
    users: Codes
    items: Codes
    values: Floats

    def part(self, rows: slice | Ints) -> "_Rows":
        return _Rows(self.users[rows], self.items[rows], self.values[rows])


class _Standards(NamedTuple):
    """What a rating is compared with, by user and item code."""

    rule: Rule
    user_classes: Classes
    item_classes: Classes
    #: The cuts of each user, or each item, where the rule adapts to them.
    own_cuts: list[Floats]

    def class_of(self, rows: _Rows) -> Classes:
        if not self.rule.adapts_to:
            return _classify(rows.values, self.rule.medium_from, self.rule.high_from)
        codes = rows.users if self.rule.adapts_to == "user" else rows.items
        medium_from, high_from = (cuts[codes] for cuts in self.own_cuts)
        return _classify(rows.values.round(_ADAPTIVE_DECIMALS), medium_from, high_from)


def profile(ratings: Ratings, rule: Rule, workers: Workers) -> Profiles:
    sizes = ratings.n_users, ratings.n_items
    with _sharded(ratings, workers) as shards:
        counts = sum(shards.map(_count, rule, *sizes), np.zeros((sum(sizes), 3), np.int64))
    totals = counts[:, 0] + counts[:, 1] + counts[:, 2]
    user_codes, item_codes = map(np.flatnonzero, np.split(totals > 0, sizes[:1]))
    if rule.adapts_to:
        columns = {"user": ratings.users, "item": ratings.items, "rating": ratings.values}
        found = in_database(pa.table(columns)).execute(database.statement("adaptive_profiles"))
    else:
        present = counts[totals > 0].T.copy()
        table = pa.table([totals[totals > 0], *present], ["ratings", *NAMES])
        parameters = {"against_both": rule.against_both, "margin": rule.margin}
        db = database.session().register("counts", table)
        found = db.execute(database.statement("profiles"), parameters)
    both = pa.table(found.fetchnumpy())
    user_ids, item_ids = ratings.labels()
    users, user_rows = _by_id(both[: len(user_codes)], "user", user_ids, user_codes)
    items, item_rows = _by_id(both[len(user_codes) :], "item", item_ids, item_codes)
    return Profiles(users, items, user_rows, item_rows)


def candidates(ratings: Ratings, rule: Rule, profiles: Profiles, workers: Workers) -> Candidates:
    sides = {
        "user": (profiles.users, profiles.user_rows),
        "item": (profiles.items, profiles.item_rows),
    }
    user_classes, item_classes = (
        table["class"].fill_null(_NO_CLASS).to_numpy()[rows] for table, rows in sides.values()
    )
    own_cuts = []
    if rule.adapts_to:
        table, places = sides[rule.adapts_to]
        own_cuts = [table[name].to_numpy()[places] for name in ("medium_from", "high_from")]
    standards = _Standards(rule, user_classes, item_classes, own_cuts)
    with _sharded(ratings, workers) as shards:
        bits = list(shards.map(_clashes, standards))

    def in_block(block: slice) -> NDArray[Any]:
        shard, start = divmod(block.start, _SHARD_ROWS)
        return np.unpackbits(bits[shard][start // 8 :], count=block.stop - block.start)

    rows = arrays.where(len(ratings), in_block)
    found = _Rows._make(arrays.take(each, rows) for each in _columns(ratings))
    return Candidates(
        rows,
        found.values,
        arrays.by_blocks(len(rows), np.int8, lambda block: standards.class_of(found.part(block))),
        arrays.take(user_classes, found.users),
        arrays.take(profiles.user_rows, found.users),
        arrays.take(profiles.item_rows, found.items),
    )


def _columns(ratings: Ratings) -> _Rows:
    return _Rows(ratings.users, ratings.items, ratings.values)


def _sharded(ratings: Ratings, workers: Workers) -> AbstractContextManager[Shards[_Rows]]:
    spans = [slice(start, start + _SHARD_ROWS) for start in range(0, len(ratings), _SHARD_ROWS)]
    return workers.shards(_columns(ratings), _Rows.part, spans)


def _classify(values: Floats, medium_from: float | Floats, high_from: float | Floats) -> Classes:
    return np.add(values >= medium_from, values >= high_from, dtype=np.int8)


def _count(shard: _Rows, rule: Rule, n_users: int, n_items: int) -> NDArray[np.int32]:
    """For each user code and then each item code, how many ratings are in each class."""
    counts = np.zeros(3 * (n_users + n_items), np.int32)
    for users, items, values in map(shard.part, arrays.blocks(len(shard.values))):
        classes = _classify(values, rule.medium_from, rule.high_from)
        np.add.at(counts, 3 * users + classes, np.int32(1))
        np.add.at(counts[3 * n_users :], 3 * items + classes, np.int32(1))
    return counts.reshape(-1, 3)


def _clashes(shard: _Rows, standards: _Standards) -> NDArray[np.uint8]:
    """A bit for each rating: whether its user and item share a class that it is not in."""
    bits = []
    for rows in map(shard.part, arrays.blocks(len(shard.values))):
        shared = standards.user_classes.take(rows.users)
        agree = (shared == standards.item_classes.take(rows.items)) & (shared != _NO_CLASS)
        bits.append(np.packbits(agree & (standards.class_of(rows) != shared)))
    return np.concatenate(bits)


def _by_id(table: pa.Table, side: str, ids: pa.Array, codes: Ints) -> tuple[pa.Table, Codes]:
    """`table`, which is in the order of `codes`, with their ids and in that order."""
    rows, ids = np.zeros(len(ids), np.int32), ids.take(codes)
    order = pc.array_sort_indices(getattr(ids, "storage", ids))
    rows[codes[order]] = np.arange(len(codes))
    return table.add_column(0, side, ids).take(order), rows
