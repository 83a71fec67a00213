"""Query a stored run, reading as little of it as possible."""

import glob
import os
import re
import weakref
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from nnm_core.database import connect, statement
from nnm_core.errors import InputError
from nnm_core.ratings import Ratings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import parse_times, values, whole_seconds
from nnm_core.sources.raw import Part, Raw
from nnm_core.spelling import as_text
from nnm_core.store import manifest as manifests
from nnm_core.store.folder import Folder, number
from nnm_core.store.history import existing, named
from nnm_core.store.keys import row_keys
from nnm_core.store.manifest import Manifest

Row = dict[str, Any]
#: An id for each of the roles `user` and `item`, or for one of them.
Ids = dict[str, Any]
_VIEWS = ("scores", "users", "items", "rejected")
# Without the source's other columns, which may have any name. Format 1 lacks the last two.
_OF_CHANGES = "COLUMNS('^(user|item|original|corrected|reason|sequence|expected|score)$')"
_ROW = 'file_row_number AS "row"'
_DELIMITERS = (",", ";", "\t", "|", "::", " ")


@dataclass(frozen=True)
class StoredRun:
    path: Path
    manifest: Manifest

    @classmethod
    def at(cls, path: Path, run: str | None = None) -> Self:
        """`path` is an output folder, or one run's own folder wherever that has been copied to."""
        path = path.expanduser()
        if not Folder(path).names() and (path / "latest").is_dir():
            path /= "latest"
        if (path / manifests.NAME).exists():
            # Resolved once, because `latest` may move on meanwhile.
            stored = cls(path.resolve(), Manifest.read(path.resolve()))
            if run is None or run in (stored.manifest.run, str(number(stored.manifest.run))):
                return stored
            around = (stored.path.parent, stored.path.parent.parent)
            if not (outs := [each for each in around if Folder(each).names()]):
                raise InputError(f"{path} holds only the run {stored.manifest.run}.")
            path = outs[0]
        folder = existing(path)
        manifest = Manifest.read(folder.run(named(folder, run))) if run else folder.current()
        assert manifest
        return cls(folder.run(manifest.run), manifest)

    def table(self, name: str, **parameters: object) -> pa.Table:
        """The result of a statement in sql/, to which the run's files are tables."""
        return self._database.sql(statement(name), params=parameters).to_arrow_table()

    def query(self, name: str, **parameters: object) -> list[Row]:
        rows: list[Row] = self.table(name, **parameters).to_pylist()
        return rows

    def read(self, name: str, columns: list[str] | None = None) -> pa.Table:
        return pq.ParquetFile(self._file(name)).read(columns)

    def profile(self, role: str, spelling: str) -> Row | None:
        """The profile of the id that is spelled so. Its `id` has the stored type."""
        profiles = self.read(f"{role}s")
        found = profiles.filter(pc.equal(as_text(profiles[role]), spelling))
        return found.to_pylist()[0] | {"id": found[role][0].as_py()} if len(found) else None

    def changes(self, ids: Ids, most: int) -> list[Row]:
        """The largest changes of these ids, with every id as text. An id of None stands for all."""
        found = self.table("explain_changes", **ids, most=most)
        for at, role in enumerate(("user", "item")):
            found = found.set_column(at, role, as_text(found[role]))
        rows: list[Row] = found.to_pylist()
        return rows

    def published(self, rows: Sequence[int], roles: Sequence[str]) -> Iterator[pa.Table]:
        """Each of these rows of ratings.parquet, which are those of scores.parquet too."""
        file = pq.ParquetFile(self._file("ratings"))
        labels = {role: label for role in roles if (label := getattr(self.manifest.columns, role))}
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        starts = [0, *accumulate(group.num_rows for group in groups)]
        read = lru_cache(1)(lambda group: file.read_row_group(group, list(labels.values())))
        for row in rows:
            group = bisect_right(starts, row) - 1
            found = read(group).slice(row - starts[group], 1)
            yield pa.table({role: found[label] for role, label in labels.items()})

    def set_aside(self, spellings: Ids, most: int) -> list[Row]:
        """The rejected rows whose text has these ids in their columns."""
        at = {self._position(role): text for role, text in spellings.items()}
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
        column = self.read("ratings", [str(self.manifest.columns.time)])[0]
        both = pa.table({"time": pa.chunked_array([*rating["time"].chunks, *column.chunks])})
        settings = SourceSettings(day_first=self.manifest.settings.get("day_first"))
        times = parse_times(Raw(both, [Part("ratings.parquet", len(both))]), 0, settings)
        return int(whole_seconds(times.ticks[:1], times.per_second)[0].as_py())

    def exemption(self, row: int) -> int:
        """0, or why no method could change this published row: see `unchanged`."""
        if "state-exempt.parquet" not in self.manifest.files:
            return 0
        return int(self.read("state-exempt")["why"][row].as_py())

    def is_waiting(self, rating: pa.Table, seconds: int, last_step: int) -> bool:
        """Whether this unchanged rating came late, and no step has taken it in yet."""
        late = self.read("state-late").filter(pc.field("sequence") > last_step)
        if not len(late):
            return False
        first = np.zeros(1, np.int32)
        ids = tuple(values.plain(rating[role]).combine_chunks() for role in ("user", "item"))
        value, time = np.array(rating["rating"]), np.array([seconds])
        alone = Ratings(first, first, value, time, self.manifest.scale, 1, 1, (ids[0], ids[1]))
        waiting = self.read("state-keys")["key"].take(late["row"])
        return row_keys(alone)[0] in waiting.to_numpy()

    def _file(self, name: str) -> Path:
        return self.path / f"{name}.parquet"

    def _position(self, role: str) -> int:
        names: list[str] = pq.read_schema(self._file("ratings")).names
        return names.index(getattr(self.manifest.columns, role))

    @cached_property
    def _database(self) -> DuckDBPyConnection:
        def scan(name: str) -> DuckDBPyRelation:
            # DuckDB takes a path for a pattern, and not every such path can be escaped.
            if glob.has_magic(path := str(self._file(name).absolute())):
                descriptor = os.open(path, os.O_RDONLY)
                weakref.finalize(self, os.close, descriptor)
                path = f"/dev/fd/{descriptor}"
            return db.read_parquet(path, hive_partitioning=False)

        db = connect()
        for name in _VIEWS:
            scan(name).project(f"*, {_ROW}").create_view(name)
        scan("changes").project(f"{_OF_CHANGES}, {_ROW}").create_view("changes")
        # By position, because DuckDB renames columns whose names differ only in case.
        by_role = (f"#{self._position(role) + 1} AS {role}" for role in ("item", "rating"))
        scan("ratings").project(", ".join(by_role)).create_view("ratings")
        return db
