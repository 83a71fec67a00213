import io
import sys
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnm_core.errors import UnreachableError
from nnm_core.sources import demo
from nnm_core.sources.formats import text
from tests.sources.test_files import fill

RATINGS = demo.generate(200).drop(columns=["truth", "timestamp"])
BARE = RATINGS.to_csv(index=False, header=False).encode()
LINKS = RATINGS.assign(rating=1).to_csv(index=False, header=False).encode()


def test_side_files(read, refusal, tmp_path):
    years = RATINGS.assign(rating=1999).to_csv(index=False, header=False).encode()
    folders = {
        "links": {"train.txt": BARE, "edges.txt": LINKS},
        "details": {"ratings.txt": BARE, "films.txt": years},
        "titles": {"ratings.dat": BARE, "movies.dat": b"1::Up::Comedy\n" * 300},
        "history": {"ratings.txt": BARE, "history.txt": BARE},
    }
    for name, files in folders.items():
        table = read(fill(tmp_path / name, files))
        assert (table.source_rows, table.notes[0][-12:]) == (200, f": {list(files)[1]}."[-12:])
    assert "more.txt" in refusal(fill(tmp_path / "a", {"ratings.txt": BARE, "more.txt": BARE}))
    assert "history" in refusal(fill(tmp_path / "c", {"history.txt": BARE, "new.txt": BARE}))
    days = {"day-1.txt": BARE, "day-2.txt": b"900,1,1\n", "extra.txt": b"901,1,1\n"}
    assert len(read(fill(tmp_path / "b", days))) == 202


def test_partitions_are_columns(read, refusal, tmp_path):
    parts = [RATINGS.assign(country=name, year=2024) for name in ("DE", "a/b")]
    parts[1]["rating"] = 6 - parts[1]["rating"]
    pd.concat(parts).to_parquet(tmp_path / "t", partition_cols=["country", "year"], index=False)
    assert "They differ in the column 'country'" in refusal(tmp_path / "t")
    fill(tmp_path, {"t/_temporary/0/part-0.parquet": b"half"})
    found = read(tmp_path / "t" / "*" / "*" / "*.parquet", repeats="latest").to_frame()
    assert found[["country", "year"]].drop_duplicates().to_numpy().tolist() == [["a/b", 2024]]
    by_stars = tmp_path / "stars"
    RATINGS.astype(int).to_parquet(by_stars, partition_cols=["rating"], index=False)
    assert read(by_stars).arrays().values.sum() == RATINGS["rating"].sum()


def test_a_folder_gives_the_time_only_where_the_files_have_none(read, tmp_path):
    fill(tmp_path, {"a/date=2024-01-02/0.csv": b"1,1,3\n"})
    fill(tmp_path, {"b/date=2024-01-02/0.csv": b"user,item,rating,time\n1,1,3,1000000000\n"})
    assert read(tmp_path / "a").arrays().times.tolist() == [1704153600]
    assert read(tmp_path / "b").columns.time == "time"
    assert read(tmp_path / "b", time_column="date").arrays().times.tolist() == [1704153600]


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_an_id_that_one_file_has_as_a_float(writer, rows, tmp_path):
    days = [{"user": [1, 2**60 + 1], "item": 1}, {"user": [1.0, None], "item": 2}]
    for number, day in enumerate(days):
        getattr(pd.DataFrame(day).assign(rating=3), writer)(tmp_path / str(number), index=False)
    assert rows(tmp_path, max_unreadable=1) == [(1, 1, 3), (2**60 + 1, 1, 3), (1, 2, 3)]


def test_sparks_end_of_time(read, tmp_path):
    end = datetime(9999, 12, 31)
    table = pa.table({"user": [1], "item": [1], "rating": [3], "valid_to": [end]})
    pq.write_table(table, tmp_path / "r", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "r").rows["valid_to"].to_pylist() == [end]


def test_a_delta_table_is_read_by_its_log(read, refusal, tmp_path, monkeypatch):
    deltalake = pytest.importorskip("deltalake")
    path = tmp_path / "a b#%41" / "table"
    place = path.as_uri()
    for half in (RATINGS[:100], RATINGS[100:]):
        rows = pa.table(half.assign(shop=(half["item"] % 2).astype(str)).reset_index(drop=True))
        deltalake.write_deltalake(place, rows, mode="append", partition_by="shop")
    deltalake.DeltaTable(place).delete("rating = 1")
    table = read(path)
    found = table.to_frame().sort_values(["user", "item"], ignore_index=True)
    expected = RATINGS.query("rating > 1").sort_values(["user", "item"], ignore_index=True)
    pd.testing.assert_frame_equal(found.drop(columns="shop"), expected)
    assert {read(f"delta:{path}").fingerprint for _ in range(3)} == {table.fingerprint}
    for part in (path.parent, path / "shop=1", path / "*" / "*.parquet"):
        assert "a Delta table" in refusal(part)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "[delta]" in refusal(path)


@pytest.mark.parametrize("feature", [{}, {"delta.enableDeletionVectors": "true"}])
def test_the_last_commit_of_a_delta_table_is_the_latest(feature, read, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for day in range(4):
        rows = pa.table({"user": [1], "item": [1], "rating": [day + 1], "time": [10**9 + day]})
        deltalake.write_deltalake(tmp_path, rows, mode="append", configuration=feature)
    table = read(tmp_path, repeats="latest", time_column=None if feature else "none")
    assert table.arrays().values.tolist() == [4]
    assert ("no set order" in table.notes[1]) == bool(feature)


@pytest.mark.parametrize(
    ("log", "kind"),
    [(".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_other_table_formats_are_refused_by_name(log, kind, refusal, tmp_path):
    files = {f"t/{log}": b"{}", "t/data/0.csv": BARE}
    fill(tmp_path / "in", files)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    for source in (tmp_path / "in/t", tmp_path / "in/t/data", content.getvalue()):
        assert kind in refusal(source)


@pytest.mark.parametrize("source", ["1.csv", "."])
@pytest.mark.parametrize("new", [BARE[:50], BARE.replace(b"3", b"4")], ids=["shorter", "as long"])
def test_a_file_that_is_rewritten_meanwhile(source, new, read, tmp_path, monkeypatch):
    fill(tmp_path, {"1.csv": BARE, "2.csv": b"900,1,3\n"})
    parse = text._parse

    def parse_while_writing(*arguments):
        (tmp_path / "1.csv").write_bytes(new)
        return parse(*arguments)

    monkeypatch.setattr(text, "_parse", parse_while_writing)
    with pytest.raises(UnreachableError, match="changed while"):
        read(tmp_path / source)
