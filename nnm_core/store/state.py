"""What a run leaves for the next, and how the next one reads it against today's source."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core import arrays
from nnm_core.database import gather, read_table
from nnm_core.errors import StoreError
from nnm_core.findings import Changes
from nnm_core.previous import Previous
from nnm_core.ratings import THREAD_ROWS, Codes, Ratings
from nnm_core.runtime import in_threads
from nnm_core.sources import Table, values
from nnm_core.sources.raw import collect
from nnm_core.spelling import Hashes
from nnm_core.store.files import write_table
from nnm_core.store.keys import locate, row_keys
from nnm_core.store.manifest import Manifest

_PREFIX, _KEYS = "state-", "state-keys.parquet"


def write(state: Mapping[str, pa.Table], run: Path) -> None:
    list(in_threads(lambda name: write_table(state[name], run / f"{_PREFIX}{name}.parquet"), state))


def write_keys(ratings: Ratings, run: Path) -> None:
    write_table(pa.table({"key": row_keys(ratings)}), run / _KEYS)


def read(run: Path, manifest: Manifest, table: Table, is_continued: bool) -> Previous | None:
    """None where the run's files are lost, and a batch method can do without them."""
    is_replay = is_continued and manifest.position is not None
    try:
        state = {
            Path(name).stem.removeprefix(_PREFIX): read_table(run / name)
            for name in manifest.files
            if name.startswith(_PREFIX)
            and name != _KEYS
            and (is_replay or not _has_rows(run / name))
        }
        if is_replay:
            places = locate(_stored_keys(run), row_keys(table.arrays()))
            state = {name: _renumbered(part, places) for name, part in state.items()}
            changes = _replayed_changes(state["entries"], table.arrays())
        else:
            places, changes = _match_published(run, manifest, table.arrays())
        metrics = read_table(run / "metrics.parquet").to_pandas()
    except (OSError, pa.ArrowException) as error:
        if not is_replay:
            return None
        raise StoreError(
            f"The state in {run} is missing or damaged ({error}). Use --rebuild to replay."
        ) from None
    known = arrays.zeros(len(table) + 1, np.bool_)
    for rows in arrays.blocks(len(places)):
        known[places[rows]] = True  # The extra place takes the rows that have gone.
    return Previous(
        known=known[:-1],
        changes=changes if _ascend(changes) else changes.take(np.argsort(changes.rows)),
        state=state,
        position=manifest.position,
        is_continued=is_continued,
        metrics=metrics,
        check=manifest.check,
        path=run,
        created=manifest.created,
        columns=manifest.columns,
        scale=manifest.scale,
        accepted=manifest.counts.accepted,
    )


def _has_rows(path: Path) -> bool:
    return "row" in pq.read_schema(path).names


def _ascend(changes: Changes) -> bool:
    return bool((np.diff(changes.rows) > 0).all())


def _stored_keys(run: Path) -> Hashes:
    file = pq.ParquetFile(run / _KEYS, pre_buffer=False)
    return gather(file.iter_batches(), file.metadata.num_rows, np.uint64)


def _renumbered(table: pa.Table, places: Codes) -> pa.Table:
    if "row" not in table.column_names:
        return table
    rows = places[table["row"].to_numpy()].astype(np.int64)
    table = table.set_column(table.column_names.index("row"), "row", [rows])
    return table if (rows >= 0).all() else table.filter(rows >= 0)


def _replayed_changes(entries: pa.Table, ratings: Ratings) -> Changes:
    rows, corrected = entries["row"].to_numpy(), entries["value"].to_numpy()
    examined = Changes(rows, corrected, pd.Categorical(entries["reason"].to_pandas()))
    return examined.take(corrected != ratings.values[rows])


def _match_published(run: Path, manifest: Manifest, ratings: Ratings) -> tuple[Codes, Changes]:
    """A batch run stores no keys. Its source was its published rows, with the changes undone."""
    columns = manifest.columns
    published = _keys_of(
        run / "ratings.parquet", [columns.user, columns.item, columns.rating], ratings
    )
    originals = _keys_of(run / "changes.parquet", ["user", "item", "original"], ratings)
    old = arrays.joined([published, originals], np.uint64, len(published) + len(originals))
    places = locate(old, row_keys(replace(ratings, times=None)))
    stored = pq.ParquetFile(run / "changes.parquet").read(["corrected", "reason"])
    changes = Changes(
        places[len(published) :].astype(np.int64),
        stored["corrected"].to_numpy(),
        pd.Categorical(stored["reason"].to_pandas()),
    )
    return places, changes.take(changes.rows >= 0)


def _keys_of(path: Path, columns: list[str], like: Ratings) -> Hashes:
    file = pq.ParquetFile(path, pre_buffer=False)
    batches = (batch.select(columns) for batch in file.iter_batches(THREAD_ROWS, columns=columns))
    user, item, rating = collect(batches, pa.schema(map(file.schema_arrow.field, columns))).columns
    if not len(rating):
        return np.empty(0, np.uint64)
    sides = in_threads(lambda ids: values.encode(values.plain(ids)), (user, item))
    (users, user_ids), (items, item_ids) = sides
    ids = user_ids, item_ids
    stars = values.gathered(rating, np.float64)
    return row_keys(Ratings(users, items, stars, None, like.scale, 0, 0, ids))
