"""Ratings as arrays: what methods, predictors and metrics work on."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from nnm_core import arrays, database
from nnm_core.scale import Scale
from nnm_core.spelling import Hashes, hashed

Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
#: Rows in a batch that one thread takes at a time.
THREAD_ROWS = 65536


@dataclass(frozen=True, eq=False)
class Pairs:
    """Who rated what, and when in seconds since 1970: all that a predictor sees of a test set."""

    users: Codes
    items: Codes
    times: Ints | None = None

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True, eq=False)
class Ratings:
    """Ratings in source order, each pair at most once.

    Users and items are codes below `n_users` and `n_items`. A subset keeps the codes of the whole,
    so a code may have no rating. No result may depend on how the codes were numbered.
    """

    users: Codes
    items: Codes
    values: Floats
    times: Ints | None
    scale: Scale
    n_users: int
    n_items: int
    #: The source's id for each user code and for each item code.
    ids: tuple[pa.Array, pa.Array] | None = None
    #: The rows that no method may change or remove.
    protected: Mask | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.users, self.items, self.times)

    def labels(self) -> tuple[pa.Array, pa.Array]:
        """The source's ids where they are known, or else the codes."""
        return self.ids or (pa.array(np.arange(self.n_users)), pa.array(np.arange(self.n_items)))

    def id_hashes(self) -> tuple[Hashes, Hashes]:
        """A number for each user code and each item code that is the same in every run."""
        users, items = self.labels()
        return hashed(users), hashed(items)

    def to_frame(self) -> pd.DataFrame:
        """A copy with the columns `user, item, rating` and, in seconds, `timestamp`."""
        users, items = self.labels()
        frame = pa.table({"user": users.take(self.users), "item": items.take(self.items)})
        times = {} if self.times is None else {"timestamp": self.times}
        return frame.to_pandas().assign(rating=self.values, **times).copy()

    def take(self, rows: Ints | Mask) -> Self:
        return replace(
            self,
            users=arrays.take(self.users, rows),
            items=arrays.take(self.items, rows),
            values=arrays.take(self.values, rows),
            times=None if self.times is None else arrays.take(self.times, rows),
            protected=None if self.protected is None else arrays.take(self.protected, rows),
        )

    def with_values(self, values: Floats) -> Self:
        """The same pairs with other values. NaN removes a rating."""
        changed, removed = replace(self, values=values), np.isnan(values)
        return changed.take(~removed) if removed.any() else changed

    def renumber(self) -> tuple[Self, Codes, Codes]:
        """Number users and items by first appearance, with no gaps.

        Also returns the new code for each old user and item code: -1 where it has no rating.
        """
        users, user_codes, n_users = _renumber(self.users, self.n_users)
        items, item_codes, n_items = _renumber(self.items, self.n_items)
        dense = replace(self, users=users, items=items, n_users=n_users, n_items=n_items, ids=None)
        return dense, user_codes, item_codes

    def arrays(self) -> Self:
        return self

    def sql(self) -> DuckDBPyConnection:
        return in_database(self._to_arrow())

    def _to_arrow(self) -> pa.Table:
        columns = {"user": self.users, "item": self.items, "rating": self.values}
        return pa.table(columns if self.times is None else {**columns, "time": self.times})


class RatingSet(Protocol):
    """Ratings wherever they are held: as arrays, or as a source's table in DuckDB."""

    @property
    def scale(self) -> Scale: ...

    @property
    def protected(self) -> Mask | None: ...

    def __len__(self) -> int: ...

    def arrays(self) -> Ratings: ...

    def sql(self) -> DuckDBPyConnection:
        """A database with `ratings(user, item, rating, [time,] row)`; rows count from 0."""


def in_database(table: pa.Table) -> DuckDBPyConnection:
    """A session in which `table`, with its rows numbered, is `ratings`. Nothing is copied."""
    rows = arrays.by_blocks(len(table), np.uint32, lambda block: np.arange(block.start, block.stop))
    numbered = table.append_column("row", [rows])
    batches = pa.Table.from_batches(numbered.to_batches(THREAD_ROWS), numbered.schema)
    return database.session().register("ratings", batches)


def _renumber(codes: Codes, count: int) -> tuple[Codes, Codes, int]:
    dense, seen = pd.factorize(codes)
    new_codes = np.full(count, -1, np.int32)
    new_codes[seen] = np.arange(len(seen))
    return dense.astype(np.int32), new_codes, len(seen)
