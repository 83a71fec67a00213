"""From an address to its target. A client library is imported only when a target needs it."""

from importlib.util import find_spec

from nnm_core import s3
from nnm_core.errors import InputError
from nnm_core.export.target import Target, local_path
from nnm_core.secrets import is_address, redact
from nnm_core.settings.source import SourceSettings


def target_at(address: str, table: str | None, settings: SourceSettings) -> Target:
    address = address.strip()
    place = address.removeprefix("delta:")
    scheme, _, rest = place.partition("://") if is_address(place) else ("", "", place)
    kind = scheme.lower().partition("+")[0]
    if kind == "s3":
        s3.split(place)  # Refuses keys in the address, before any message could repeat them.
    if rest and "\0" not in address:
        if place != address:
            if kind in ("", "s3"):
                return _delta(kind, rest, settings)
        elif kind in ("postgres", "postgresql", "sqlite", "duckdb"):
            return _database(kind, address, table)
        elif kind in ("", "s3") and rest.lower().endswith((".parquet", ".csv")):
            return _file(kind, rest, settings)
    raise InputError(
        f"Cannot export to {redact(address)!r}. A target is table.parquet or table.csv, here or "
        "under s3://; delta:PATH or delta:s3://bucket/path; or postgresql://user@host/database, "
        "sqlite:///file or duckdb:///file with --export-table."
    )


def _file(kind: str, place: str, settings: SourceSettings) -> Target:
    from nnm_core.export.files import LocalFile, S3File

    is_csv = place.lower().endswith(".csv")
    return S3File(f"s3://{place}", is_csv, settings) if kind else LocalFile(place, is_csv)


def _delta(kind: str, place: str, settings: SourceSettings) -> Target:
    if not find_spec("deltalake"):
        raise InputError("A Delta table needs an extra: pip install '.[delta]'")
    from nnm_core.export.delta import LocalDelta, S3Delta

    return S3Delta(f"s3://{place}", settings) if kind else LocalDelta(str(local_path(place)))


def _database(kind: str, address: str, table: str | None) -> Target:
    if table is None:
        raise InputError(f"{redact(address)} is a database: give --export-table.")
    if kind.startswith("postgres"):
        from nnm_core.export.postgres import PostgresTable

        return PostgresTable(address, table)
    from nnm_core.export.duck import DuckdbTable
    from nnm_core.export.sqlite import SqliteTable

    file = address.partition("://")[2].removeprefix("/")
    if file in ("", ":memory:"):
        raise InputError(f"An export needs a database file, as in {kind}:///ratings.db.")
    return (SqliteTable if kind == "sqlite" else DuckdbTable)(kind, local_path(file), table)
