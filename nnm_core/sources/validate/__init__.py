"""From rows as they were read to a table of ratings that can be trusted."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa

from nnm_core import arrays
from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Mask, Ratings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits, values
from nnm_core.sources.columns import Columns, check_width
from nnm_core.sources.raw import Raw, filtered
from nnm_core.sources.table import Table
from nnm_core.sources.validate import fields, scales
from nnm_core.sources.validate.protection import protected_rows
from nnm_core.sources.validate.rejections import Rejections
from nnm_core.sources.validate.repeats import Repeats
from nnm_core.sources.validate.roles import assign_roles
from nnm_core.spelling import as_text


def validate(
    raw: Raw, name: str, settings: SourceSettings, frame: pd.DataFrame | None = None
) -> Table:
    """`frame` is the DataFrame that `raw` was made from, if there is one."""
    if not raw.size:
        raise InputError(f"{name} is empty: it holds no ratings.")
    check_width(raw.rows.num_columns, name, limits.COLUMNS)
    try:
        raw, at = assign_roles(raw, settings)
    except InputError as error:
        is_indexed = frame is not None and any(frame.index.names)
        advice = " For an index, use reset_index()." if is_indexed else ""
        raise InputError(f"{name}: {error}{advice}") from None
    assert at.rating is not None
    schema, rejections = raw.rows.schema, Rejections(raw)
    del raw  # Each field puts a compact column in place of the one that it read.
    (users, user_ids), (items, item_ids) = fields.read_ids(rejections, at)
    stars, rating_type = fields.read_ratings(rejections, at.rating, settings)
    times = None if at.time is None else fields.read_times(rejections, at.time, settings)
    rejections.check_readable(settings.max_unreadable)
    scales.reject_non_ratings(rejections, stars, name, settings)
    repeats = Repeats(users, items, times.ticks if times else None, rejections.kept)
    if settings.repeats is None:
        repeats.check(stars, rejections.raw, at)
    rejections.add(repeats.earlier, "the user rated this item again later")

    raw, kept, seconds = rejections.raw, rejections.kept, times.seconds() if times else None
    rerated = repeats.rerated(stars, kept)
    if not kept.all():
        users, user_ids = _kept(users, user_ids, kept)
        items, item_ids = _kept(items, item_ids, kept)
        stars = arrays.take(stars, kept)
        seconds = None if seconds is None else arrays.take(seconds, kept)
        frame = None if frame is None else frame[kept]
    if raw.textual:  # Only the accepted rows decide an id's type.
        user_ids, item_ids = (
            values.exact_integers(pa.chunked_array([ids])).chunk(0) for ids in (user_ids, item_ids)
        )
    scale, ids = scales.infer_scale(scales.tally(stars)[0], settings), (user_ids, item_ids)
    ratings = Ratings(users, items, stars, seconds, scale, len(user_ids), len(item_ids), ids)
    time = None if at.time is None else schema.names[at.time]
    columns = Columns(schema.names[at.user], schema.names[at.item], schema.names[at.rating], time)
    stored, coded = _stored(raw, schema, kept, columns, ratings, times)
    table = Table(
        name=name,
        columns=columns,
        scale=scale,
        rejected=rejections.table(),
        notes=rejections.notes,
        stored=stored,
        coded=coded,
        rating_type=rating_type,
        ratings=ratings,
        replaced=rerated,
        frame=frame,
    )
    if not raw.named and settings.user_column is None and settings.item_column is None:
        table.notes.append(_assumed_order(table, at.user + 1, at.item + 1))
    if len(table.rejected):
        table.notes.append(table.set_aside_sentence())
    if settings.protect:
        protected = protected_rows(table, settings.protect, raw.textual)
        table.notes.append(f"--protect exempts {protected.sum():,} ratings from cleaning.")
        return replace(table, ratings=replace(ratings, protected=protected))
    return table


def _kept(codes: Codes, ids: pa.Array, kept: Mask) -> tuple[Codes, pa.Array]:
    codes, seen = values.encode(pa.chunked_array([arrays.take(codes, kept)]))
    return codes, ids.take(seen)


def _stored(
    raw: Raw,
    schema: pa.Schema,
    kept: Mask,
    columns: Columns,
    ratings: Ratings,
    times: fields.TimeField | None,
) -> tuple[pa.Table, list[str]]:
    """The accepted rows, sharing memory with `ratings`, and the columns that are held as codes."""
    ready = {columns.rating: pa.array(ratings.values)}
    sides = zip((ratings.users, ratings.items), ratings.labels(), strict=True)
    for name, (codes, ids) in zip((columns.user, columns.item), sides, strict=True):
        if not pa.types.is_dictionary(schema.field(name).type):
            ready[name] = values.coded(codes, ids)
    coded = list(ready)[1:]
    if times and columns.time and (raw.textual or times.parsed is None):
        is_shared = times.parsed is None
        parsed = pa.table({"time": ratings.times if is_shared else times.parsed})
        ready[columns.time] = (parsed if is_shared else filtered(parsed, kept))["time"]
    others = filtered(raw.rows.drop_columns(list(ready)), kept)
    for name, column in zip(others.column_names, others.columns, strict=True):
        is_text = raw.textual or name in raw.partitions
        ready[name] = values.exact_integers(values.empty_as_null(column)) if is_text else column
    return pa.table({name: ready[name] for name in schema.names}), coded


def _assumed_order(table: Table, user: int, item: int) -> str:
    users, items = (
        f"{len(ids):,} {role}, such as {' and '.join(as_text(ids[:2]).to_pylist())}"
        for role, ids in zip(("users", "items"), table.ratings.labels(), strict=True)
    )
    return (
        f"There is no header, so the order was assumed: column {user} has {users}; column {item} "
        f"has {items}. If they are swapped, give --user-column {item} --item-column {user}."
    )
