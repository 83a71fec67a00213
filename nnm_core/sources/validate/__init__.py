"""From rows as they were read to a table of ratings that can be trusted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Mask, Ratings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.columns import Columns, Positions, default_names, find_columns
from nnm_core.sources.raw import BATCH_ROWS, Raw, filtered
from nnm_core.sources.table import Table
from nnm_core.sources.validate import fields, scales
from nnm_core.sources.validate.protection import protected_rows
from nnm_core.sources.validate.rejections import Rejections
from nnm_core.sources.validate.times import Times, whole_seconds


def validate(
    raw: Raw, name: str, settings: SourceSettings, frame: pd.DataFrame | None = None
) -> Table:
    """`frame` is the DataFrame that `raw` was made from, if there is one."""
    if not raw.size:
        raise InputError(f"{name} is empty: it holds no ratings.")
    raw, at = _name_columns(raw, name, settings, frame)
    assert at.rating is not None
    rejections = Rejections(raw)
    users, user_ids = fields.read_ids(rejections, at.user, "user")
    items, item_ids = fields.read_ids(rejections, at.item, "item")
    stars = fields.read_ratings(rejections, at.rating, settings)
    times = None if at.time is None else fields.read_times(rejections, at.time, settings)
    rejections.check_readable(settings.max_unreadable)
    scales.reject_non_ratings(rejections, stars, name, settings)
    replaced = _replaced(users, items, times, rejections.kept)
    rejections.add(replaced, "the user rated this item again later")

    kept, seconds = rejections.kept, None
    if times:
        seconds = np.array(whole_seconds(times.ticks.fill_null(0), times.per_second))
    if not kept.all():
        users, user_ids = _kept(users, user_ids, kept)
        items, item_ids = _kept(items, item_ids, kept)
        stars, seconds = stars[kept], None if seconds is None else seconds[kept]
        frame = None if frame is None else frame[kept]
    if raw.textual:  # Only the accepted rows decide an id's type.
        user_ids, item_ids = (
            values.exact_integers(pa.chunked_array([ids])).chunk(0) for ids in (user_ids, item_ids)
        )
    scale, ids = scales.infer_scale(scales.tally(stars)[0], settings), (user_ids, item_ids)
    ratings = Ratings(users, items, stars, seconds, scale, len(user_ids), len(item_ids), ids)
    names = raw.rows.column_names
    time = None if at.time is None else names[at.time]
    columns = Columns(names[at.user], names[at.item], names[at.rating], time)
    rows = _published(raw, kept, columns, ratings, times)
    if settings.protect:
        protected = protected_rows(rows, settings.protect, raw.textual)
        rejections.notes.append(f"--protect exempts {protected.sum():,} ratings from cleaning.")
        ratings = replace(ratings, protected=protected)
    return Table(name, columns, scale, rejections.table(), rejections.notes, rows, ratings, frame)


def _name_columns(
    raw: Raw, name: str, settings: SourceSettings, frame: pd.DataFrame | None
) -> tuple[Raw, Positions]:
    try:
        at = find_columns(raw.labels if frame is None else list(frame.columns), settings)
    except InputError as error:
        advice = ""
        if frame is not None and any(frame.index.names):
            advice = " For an index, use reset_index()."
        elif raw.parts[0].unit == "line":
            advice = " If the lines were split wrongly, give --delimiter."
        raise InputError(f"{name}: {error}{advice}") from None
    if not raw.named:
        raw = replace(raw, rows=raw.rows.rename_columns(default_names(raw.rows.num_columns, at)))
    inferred = at.time is not None and settings.time_column is None
    if inferred and len(raw.rows) and values.all_blank(values.plain(raw.rows.column(at.time))):
        return raw.noting("The time column is empty, and was not used."), at._replace(time=None)
    return raw, at


def _replaced(users: Codes, items: Codes, times: Times | None, kept: Mask) -> Mask:
    """The kept rows whose pair is rated again later: by time, and then by place in the source."""
    pairs = users.astype(np.int64) << 32 | items
    ordered = pairs[kept]
    ordered.sort()
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    replaced = np.zeros(len(kept), bool)
    if len(repeated):
        rows = np.flatnonzero(values.mask(pc.is_in(pa.array(pairs), pa.array(repeated))) & kept)
        rows = rows[np.lexsort((times.ticks.take(rows) if times else rows, pairs[rows]))]
        replaced[rows[:-1]] = np.diff(pairs[rows]) == 0
    return replaced


def _kept(codes: Codes, ids: pa.Array, kept: Mask) -> tuple[Codes, pa.Array]:
    codes, seen = values.encode(pa.chunked_array([codes[kept]]))
    return codes, ids.take(seen)


def _published(
    raw: Raw, kept: Mask, columns: Columns, ratings: Ratings, times: Times | None
) -> pa.Table:
    ready = {columns.rating: pa.array(ratings.values)}
    if raw.textual:
        sides = zip((ratings.users, ratings.items), ratings.labels(), strict=True)
        for name, (codes, ids) in zip((columns.user, columns.item), sides, strict=True):
            batches = np.split(codes, range(BATCH_ROWS, len(codes), BATCH_ROWS))
            ready[name] = pa.chunked_array(map(ids.take, batches))
        if times and columns.time:
            ready[columns.time] = filtered(pa.table({"time": times.parsed}), kept)["time"]
    others = filtered(raw.rows.drop_columns(list(ready)), kept)
    for name, column in zip(others.column_names, others.columns, strict=True):
        ready[name] = values.exact_integers(values.empty_as_null(column)) if raw.textual else column
    return pa.table({name: ready[name] for name in raw.rows.column_names})
