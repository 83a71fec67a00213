"""Find one user's or one pair's rows in a stored run, reading as little of it as possible."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nnm_core.database import read_table
from nnm_core.ratings import Mask, Ratings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import values
from nnm_core.sources.raw import Part, Raw
from nnm_core.sources.times import parse_times, whole_seconds
from nnm_core.store.manifest import Manifest
from nnm_core.store.state import row_keys

Row = dict[str, Any]
#: An id for each of the roles `user` and `item`, or for one of them.
Ids = dict[str, Any]
_DELIMITERS = (",", ";", "\t", "|", "::", " ")


@dataclass(frozen=True)
class StoredRun:
    path: Path
    manifest: Manifest

    def profile(self, role: str, spelling: str) -> Row | None:
        """The profile of the id that is spelled so. Its `id` has the stored type."""
        profiles = read_table(self._file(f"{role}s"))
        found = profiles.filter(pc.equal(values.as_text(profiles[role]), spelling))
        return found.to_pylist()[0] | {"id": found[role][0]} if len(found) else None

    def find(self, name: str, ids: Ids) -> Iterator[tuple[int, pa.Table]]:
        """The rows of these ids in changes or scores, and where the first is, group by group."""
        file = pq.ParquetFile(self._file(name))
        for group, start in enumerate(_starts(file)[:-1]):
            wanted: Mask = np.ones(1, bool)
            for role, value in ids.items():
                if wanted.any():
                    wanted = wanted & _equal(file.read_row_group(group, [role])[0], value)
            if wanted.any():
                yield start + int(wanted.argmax()), file.read_row_group(group).filter(wanted)

    def rating(self, row: int) -> pa.Table:
        """A published row, with its columns named by role. scores.parquet has the same rows."""
        file = pq.ParquetFile(self._file("ratings"))
        roles = {role: label for role, label in vars(self.manifest.columns).items() if label}
        starts = _starts(file)
        group = bisect_right(starts, row) - 1
        found = file.read_row_group(group, list(roles.values())).slice(row - starts[group], 1)
        return pa.table({role: found[label] for role, label in roles.items()})

    def set_aside(self, spellings: Ids) -> pa.Table:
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
        rejected = read_table(self._file("rejected"))
        return rejected.filter(pc.match_substring_regex(rejected["text"], "|".join(patterns)))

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


def _starts(file: pq.ParquetFile) -> list[int]:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return [0, *accumulate(group.num_rows for group in groups)]


def _equal(ids: pa.ChunkedArray, value: pa.Scalar) -> Mask:
    # A profile holds a UUID as text, and Arrow compares only its bytes.
    if ids.type == pa.uuid():
        ids, value = ids.cast(pa.binary(16)), UUID(str(value)).bytes
    return values.mask(pc.equal(values.plain(ids), value))
