import bz2
import errno
import gzip
import io
import json
import lzma
import os
import threading
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from nnm_core.sources import limits

TEXT = b"user,item,rating\n1,10,3\n2,10,4\n"
EXPECTED = [(1, 10, 3), (2, 10, 4)]


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped({"README": "Hello", "__MACOSX/._r": "x", "../r.csv": content}),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_archives(kind, rows, refusal, monkeypatch):
    pack = PACKERS[kind]
    assert rows(pack(TEXT)) == EXPECTED
    assert "cannot be read" in refusal(pack(TEXT)[:-9])
    monkeypatch.setattr(limits, "UNPACKED_FREELY", 1000)
    assert "unpacks to more than" in refusal(pack(b"0" * 2_000_000))


def test_archives_within_archives_end(refusal):
    assert "more than 2 archives" in refusal(gzip.compress(gzip.compress(gzip.compress(TEXT))))


@pytest.mark.parametrize("name", ["a[1].csv", "it's {é} *?%.csv", "-x", "demo", "ml-1m", "\udcff"])
def test_odd_file_names(name, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, {"a1.csv": b"9,9,1\n", name: TEXT}))
    assert rows(name) == EXPECTED


def test_a_folder_called_demo_is_read_unless_it_is_output(read, tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, {"demo/day-1.csv": TEXT}))
    assert len(read("demo")) == 2
    (tmp_path / "demo/day-1.csv").unlink()
    fill(tmp_path, {"demo/runs/0001-20240101T000000Z/r.csv": TEXT})
    assert len(read("demo")) == 50_000


def test_a_pipe(rows, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT], daemon=True).start()
    assert rows(pipe) == EXPECTED


def test_json_lines(read):
    lines = [
        'ing": 4}',
        '{"reviewerID": 7, "asin": 1234567890123456789, "overall": 4.5, "a/b": {"c": [1]}}',
        "",
        '{"overall": "3", "reviewerID": "007", "asin": 2, "late": "é\u2028"}',
        '{"reviewerID": 8, "asin": 2, "overall": null}',
        "[1, 2, 3]",
    ]
    table = read("\r\n".join(lines), max_unreadable=1)
    assert table.batches().read_all().to_pydict() == {
        **{"reviewerID": ["7", "007"], "asin": [1234567890123456789, 2], "overall": [4.5, 3]},
        **{"a/b": ['{"c":[1]}', None], "late": [None, "é\u2028"]},
    }
    assert table.rejected["line"].to_pylist() == [1, 5, 6]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array(indent, rows, refusal):
    records = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in EXPECTED]
    assert rows(json.dumps(records, indent=indent).encode()) == EXPECTED
    assert "JSON" in refusal(json.dumps(records, indent=indent).encode()[:-9])


def test_a_workbook(read, rows, refusal):
    cells = [["Ratings"], [], [None, "User", "Item", "Stars", "Date"]]
    cells += [[None, "007", 10, 3.5, datetime(2024, 2, 1, 0, 0, 5)], []]
    cells += [[None, 8, 20, "n/a", 1], [None, 8, 123456789012345, "4", datetime(2024, 2, 1)]]
    content = workbook(notes=[["Made by Ann"]], ratings=cells)
    expected = [("007", 10, 3.5, 1706745605), ("8", 123456789012345, 4, 1706745600)]
    assert rows(content, max_unreadable=1) == expected
    assert read(content, max_unreadable=1).rejected["line"].to_pylist() == [6]
    two = workbook(a=[[1, 2, 3]], b=[[4, 5, 1]])
    assert "--sheet: 'a', 'b'" in refusal(two)
    assert rows(two, sheet="b") == [(4, 5, 1)]
    assert "no sheet 'c'" in refusal(two, sheet="c")
    assert "lost digits" in refusal(workbook(a=[[1234567890123456789, 2, 3]]))
    assert "workbook" in refusal(zipped({"xl/workbook.xml": "<"}))


