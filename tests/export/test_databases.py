import subprocess
import sys
import traceback

import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core import export
from nnm_core.errors import ExportError, InputError
from nnm_core.settings.commands import RunSettings
from tests.export.conftest import DATABASES, QUOTED, TABLE, only
from tests.export.test_targets import checked, constant, deliver, seen, stored
from tests.postgres_server import PASSWORD
from tests.samples import demo

INDEXES = {
    "postgresql": "SELECT indexname FROM pg_indexes WHERE schemaname = 'public'",
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'index'",
    "duckdb": "SELECT index_name FROM duckdb_indexes()",
}


@pytest.fixture
def out(place, tmp_path):
    deliver(place, stored(constant(1.5, 10), tmp_path / "out"))
    return tmp_path / "out"


@only(*DATABASES)
def test_indexes_and_views_stay_also_when_a_column_is_added(place, out):
    place.sql(
        f'CREATE UNIQUE INDEX pairs ON {QUOTED} ("user", item)',
        f"CREATE VIEW total AS SELECT sum(rating) AS total FROM {QUOTED}",
    )
    for number, more in (2, {}), (3, {"note": ["a"] * 20}):
        deliver(place, stored(constant(float(number), 20) | more, out, number))
        assert place.sql("SELECT * FROM total").squeeze() == 20 * number
        assert place.sql(INDEXES[place.address.partition(":")[0]]).squeeze() == "pairs"


@only(*DATABASES)
def test_a_load_that_fails_half_way_changes_nothing(place, out):
    place.sql(f"CREATE UNIQUE INDEX users ON {QUOTED} (item)")
    with pytest.raises(ExportError, match="is published, but not delivered"):
        deliver(place, stored(constant(2.5, 6000) | {"item": [*range(5999), 0]}, out, 2))
    assert seen(place) == (10, 1.5)


@only(*DATABASES)
def test_a_table_that_the_user_made_anew_is_theirs(place, out):
    place.sql(f"DROP TABLE {QUOTED}")
    place.write(demo(20).astype("int64"))
    with pytest.raises(InputError, match="only what it created"):
        deliver(place, stored(constant(2.5, 5), out, 2))


@only(*DATABASES)
def test_a_source_may_share_the_database_but_not_read_the_export(place, out):
    place.sql(f"CREATE VIEW recent AS SELECT * FROM {QUOTED}", "CREATE TABLE raw (rating int)")
    (run,) = (out / "runs").iterdir()
    assert checked(place, run, place.address, table="raw")
    for source in {"table": "recent"}, {"query": f"SELECT r.* FROM {QUOTED} AS r, raw;"}:
        with pytest.raises(InputError, match="is the source"):
            checked(place, run, place.address, **source)


@only("duckdb")
def test_duckdb_waits_for_another_process(place, out):
    path = place.address.removeprefix("duckdb:///")
    script = "import duckdb, sys, time; db = duckdb.connect(sys.argv[1]); print(); time.sleep(1)"
    with subprocess.Popen([sys.executable, "-uc", script, path], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        deliver(place, stored(constant(2.5, 5), out, 2))
    assert seen(place) == (5, 2.5)


@only("postgresql")
def test_postgres_keeps_grants_comments_own_columns_and_open_snapshots(place, out):
    import psycopg

    comment = "SELECT obj_description(oid) FROM pg_class WHERE relname LIKE 'Clean%'"
    place.sql(
        f"GRANT SELECT ON {QUOTED} TO PUBLIC",
        f"ALTER TABLE {QUOTED} ADD doubled float8 GENERATED ALWAYS AS (2 * rating) STORED",
        f"COMMENT ON TABLE {QUOTED} IS 'For training.\n{place.sql(comment).squeeze()}'",
    )
    with psycopg.connect(place.address) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        deliver(place, stored(constant(2.5, 5), out, 2))
        assert reader.execute(f"SELECT count(*) FROM {QUOTED}").fetchone() == (10,)
    assert list(place.read()["doubled"]) == [5] * 5
    assert place.sql(f"SELECT has_table_privilege('public', '{QUOTED}', 'SELECT')").squeeze()
    assert place.sql(comment).squeeze().startswith("For training.\nExported by nnm from run 0002")


@only("postgresql")
def test_postgres_refuses_to_delete_from_the_users_tables_by_cascade(place, out):
    place.sql(
        f"CREATE UNIQUE INDEX ON {QUOTED} (item)",
        f"CREATE TABLE notes (item bigint REFERENCES {QUOTED} (item) ON DELETE CASCADE)",
    )
    with pytest.raises(InputError, match="would change notes"):
        deliver(place, stored(constant(2.5, 5), out, 2))


@only("postgresql")
def test_postgres_is_checked_without_showing_the_password(place, tmp_path):
    wrong = place.address.replace(PASSWORD, "wr0ng-one")
    for address, table, cause in [(wrong, TABLE, "password"), (place.address, "no.such", "schema")]:
        with pytest.raises(InputError, match=cause) as refusal:
            export.check("demo", tmp_path, RunSettings(exports=[address], export_table=table))
        shown = "".join(traceback.format_exception(refusal.value))
        assert PASSWORD not in shown
        assert "wr0ng-one" not in shown


@only("postgresql")
def test_rollback_takes_the_password_from_the_environment(place, out, monkeypatch):
    (first,) = (out / "runs").iterdir()
    deliver(place, stored(constant(2.5, 5), out, 2))
    assert not any(PASSWORD.encode() in p.read_bytes() for p in out.rglob("*") if p.is_file())
    monkeypatch.delenv("PGPASSWORD", raising=False)
    with pytest.raises(ExportError, match="PGPASSWORD"):
        export.deliver_again(first)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    export.deliver_again(first)
    assert seen(place) == (10, 1.5)


@only("postgresql")
@pytest.mark.parametrize("kind", ["smallint", "numeric(3,1)"])
def test_postgres_gets_the_sources_own_types_back(place, tmp_path, kind):
    columns = f'"user" integer, item text, rating {kind}, price numeric(8,2), seen timestamptz'
    rows = ", ".join(f"({u}, '0{i}', {r}, 1.5)" for u, i, r, _ in demo(300).itertuples(index=False))
    place.sql(f"CREATE TABLE raw ({columns})", f"INSERT INTO raw VALUES {rows}")
    settings = {"table": "raw", "method": "luo", "snap": True, "check": False, **place.settings}
    run = nnm.run(place.address, tmp_path / "out", **settings)
    types = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0"
    pd.testing.assert_frame_equal(
        *(place.sql(f"{types} AND attrelid = '{name}'::regclass") for name in ("raw", QUOTED))
    )
    differing = place.sql(f"SELECT * FROM {QUOTED} EXCEPT SELECT * FROM raw")
    assert len(differing) == run.counts.changed > 0
