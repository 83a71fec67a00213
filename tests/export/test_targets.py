"""What holds for every kind of target."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnm_core import export
from nnm_core.errors import ExportError, InputError
from nnm_core.settings.commands import RunSettings
from tests.export.conftest import KINDS, TABLE, only, same_rows
from tests.samples import demo

# Stops for good once it has handed over its first batch, and says so.
STALLING_WRITER = """
import sys, time
from pathlib import Path
import pyarrow as pa
from nnm_core import export
from nnm_core.export.published import PublishedTable
from nnm_core.settings.commands import RunSettings

whole = PublishedTable.batches
def stalling(self, *conversions):
    reader = whole(self, *conversions)
    def batches():
        for number, batch in enumerate(reader):
            if number == 2:
                print("stalled", flush=True)
                time.sleep(600)
            yield batch
    return pa.RecordBatchReader.from_batches(reader.schema, batches())
PublishedTable.batches = stalling

run, address, table = sys.argv[1:]
settings = RunSettings(exports=[address], export_table=table or None)
export.deliver(export.check("demo", Path(run).parents[1], settings), Path(run))
"""


def stored(table, out, number=1):
    """A run folder with no more than an export reads."""
    run = out / "runs" / f"{number:04d}-20270101T000000Z"
    run.mkdir(parents=True)
    pq.write_table(pa.table(table), run / "ratings.parquet", row_group_size=5000)
    (run / "manifest.json").write_text(str(uuid.uuid4()))
    return run


def constant(value, size):
    return {"user": np.arange(size), "item": np.arange(size), "rating": np.full(size, value)}


def checked(place, run, source="demo", **settings):
    return export.check(source, run.parents[1], RunSettings(**place.settings, **settings))


def deliver(place, run):
    return export.deliver(checked(place, run), run)


def test_deliver_replace_and_take_back(place, two_runs, tmp_path):
    out = shutil.copytree(two_runs, tmp_path / "out", symlinks=True)
    first, second = sorted((out / "runs").iterdir())
    for run in (first, second):
        assert f"Delivered run {run.name}" in deliver(place, run)[0]
        same_rows(place.read(), pd.read_parquet(run / "ratings.parquet"))
    assert "already" in deliver(place, second)[0]
    for run in (first, second):
        export.deliver_again(run, [place.address])
        same_rows(place.read(), pd.read_parquet(run / "ratings.parquet"))


def test_what_the_user_made_is_left_alone_even_if_it_appears_after_the_check(place, tmp_path):
    run, own = stored(constant(1.0, 5), tmp_path / "out"), demo(20).astype("int64")
    targets = checked(place, run)
    place.write(own)
    with pytest.raises(InputError, match="replaces only what it created"):
        checked(place, run)
    with pytest.raises(ExportError, match="replaces only what it created"):
        export.deliver(targets, run)
    same_rows(place.read(), own)


def test_the_source_is_never_a_target_though_nnm_made_it(place, tmp_path):
    run = stored(constant(1.0, 5), tmp_path / "out")
    deliver(place, run)
    table = {"table": TABLE} if place.sql else {}
    with pytest.raises(InputError, match="is the source"):
        checked(place, run, place.address.removeprefix("delta:"), **table)


def test_the_target_follows_a_change_of_columns(place, tmp_path):
    out = tmp_path / "out"
    deliver(place, stored({"user": [1], "item": [2], "rating": [3], "old": [4]}, out))
    table = {"user": ["u7"], "item": [2], "rating": [3.5], "new": [True]}
    deliver(place, stored(table, out, 2))
    same_rows(place.read(), pd.DataFrame(table))


@only(*(kind for kind in KINDS if "csv" not in kind))
def test_text_stays_text(place, tmp_path):
    texts = ["007", "", None, "\\.", 'a,"b"\r\nc', "=1+1", "'); DROP TABLE x; --", "\\N", "日本"]
    table = constant(1.0, len(texts)) | {'it\'s 5% "odd"': texts}
    deliver(place, stored(table, tmp_path / "out"))
    same_rows(place.read(), pd.DataFrame(table))


@only("csv")
def test_csv_quotes_text_and_only_text(place, tmp_path):
    table = {"user": ["007", "", None], "item": [1, 2, 3], "note": ['a,"b"\n', "=1+1", "-5"]}
    deliver(place, stored(table, tmp_path / "out"))
    with open(place.address, newline="") as file:  # noqa: PTH123
        assert file.read() == '"user","item","note"\n"007",1,"a,""b""\n"\n"",2,"=1+1"\n,3,"-5"\n'


def test_every_type_of_column_arrives(place, tmp_path):
    moment = datetime(2024, 2, 1, 3, 4, 5, tzinfo=UTC)
    table = constant(1.0, 1) | {
        "zoned": pa.array([moment], pa.timestamp("ns", "Asia/Tokyo")),
        "naive": pa.array([moment.replace(tzinfo=None)], pa.timestamp("s")),
        "day": [date(2024, 2, 1)],
        "clock": [moment.time()],
        "took": [timedelta(seconds=90)],
        "price": pa.array([Decimal("1.50")], pa.decimal128(8, 2)),
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "kind": pa.array(["a"]).dictionary_encode(),
        "tags": [["x", "y"]],
        "record": [{"a": 1}],
        "raw": [b"\xff\0"],
        "key": pa.array([uuid.UUID(int=7).bytes], pa.uuid()),
        "nothing": pa.nulls(1),
    }
    deliver(place, stored(table, tmp_path / "out"))
    (row,) = place.read().to_dict("records")
    assert list(row) == list(table)
    assert pd.Timestamp(row["zoned"]) == pd.Timestamp(row["naive"]).tz_localize(UTC) == moment
    assert (float(row["price"]), int(row["huge"]), row["kind"]) == (1.5, 2**64 - 1, "a")
    assert row["raw"] in (b"\xff\0", "\\xff00")
    assert row["record"] in ({"a": 1}, '{"a": 1}')
    assert str(row["clock"]).startswith("03:04:05")
    assert pd.Timedelta(row["took"]).total_seconds() == 90
    assert pd.isna(row["nothing"])


def seen(place):
    """None while DuckDB's own lock keeps readers out."""
    try:
        ratings = place.read()["rating"]
    except duckdb.IOException:
        return None
    return len(ratings), *ratings.unique()


