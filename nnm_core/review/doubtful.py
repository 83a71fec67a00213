"""`nnm review`: a stored run's most doubtful ratings, for a person to judge."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core.database import read_table
from nnm_core.errors import InputError
from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.outcome import Outcome
from nnm_core.ratings import Ratings
from nnm_core.review import decisions, sheet
from nnm_core.scale import Scale
from nnm_core.sources import Columns, values
from nnm_core.spelling import as_text
from nnm_core.store.keys import row_keys

_OWN_COLUMNS = ("user", "item", "rating", "expected", "published", "score", "reason")
_RESERVED = {*_OWN_COLUMNS, "key", "decision"}


def review(out: Path, to: Path, top: int) -> Outcome:
    sheet.require_writable(to, top)
    run = StoredRun.at(out)
    manifest = run.manifest
    decided = _decided(run)
    found = run.query("most_doubtful", top=top + len(decided))
    rows = [row for row in _described(run, found) if row["key"] not in decided][:top]
    if not rows:
        raise InputError(
            f"Run {manifest.run} ({manifest.method}) doubts no rating that is still undecided. "
            "The methods auto and bayes score every rating."
        )
    sheet.write(rows, to)
    return Outcome(
        [
            f"Wrote the {len(rows):,} most doubtful ratings of run {manifest.run} to {to}.",
            "Fill in `decision` with keep, accept or a rating, and clean with --decisions.",
        ]
    )


def _decided(run: StoredRun) -> set[str]:
    path = run.path / f"state-{decisions.STATE}.parquet"
    return (
        set(map(decisions.spelled, read_table(path)["key"].to_pylist())) if path.exists() else set()
    )


def _described(run: StoredRun, found: list[Row]) -> list[Row]:
    columns, names = run.manifest.columns, pq.read_schema(run.path / "ratings.parquet").names
    others = [name for name in names if name not in (columns.user, columns.item, columns.rating)]
    published = _rows(run.path / "ratings.parquet", [each["row"] for each in found])
    changes = _rows(run.path / "changes.parquet", [each["change"] for each in found])
    rows = []
    for scored, kept, change in zip(found, published, changes, strict=True):
        source = kept or _removed_row(change, columns, others)
        expected, score = scored["expected"], scored["score"]
        rows.append(
            {
                "user": source[columns.user],
                "item": source[columns.item],
                "rating": float(change["original"] if change else kept[columns.rating]),
                "expected": None if expected is None else round(expected, 2),
                "published": float(kept[columns.rating]) if kept else None,
                "score": None if score is None else round(score, 3),
                "reason": change["reason"] if change else _left_alone(run, expected),
                **{_unreserved(name, others): source.get(name) for name in others},
            }
        )
    keys = map(decisions.spelled, _keys(rows, run.manifest.scale)) if rows else ()
    return [row | {"key": key, "decision": None} for row, key in zip(rows, keys, strict=True)]


def _removed_row(change: Row, columns: Columns, others: Sequence[str]) -> Row:
    """As the source had it. Its other columns follow `score`, except in format 1."""
    names = [name for name in others if name != columns.time]
    rest = list(change.values())[list(change).index("score") + 1 :] if "score" in change else []
    roles = {columns.user: "user", columns.item: "item", columns.time or "": "timestamp"}
    return {name: change[role] for name, role in roles.items()} | dict(
        zip(names, rest, strict=False)
    )


def _keys(rows: list[Row], scale: Scale) -> list[int]:
    codes = np.arange(len(rows), dtype=np.int32)
    users, items, ratings = ([row[name] for row in rows] for name in ("user", "item", "rating"))
    ids, size = (pa.array(users), pa.array(items)), len(rows)
    alone = Ratings(codes, codes, np.array(ratings), None, scale, size, size, ids)
    return [int(key) for key in row_keys(alone)]


def _left_alone(run: StoredRun, expected: float) -> str:
    return f"Not changed, though {run.manifest.scale.rounded(np.array(expected)):g} was expected."


def _unreserved(name: str, others: Sequence[str]) -> str:
    if name.strip().lower() not in _RESERVED:
        return name
    while name in others:
        name = f"source_{name}"
    return name


def _rows(path: Path, numbers: list[int | None]) -> list[Row]:
    """These rows of a file, with every value as text. A row that is not asked for is empty."""
    wanted = np.array([number for number in numbers if number is not None], np.int64)
    found: dict[int | None, Row] = {None: {}}
    start = 0
    for batch in pq.ParquetFile(path, pre_buffer=False).iter_batches():
        inside = wanted[(wanted >= start) & (wanted < start + len(batch))]
        rows = pa.table(batch.take(inside - start))
        texts = pa.table(
            [as_text(values.plain(column)) for column in rows.columns], rows.column_names
        )
        found |= zip(inside.tolist(), texts.to_pylist(), strict=True)
        start += len(batch)
    return [found[number] for number in numbers]
