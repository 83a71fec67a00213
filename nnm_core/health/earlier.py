"""The previous run's source ratings, read back from its folder in the codes of today's table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nnm_core import arrays
from nnm_core.previous import Previous
from nnm_core.ratings import Codes, Floats, Ints, Ratings
from nnm_core.sources.values import plain
from nnm_core.spelling import as_text

# Each lookup builds a hash table of today's ids, so it should serve many rows.
_READ_ROWS = 1 << 21


class Edits(NamedTuple):
    """Today's rows whose pair the previous run had too, but with another value or time."""

    rows: Ints
    earlier: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0))


def earlier_ratings(previous: Previous, today: Ratings) -> Ratings:
    """Without the users and items that have gone since."""
    pairs, values = (np.concatenate(parts) for parts in zip(*_source(previous, today), strict=True))
    users, items = np.divmod(pairs, today.n_items)
    return replace(
        today,
        users=users.astype(np.int32),
        items=items.astype(np.int32),
        values=values,
        times=None,
        scale=previous.scale,
        protected=None,
    )


def find_edits(previous: Previous, today: Ratings) -> Edits:
    found = [Edits.none()]
    if np.count_nonzero(previous.known) < min(previous.accepted, len(today)):
        rows = arrays.where(len(today), lambda block: ~previous.known[block])
        wanted = pa.array(_pairs(today.users[rows], today.items[rows], today))
        for pairs, values in _source(previous, today):
            places = pc.index_in(pairs, wanted)
            found.append(Edits(rows[places.drop_null()], values[np.asarray(places.is_valid())]))
    return Edits(*(np.concatenate(parts) for parts in zip(*found, strict=True)))


def _source(previous: Previous, today: Ratings) -> Iterator[tuple[Ints, Floats]]:
    """Pairs and their values: the changed ones as they were, and the others as published."""
    changed = [np.empty(0, np.int64)]
    path = previous.path / "changes.parquet"
    for pairs, values in _read(path, ["user", "item", "original"], today):
        changed.append(pairs)
        yield pairs, values
    corrected, columns = pa.array(np.concatenate(changed)), previous.columns
    path = previous.path / "ratings.parquet"
    for pairs, values in _read(path, [columns.user, columns.item, columns.rating], today):
        untouched = ~np.asarray(pc.is_in(pairs, corrected))
        yield pairs[untouched], values[untouched]


def _read(path: Path, names: list[str], today: Ratings) -> Iterator[tuple[Ints, Floats]]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(_READ_ROWS, columns=names):
            users, items = map(id_codes, pa.table(batch).select(names).columns, today.labels())
            present = (users >= 0) & (items >= 0)
            yield _pairs(users, items, today)[present], batch[names[2]].to_numpy()[present]


def id_codes(column: pa.ChunkedArray, ids: pa.Array) -> Codes:
    """The place in `ids` of each id in `column`, or -1."""
    found, known = plain(column), plain(pa.chunked_array([ids]))
    if found.type != known.type or isinstance(found.type, pa.BaseExtensionType):
        found, known = as_text(found), as_text(known)
    return np.asarray(pc.index_in(found, known.combine_chunks()).fill_null(-1))


def _pairs(users: Codes, items: Codes, today: Ratings) -> Ints:
    return users.astype(np.int64) * today.n_items + items