def test_a_reader_sees_the_old_table_during_and_after_a_kill(place, tmp_path):
    out = tmp_path / "out"
    deliver(place, stored(constant(1.5, 100), out))
    new = stored(constant(2.5, 20_000), out, 2)
    table = place.settings["export_table"] or ""
    command = [sys.executable, "-c", STALLING_WRITER, new, place.address, table]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer, ThreadPoolExecutor() as pool:
        try:
            stalled, views = pool.submit(writer.stdout.readline), set()
            while not stalled.done():
                views.add(seen(place))
                time.sleep(0.2)
            views.add(seen(place))
        finally:
            os.kill(writer.pid, signal.SIGKILL)
    assert stalled.result() == b"stalled\n"
    assert views - {None} <= {seen(place)} == {(100, 1.5)}
    deliver(place, new)
    assert seen(place) == (20_000, 2.5)


@only(*(kind for kind in KINDS if kind != "duckdb"))  # Its lock is between processes.
def test_two_writers_leave_one_whole_table(place, tmp_path):
    for night in (1, 2):  # They meet at the table's creation, and again at its replacement.
        tables = [(10_000 + night, night + 0.25), (12_000, night + 0.5)]
        runs = [stored(constant(value, size), tmp_path / str(value)) for size, value in tables]
        targets = [checked(place, run) for run in runs]
        with ThreadPoolExecutor() as pool:
            list(pool.map(export.deliver, targets, runs))
        assert seen(place) in tables
