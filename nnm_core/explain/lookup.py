"""Query a stored run, reading as little of it as possible."""

import glob
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from nnm_core.database import connect, read_table, statement
from nnm_core.ratings import Ratings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import parse_times, values, whole_seconds
from nnm_core.sources.raw import Part, Raw
from nnm_core.spelling import as_text
from nnm_core.store.keys import row_keys
from nnm_core.store.manifest import Manifest

Row = dict[str, Any]
#: An id for each of the roles `user` and `item`, or for one of them.
Ids = dict[str, Any]
_VIEWS = ("changes", "scores", "users", "items", "rejected")
_DELIMITERS = (",", ";", "\t", "|", "::", " ")


@dataclass(frozen=True)
class StoredRun:
    path: Path
    manifest: Manifest

    def query(self, name: str, **parameters: object) -> list[Row]:
        """The rows of a statement in sql/, to which the run's files are tables."""
        result = self._database.execute(statement(name), parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def profile(self, role: str, spelling: str) -> Row | None:
        """The profile of the id that is spelled so. Its `id` has the stored type."""
        profiles = read_table(self._file(f"{role}s"))
        found = profiles.filter(pc.equal(as_text(profiles[role]), spelling))
        return found.to_pylist()[0] | {"id": found[role][0].as_py()} if len(found) else None

    def rating(self, row: int) -> pa.Table:
        """A published row, with its columns named by role. scores.parquet has the same rows."""
        file = pq.ParquetFile(self._file("ratings"))
        roles = {role: label for role, label in vars(self.manifest.columns).items() if label}
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        starts = [0, *accumulate(group.num_rows for group in groups)]
        group = bisect_right(starts, row) - 1
        found = file.read_row_group(group, list(roles.values())).slice(row - starts[group], 1)
        return pa.table({role: found[label] for role, label in roles.items()})

    def set_aside(self, spellings: Ids, most: int) -> list[Row]:
        """The rejected rows whose text has these ids in their columns."""
        names = pq.read_schema(self._file("ratings")).names
        at = {names.index(getattr(self.manifest.columns, r)): text for r, text in spellings.items()}
        patterns = []
        for delimiter in filter(None, (*_DELIMITERS, self.manifest.settings.get("delimiter"))):
            fields = [
                f' *"?{re.escape(at[n])}"? *' if n in at else f"[^{re.escape(delimiter[0])}]*"
                for n in range(max(at) + 1)
            ]
            patterns.append(f"^{re.escape(delimiter).join(fields)}(?:{re.escape(delimiter)}|$)")
        return self.query("rejected_rows", pattern="|".join(patterns), most=most)

    def seconds(self, rating: pa.Table) -> int:
        """The time of a `rating`, in seconds since 1970."""
        # With its whole column, which decided the unit and the order of day and month.
        column = pq.ParquetFile(self._file("ratings")).read([self.manifest.columns.time])[0]
        both = pa.table({"time": pa.chunked_array([*rating["time"].chunks, *column.chunks])})
        settings = SourceSettings(day_first=self.manifest.settings.get("day_first"))
        times = parse_times(Raw(both, [Part("ratings.parquet", len(both))]), 0, settings)
        return int(whole_seconds(times.ticks[:1], times.per_second)[0].as_py())

    def is_waiting(self, rating: pa.Table, seconds: int, last_step: int) -> bool:
        """Whether this unchanged rating came late, and no step has taken it in yet."""
        late = read_table(self._file("state-late")).filter(pc.field("sequence") > last_step)
        if not len(late):
            return False
        first = np.zeros(1, np.int32)
        ids = tuple(values.plain(rating[role]).combine_chunks() for role in ("user", "item"))
        value, time = np.array(rating["rating"]), np.array([seconds])
        alone = Ratings(first, first, value, time, self.manifest.scale, 1, 1, (ids[0], ids[1]))
        waiting = read_table(self._file("state-keys"))["key"].take(late["row"])
        return row_keys(alone)[0] in waiting.to_numpy()

    def _file(self, name: str) -> Path:
        return self.path / f"{name}.parquet"

    @cached_property
    def _database(self) -> DuckDBPyConnection:
        db = connect()
        for name in _VIEWS:
            # DuckDB takes a path for a pattern, and a folder named like `u=9` for a column.
            rows = db.read_parquet(glob.escape(str(self._file(name))), hive_partitioning=False)
            rows.project('*, file_row_number AS "row"').create_view(name)
        return db
