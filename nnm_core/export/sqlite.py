"""A table in a SQLite file, refilled in one transaction."""

import sqlite3
from contextlib import closing, suppress

import pyarrow as pa

from nnm_core.database import quote, statement
from nnm_core.export.databases import TableInFile, source_selects, text_literal
from nnm_core.export.published import PublishedTable, common, flat, is_bytes, text
from nnm_core.export.target import MARK, WAIT_SECONDS, stamp_in
from nnm_core.settings.source import SourceSettings


class SqliteTable(TableInFile):
    """SQLite has no comments on tables. A trigger that never fires holds the stamp instead: like a
    comment, it goes when the table is dropped."""

    @property
    def quoted(self) -> str:
        return quote(self.table)

    def holds(self) -> str | None:
        if not self.path.exists():
            return None
        with self._connect() as db:
            return self._stamp(self._objects(db))

    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        if not self.shares_file_with(source):
            return False
        read = set()

        def note(action: int, table: str | None, *_: str | None) -> int:
            if action == sqlite3.SQLITE_READ and table:
                read.add(table.lower())
            return sqlite3.SQLITE_OK

        with self._connect() as db:
            db.execute("PRAGMA query_only = on")
            db.set_authorizer(note)
            for select in source_selects(settings):
                with suppress(sqlite3.Error):
                    db.execute(f"EXPLAIN {select}").fetchall()
        return self.table.lower() in read

    def replace(self, published: PublishedTable) -> None:
        types = {field.name: _type(field.type) for field in published.batches(common).schema}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE")
            objects = self._objects(db)
            self._stamp(objects)
            db.execute(f"DROP TRIGGER IF EXISTS {quote(self._trigger)}")
            columns = db.execute(statement("export_sqlite_columns"), [self.table]).fetchall()
            restore = []
            if columns == list(types.items()):
                db.execute(f"DELETE FROM {self.quoted}")
            else:  # SQLite cannot change a column's type. Views outlive their table.
                db.execute(f"DROP TABLE IF EXISTS {self.quoted}")
                db.execute(self.create(types))
                ours = self.table.lower(), self._trigger.lower()
                restore = [sql for name, sql in objects.items() if name not in ours]
            insert = f"INSERT INTO {self.quoted} VALUES ({', '.join('?' * len(types))})"
            for batch in published.batches(common, flat, _storable):
                cells = (column.to_pylist() for column in batch.columns)
                db.executemany(insert, zip(*cells, strict=True))
            for sql in restore:
                db.execute(sql)
            mark = text_literal(f"{MARK}{published.stamp}\n")
            db.execute(
                f"CREATE TRIGGER {quote(self._trigger)} AFTER UPDATE ON {self.quoted} WHEN 0 "
                f"BEGIN SELECT {mark}; END"
            )
            db.execute("COMMIT")

    @property
    def _trigger(self) -> str:
        return f"nnm_export_{self.table}"

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.path, WAIT_SECONDS, isolation_level=None))

    def _objects(self, db: sqlite3.Connection) -> dict[str, str]:
        found = db.execute(statement("export_sqlite_objects"), [self.table])
        return {name.lower(): sql for name, sql in found}

    def _stamp(self, objects: dict[str, str]) -> str | None:
        stamp = stamp_in(objects.get(self._trigger.lower()))
        if objects and stamp is None:
            raise self.not_ours()
        return stamp


def _type(kind: pa.DataType) -> str:
    if kind == pa.uint64():  # SQLite's integers are signed, and it would round the largest.
        return "TEXT"
    names = {
        pa.types.is_boolean: "BOOLEAN",
        pa.types.is_integer: "INTEGER",
        pa.types.is_floating: "REAL",
        pa.types.is_decimal: "NUMERIC",
        pa.types.is_timestamp: "TIMESTAMP",
        pa.types.is_date: "DATE",
        is_bytes: "BLOB",
    }
    return next((name for fits, name in names.items() if fits(kind)), "TEXT")


def _storable(column: pa.Array) -> pa.Array:
    is_native = _type(column.type) in ("BOOLEAN", "INTEGER", "REAL", "BLOB")
    return column if is_native else text(column)