def test_a_cell_in_the_far_corner_is_refused(refusal):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["ZZ100000"] = 1
    book.save(content)
    assert "ZZ100000" in refusal(content.getvalue())


def test_a_folder_of_daily_files(read, tmp_path):
    last = pd.DataFrame({"user": [3], "item": [10], "rating": [2]}).to_parquet()
    files = {"day-9.csv": TEXT, "day-10.csv.gz": gzip.compress(b"Rating;userId;item;x\n5;1;10;y\n")}
    files |= {"day-11.csv": b"", "day-12.csv": b"user,item,rating\n", "later/13.parquet": last}
    files |= {"README.txt": b"Hi", ".hidden": b"?", "_SUCCESS": b"?", "day-14.csv.tmp": b"?"}
    folder = fill(tmp_path / "in [2024]", files)
    table = read(folder, repeats="latest")
    assert table.batches().read_all().to_pydict() == {
        **{"user": [2, 1, 3], "item": [10, 10, 10], "rating": [4, 5, 2], "x": [None, "y", None]}
    }
    assert table.rejected.select(["file", "line"]).to_pylist() == [
        {"file": str(folder / "day-9.csv"), "line": 2}
    ]
    assert len(read(tmp_path / "*" / "day-1*")) == 1


def test_parquet_files_whose_types_differ(rows, tmp_path):
    days = {"a": (1, 10, 3), "b": ("007", 2**40, 4.5)}
    for name, row in days.items():
        pd.DataFrame([row], columns=["user", "item", "rating"]).to_parquet(tmp_path / name)
    assert rows(tmp_path) == [("1", 10, 3), days["b"]]


def test_other_tables_in_a_folder(read, refusal, tmp_path):
    files = {"ratings.csv": TEXT, "movies.csv": b"movieId,title\n10,Up\n"}
    for source in (zipped(files), fill(tmp_path / "a", files)):
        assert read(source).notes == ["Left out, as not the ratings: movies.csv."]
    odd_day = fill(tmp_path / "b", {"1.csv": TEXT, "2.csv": b"user,item,points\n1,2,3\n"})
    assert "2.csv: Found no rating column" in refusal(odd_day)
    no_header = fill(tmp_path / "c", {"ratings-1.csv": TEXT, "extra.csv": b"1,2,3\n"})
    assert "extra.csv: Nothing shows" in refusal(no_header)


def test_output_is_never_read_back(rows, refusal, tmp_path):
    other = b"user,item,rating\n9,9,1\n"
    files = {"a.csv": TEXT, "out/runs/1/r.csv": other, "out/mine.csv": b"user,item,rating\n3,9,1"}
    files |= {"old/latest/manifest.json": b'{"nnm_version": "0"}', "old/latest/r.csv": other}
    files |= {"study/.nnm-study": b"1f pairs.csv\n", "study/pairs.csv": other}
    fill(tmp_path, files)
    out = tmp_path / "out"
    (out / "latest").symlink_to("runs/1")
    for source in (tmp_path, tmp_path / "**" / "*.csv"):
        assert rows(source, exclude=out) == [*EXPECTED, (3, 9, 1)]
    assert "output folder" in refusal(out / "latest" / "r.csv", exclude=out)
    assert "no data files" in refusal(tmp_path / "old")
    assert rows(tmp_path / "old/latest/r.csv", exclude=out) == [(9, 9, 1)]


def test_a_full_scratch_disk_is_not_blamed_on_the_source(read, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.mkdtemp", full)
    with pytest.raises(OSError, match="No space"):
        read(TEXT)


def test_sources_that_are_not_there(refusal, tmp_path):
    assert "no file or folder" in refusal(tmp_path / "a.csv")
    assert "No file matches" in refusal(tmp_path / "*.csv")
    assert "no data files" in refusal(tmp_path)
    assert "cannot be read" in refusal("x" * 5000)
    assert "may start with" in refusal("ftp://host/ratings.csv")
    assert "for databases" in refusal(TEXT, table="ratings")
