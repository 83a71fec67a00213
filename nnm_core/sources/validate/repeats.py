"""Pairs that were rated more than once. The latest rating counts, unless that hides a fault."""

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core import arrays
from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Floats, Ints, Mask
from nnm_core.sources import values
from nnm_core.sources.columns import Positions
from nnm_core.sources.raw import Raw
from nnm_core.spelling import as_text

_MOST_CONFLICTS = 0.2
#: A context such as a mood or a country takes few values, and tells most repeats apart.
_MOST_CONTEXTS, _EXPLAINED_SHARE = 300, 0.8


class Repeats:
    def __init__(self, users: Codes, items: Codes, ticks: Ints | None, kept: Mask) -> None:
        def pairs(rows: slice | Ints) -> Ints:
            return users[rows].astype(np.int64) << 32 | items[rows]

        ordered = arrays.by_blocks(
            len(kept), np.int64, lambda at: np.where(kept[at], pairs(at), -1)
        )
        ordered.sort()
        ordered = ordered[np.searchsorted(ordered, 0) :]
        again = arrays.where(len(ordered[1:]), lambda at: ordered[1:][at] == ordered[at])
        repeated = pd.Index(np.unique(ordered[again]))
        rows = np.empty(0, np.int64)
        if len(repeated):
            repeated.get_indexer(repeated[:1])  # Builds the hash table before threads share it.
            rows = arrays.where(
                len(kept), lambda at: kept[at] & (repeated.get_indexer(pairs(at)) >= 0)
            )
        # By pair, then by time, then by place in the source.
        rows = rows[np.lexsort((rows if ticks is None else ticks[rows], pairs(rows)))]
        is_replaced = np.append(np.diff(pairs(rows)) == 0, False)[: len(rows)]
        places, lasts = np.flatnonzero(is_replaced), np.flatnonzero(~is_replaced)
        #: Each replaced row, the next row of its pair, and the row of its pair that counts.
        self.earlier, self.later = rows[places], rows[places + 1]
        self.latest = rows[lasts[np.searchsorted(lasts, places)]]
        self._ticks = ticks

    def check(self, ratings: Floats, raw: Raw, at: Positions) -> None:
        """Stop where so many ratings would be lost that the pairs cannot be what they seem."""
        differs = ratings[self.earlier] != ratings[self.latest]
        earlier, latest = self.earlier[differs], self.latest[differs]
        if len(earlier) > _MOST_CONFLICTS * raw.size:
            raise InputError(
                f"{len(earlier):,} of {raw.size:,} rows ({len(earlier) / raw.size:.0%}) repeat a "
                f"user and item with another rating. {self._cause(earlier, latest, raw, at)} "
                "To keep only the latest rating of each pair, give --repeats latest."
            )

    def _cause(self, earlier: Ints, latest: Ints, raw: Raw, at: Positions) -> str:
        for role, position in (("user", at.user), ("item", at.item)):
            codes, ids = values.encode(as_text(values.plain(raw.rows[position].take(earlier))))
            counts = np.bincount(codes)
            if counts.max() > max(len(earlier) / 2, 1):
                return (
                    f"The {role} {ids[counts.argmax()].as_py()!r} has {counts.max():,} of them, "
                    "and may be an id that many share: leave its rows out."
                )
        for position, name in enumerate(raw.rows.column_names):
            if position not in at:
                codes, contexts = values.encode(as_text(values.plain(raw.rows[position])))
                is_few = len(contexts) <= min(_MOST_CONTEXTS, len(codes) / 2)
                if is_few and (codes[earlier] != codes[latest]).mean() >= _EXPLAINED_SHARE:
                    return f"They differ in the column {name!r}: clean each of its values apart."
        return f"{raw.place(int(earlier[0]))} and {raw.place(int(latest[0]))} are one such pair."

    def rerated(self, ratings: Floats, kept: Mask) -> pa.Table:
        """Each second opinion: the `earlier` and `later` rating, and the pair's accepted `row`."""
        is_new = ratings[self.earlier] != ratings[self.later]
        if self._ticks is not None:
            is_new |= self._ticks[self.earlier] != self._ticks[self.later]
        rows = self.latest - np.searchsorted(np.flatnonzero(~kept), self.latest)
        table = {"earlier": ratings[self.earlier], "later": ratings[self.later], "row": rows}
        return pa.table(table).filter(is_new)
