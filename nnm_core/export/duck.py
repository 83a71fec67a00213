"""A table in a DuckDB file, refilled from Arrow in one transaction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from nnm_core import database
from nnm_core.database import statement
from nnm_core.export.databases import TableInFile, source_selects, text_literal
from nnm_core.export.published import PublishedTable
from nnm_core.export.target import WAIT_SECONDS, stamp_in, with_stamp
from nnm_core.settings.source import SourceSettings

_RETRY_SECONDS = 0.02
# A notebook that has the file open may keep it so for days.
_WAIT_SECONDS = WAIT_SECONDS / 10


class DuckdbTable(TableInFile):
    def holds(self) -> str | None:
        if not self.path.exists():
            return None
        with self._attached(read_only=True) as db:
            return stamp_in(self._comment(db))

    def require_writable(self) -> None:
        super().require_writable()
        if "." in self.table and self.path.exists():
            with self._attached(read_only=True) as db:
                db.execute(f"USE nnm_export.{database.quote(self._names['schema'])}")

    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        if not self.shares_file_with(source):
            return False
        read = set()
        with self._attached(read_only=True) as db:
            for select in source_selects(settings):
                with suppress(duckdb.Error):
                    read |= db.get_table_names(select, qualified=True)
        spellings = {name.split(" AS ")[0].replace('"', "").lower() for name in read}
        ours = "{schema}.{table}".format(**self._names).replace('"', "").lower()
        return bool(spellings & {ours, ours.removeprefix("main."), f"nnm_export.{ours}"})

    def replace(self, published: PublishedTable) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        is_new, batches = not self.path.exists(), published.batches()
        with self._attached(read_only=False) as db:
            empty = db.from_arrow(batches.schema.empty_table())
            types = dict(zip(batches.schema.names, map(str, empty.types), strict=True))
            db.register("nnm_published", batches)
            db.execute("BEGIN")
            if is_new:
                db.execute(f"CREATE SCHEMA IF NOT EXISTS {database.quote(self._names['schema'])}")
            comment, indexes = self._comment(db), []
            columns = db.execute(statement("export_duckdb_columns"), self._names).fetchall()
            if columns == list(types.items()):
                db.execute(f"DELETE FROM {self.quoted}")
            else:  # DuckDB cannot alter a table that has indexes. Views outlive their table.
                indexes = db.execute(statement("export_duckdb_indexes"), self._names).fetchall()
                db.execute(f"DROP TABLE IF EXISTS {self.quoted}")
                db.execute(self.create(types))
            db.execute(f"INSERT INTO {self.quoted} SELECT * FROM nnm_published")
            for (index,) in indexes:
                db.execute(index)
            comment = with_stamp(comment, published.stamp)
            db.execute(f"COMMENT ON TABLE {self.quoted} IS {text_literal(comment)}")
            db.execute("COMMIT")

    @property
    def _names(self) -> dict[str, str]:
        schema, _, table = self.table.rpartition(".")
        return {"schema": schema or "main", "table": table}

    def _comment(self, db: duckdb.DuckDBPyConnection) -> str | None:
        comments = db.execute(statement("export_duckdb_comment"), self._names).fetchall()
        if comments and stamp_in(comments[0][0]) is None:
            raise self.not_ours()
        return comments[0][0] if comments else None

    @contextmanager
    def _attached(self, read_only: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        """DuckDB lets one process write, or several read, and never waits by itself."""
        options = "TYPE duckdb, READ_ONLY" if read_only else "TYPE duckdb"
        deadline = time.monotonic() + _WAIT_SECONDS
        with database.connect() as db:
            while True:
                try:
                    db.execute(f"ATTACH {text_literal(str(self.path))} AS nnm_export ({options})")
                    break
                except duckdb.IOException as error:
                    if "set lock" not in str(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(_RETRY_SECONDS)
            yield db.execute("USE nnm_export")
