"""Exports as a part of a run."""

import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nnm_core as nnm
from nnm_core import export
from nnm_core.errors import ExportError, InputError
from nnm_core.export.files import LocalFile
from nnm_core.settings.commands import RunSettings
from nnm_flows.cli.main import main
from tests.export.conftest import only, same_rows
from tests.export.test_targets import constant, deliver, seen, stored
from tests.samples import demo, latest, publish


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_failed_delivery_leaves_the_run_published_and_is_made_up_for(tmp_path, monkeypatch):
    def full_disk(self, published):
        raise OSError(28, "No space left on device")

    exports = {"exports": ["a.csv", "sqlite:///b.db"], "export_table": "clean"}
    with monkeypatch.context() as patch:
        patch.setattr(LocalFile, "replace", full_disk)
        with pytest.raises(ExportError, match=r"(?s)is published.*No space.*Delivered.*b\.db"):
            publish(demo(300), tmp_path, **exports)
    assert not Path("a.csv").exists()
    assert not publish(demo(300), tmp_path, **exports).published
    same_rows(pd.read_csv("a.csv"), latest(tmp_path / "out"))


@pytest.mark.filterwarnings("ignore:Cyclopts application")
def test_the_command_exports_and_rolls_back_from_anywhere(tmp_path, monkeypatch):
    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["nnm", *arguments])
        main()

    for size in (250, 300):
        demo(300)[:size].to_csv("ratings.csv", index=False)
        options = "--method luo --no-check --no-history --export a.csv --export new/b.parquet"
        command("clean", "ratings.csv", "--out", "out", *options.split())
    monkeypatch.chdir("new")
    command("rollback", "../out")
    assert len(pd.read_csv("../a.csv")) == len(pd.read_parquet("b.parquet")) == 250


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("demo", {"exports": ["table.xlsx"]}, "A target is"),
        ("demo", {"exports": ["https://127.0.0.1/table.csv"]}, "A target is"),
        ("demo", {"exports": ["delta:"]}, "A target is"),
        ("demo", {"exports": ["s3://key:secret@bucket/table.csv"]}, "AWS variables"),
        ("demo", {"exports": ["sqlite:///a.db"]}, "give --export-table"),
        ("demo", {"exports": ["a.csv"], "export_table": "a"}, "Give that with --export"),
        ("demo", {"exports": ["sqlite:///data/a.csv"], "export_table": "a"}, "not a database"),
        ("demo", {"exports": ["data/a.csv/b.csv"]}, "not a folder"),
        ("demo", {"exports": ["out/latest/b.csv"]}, "mix with the runs"),
        ("demo", {"exports": ["delta:out"]}, "mix with the runs"),
        ("data", {"exports": ["data/new/clean.csv"]}, "is the source"),
        ("data/*.csv", {"exports": ["data/clean.csv"]}, "is the source"),
        ("**/*.csv", {"exports": ["other/deep/clean.csv"]}, "is the source"),
        ("link.csv", {"exports": ["data/a.csv"]}, "is the source"),
        ("data/a.csv", {"exports": ["delta:data"]}, "is the source"),
    ],
)
def test_a_bad_target_stops_the_run_before_the_source_is_read(tmp_path, source, settings, message):
    Path("data").mkdir()
    Path("data/a.csv").write_text("no ratings at all, and no database either")
    Path("link.csv").symlink_to("data/a.csv")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=message):
        nnm.run(source, "out", **settings)
    assert set(tmp_path.rglob("*")) == before


def test_a_target_beside_a_pattern_or_inside_the_output_folder_is_fine():
    settings = RunSettings(exports=["data/clean.parquet", "out/clean.csv", "./out/clean.csv"])
    assert len(export.check("data/*.csv", Path("out"), settings)) == 2


@only("csv")
def test_a_file_keeps_its_permissions_and_an_edited_one_is_the_users(place):
    deliver(place, stored(constant(1.5, 5), Path("out")))
    Path(place.address).chmod(0o600)
    deliver(place, stored(constant(2.5, 5), Path("out"), 2))
    assert Path(place.address).stat().st_mode & 0o777 == 0o600
    Path(place.address).write_text(Path(place.address).read_text() + "7,7,7\n")
    with pytest.raises(InputError, match="not as nnm exported it"):
        deliver(place, stored(constant(3.5, 5), Path("out"), 3))


@only("csv")
def test_rollback_spares_a_target_that_was_given_up_and_that_of_a_copied_folder(place):
    first, second, third = (stored(constant(n + 0.5, 5), Path("out"), n) for n in (1, 2, 3))
    deliver(place, second)
    assert export.deliver_again(third) == []
    shutil.copytree("out", "copy")
    assert "left as they are" in export.deliver_again(Path("copy/runs", first.name))[0]
    assert seen(place) == (5, 2.5)


@only("delta")
def test_each_delivery_is_one_commit_that_duckdb_and_polars_can_go_back_to(place):
    import polars
    from deltalake import DeltaTable

    runs = [stored(constant(n + 0.5, 4 * n), Path("out"), n) for n in (1, 2)]
    for run in [*runs, runs[1]]:
        deliver(place, run)
    path = place.address.removeprefix("delta:")
    assert [commit["nnm_run"] for commit in DeltaTable(path).history()] == [
        run.name for run in reversed(runs)
    ]
    for version, total in enumerate([4 * 1.5, 8 * 2.5]):
        assert polars.read_delta(path, version=version)["rating"].sum() == total
        rows = duckdb.from_arrow(DeltaTable(path, version).to_pyarrow_dataset())
        assert rows.sum("rating").fetchall() == [(total,)]


@only("s3 parquet", "s3 delta")
def test_s3_is_checked_and_no_key_is_shown(place, bucket, monkeypatch):
    def refusal(address):
        with pytest.raises(InputError) as caught:
            export.check("demo", Path("out"), RunSettings(exports=[address]))
        return str(caught.value)

    assert "NoSuchBucket" in refusal(place.address.replace(bucket, "s3://no-such-bucket"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wr0ng-one")
    assert "403" in refusal(place.address)
    assert "wr0ng-one" not in refusal(place.address)


@pytest.mark.parametrize(
    ("source", "settings", "exported"),
    [
        (pa.int16(), {"snap": True}, pa.int16()),
        (pa.float32(), {"snap": True}, pa.float32()),
        (pa.int8(), {"method": "none"}, pa.int8()),
        (pa.int16(), {"snap": True, "step": 0.5}, pa.float64()),
        # Nothing changes tonight, but fractions may come tomorrow.
        (pa.int16(), {"method": "yera:predictor=baseline,delta=9"}, pa.float64()),
    ],
)
def test_the_rating_keeps_its_type_where_corrections_must_fit_it(source, settings, exported):
    table = pa.table(demo(300))
    table = table.set_column(2, "rating", table["rating"].cast(source))
    nnm.run(table, "out", **{"method": "luo", **settings}, check=False, exports="a.parquet")
    assert pq.read_schema("a.parquet").field("rating").type == exported
    assert pq.read_schema("out/latest/ratings.parquet").field("rating").type == pa.float64()
    same_rows(pd.read_parquet("a.parquet"), latest(Path("out")))
