"""A table in PostgreSQL, refilled by COPY in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.csv as csv

from nnm_core.database import quote, statement
from nnm_core.errors import InputError
from nnm_core.export.databases import DatabaseTable, source_selects, text_literal
from nnm_core.export.published import PublishedTable, common, flat, hexadecimal, is_bytes, signed
from nnm_core.export.target import WAIT_SECONDS, stamp_in, with_stamp
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.formats.postgres import database_errors, postgres_engine

if TYPE_CHECKING:
    from psycopg import Connection

SCHEMES = ("postgres", "postgresql")
_NAME_BYTES = 63
# As PostgreSQL's format_type spells them, so that they can be compared with an existing table's.
_TYPES = {
    pa.bool_(): "boolean",
    pa.int8(): "smallint",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float16(): "real",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.date32(): "date",
}


class _Existing(NamedTuple):
    oid: int
    comment: str | None
    is_table: bool
    is_owned: bool
    #: A table whose rows would change when this one's are deleted.
    cascades_to: str | None


class PostgresTable(DatabaseTable):
    def holds(self) -> str | None:
        with _connected(self.address) as db:
            existing = self._existing(db)
            return stamp_in(existing.comment) if existing else None

    def require_writable(self) -> None:
        if any(len(part.encode()) > _NAME_BYTES for part in self.table.split(".")):
            raise InputError(f"PostgreSQL's names have at most {_NAME_BYTES} bytes: {self.table}")
        with _connected(self.address) as db, db.transaction(force_rollback=True):
            db.execute("SET TRANSACTION READ WRITE")  # A standby refuses.
            self._take_turn(db)
            existing = self._existing(db)
            if existing is None:
                db.execute(f"CREATE TABLE {self.quoted} ()")
            elif not existing.is_owned:
                raise InputError(f"Cannot export to {self.name}: another role owns the table.")

    def is_read_by(self, source: str, settings: SourceSettings) -> bool:
        if source.lower().partition(":")[0].partition("+")[0] not in SCHEMES:
            return False
        with _connected(self.address) as db:
            existing = self._existing(db)
        if existing is None:
            return False
        import psycopg

        # A query locks each table that it reads, also through views. So no SQL is parsed here.
        with _connected(source) as db:
            db.execute("SET default_transaction_read_only = on")
            for select in source_selects(settings):
                with suppress(psycopg.ProgrammingError), db.transaction(force_rollback=True):
                    db.execute(f"{select} LIMIT 0")
                    same = {"oid": existing.oid, "comment": existing.comment}
                    if db.execute(statement("export_postgres_is_read"), same).fetchone():
                        return True
        return False

    def replace(self, published: PublishedTable) -> None:
        types = {field.name: _type(field.type) for field in published.batches(signed).schema}
        with _connected(self.address) as db, db.transaction():
            self._take_turn(db)
            if existing := self._existing(db):
                # Not TRUNCATE: it blocks readers, and shows an empty table to an older snapshot.
                db.execute(f"DELETE FROM {self.quoted}")
                self._follow(db, existing.oid, types)
            else:
                db.execute(self.create(types))
            columns = ", ".join(map(quote, types))
            with db.cursor().copy(
                f"COPY {self.quoted} ({columns}) FROM STDIN (FORMAT csv)"
            ) as copy:
                for batch in published.batches(common, flat, hexadecimal):
                    lines = pa.BufferOutputStream()
                    csv.write_csv(batch, lines, csv.WriteOptions(include_header=False))
                    copy.write(memoryview(lines.getvalue()))
            comment = with_stamp(existing.comment if existing else None, published.stamp)
            db.execute(f"COMMENT ON TABLE {self.quoted} IS {text_literal(comment)}")

    def _take_turn(self, db: "Connection[Any]") -> None:
        """Wait for other deliveries to a table of this name, which may not exist yet."""
        db.execute(statement("export_postgres_turn"), {"name": self.table.rpartition(".")[2]})

    def _existing(self, db: "Connection[Any]") -> _Existing | None:
        row = db.execute(statement("export_postgres_table"), {"name": self.quoted}).fetchone()
        if row is None:
            return None
        existing = _Existing(*row)
        if not existing.is_table or stamp_in(existing.comment) is None:
            raise self.not_ours()
        if existing.cascades_to:
            raise InputError(
                f"Replacing the rows of {self.name} would change {existing.cascades_to}, through "
                "a foreign key with an ON DELETE action. Drop that key, or export to another table."
            )
        return existing

    def _follow(self, db: "Connection[Any]", oid: int, types: dict[str, str]) -> None:
        """Give the table the source's columns. Those that fill themselves are the user's own."""
        wanted = {
            name.encode()[:_NAME_BYTES].decode(errors="ignore"): types[name] for name in types
        }
        changes = []
        for name, kind, fills_itself in db.execute(statement("export_postgres_columns"), [oid]):
            new_kind = wanted.pop(name, None)
            if new_kind is None and not fills_itself:
                changes.append(f"DROP COLUMN {quote(name)}")
            elif new_kind not in (None, kind):
                changes.append(f"ALTER COLUMN {quote(name)} TYPE {new_kind} USING NULL")
        changes += [f"ADD COLUMN {quote(name)} {kind}" for name, kind in wanted.items()]
        if changes:
            db.execute(f"ALTER TABLE {self.quoted} {', '.join(changes)}")


@contextmanager
def _connected(address: str) -> Iterator["Connection[Any]"]:
    engine = postgres_engine(address)
    with database_errors(address), engine.connect() as connection:
        db: Any = connection.connection.driver_connection
        db.autocommit = True
        # After waiting for its turn, a delivery must see what the one before it wrote.
        db.execute("SET default_transaction_isolation = 'read committed'")
        db.execute(f"SET lock_timeout = '{WAIT_SECONDS}s'; SET statement_timeout = 0")
        db.execute("SET standard_conforming_strings = on")
        yield db


def _type(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _type(kind.value_type)
    if pa.types.is_decimal(kind):
        return f"numeric({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        return "timestamp with time zone" if kind.tz else "timestamp without time zone"
    if pa.types.is_time(kind):
        return "time without time zone"
    if pa.types.is_duration(kind):
        return "interval"
    if pa.types.is_nested(kind):
        return "jsonb"
    if isinstance(kind, pa.BaseExtensionType):
        return {"arrow.uuid": "uuid", "arrow.json": "jsonb"}.get(kind.extension_name, "text")
    return "bytea" if is_bytes(kind) else _TYPES.get(kind, "text")
