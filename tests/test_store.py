import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.errors import GuardError, StoreError
from nnm_core.explain import answers as explain
from nnm_core.pipeline import order
from nnm_core.settings.commands import JobSettings
from nnm_core.store import history
from nnm_core.store.folder import Folder
from nnm_core.store.manifest import FORMAT_VERSION
from nnm_core.store.workspace import workspace
from tests.limits import assert_within_limits
from tests.samples import demo, latest, publish

# Each format has a seq run in `out` and a bayes run in `bayes`, on the first 300 rows of
# ratings.csv. The reports of format 2 lack their chart script and full paths.
STORED = Path(__file__).parent / "stored"
FORMATS = [f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def numbers(out):
    return [int(name[:4]) for name in Folder(out).names()]


def current(out):
    return int(Folder(out).current_name()[:4])


@pytest.mark.parametrize("method", ["luo", "omahony", "none"])
def test_a_run_holds_what_the_library_returns(tmp_path, out, method, monkeypatch):
    monkeypatch.setattr("nnm_core.sources.table.BATCH_ROWS", 700)
    frame = demo().assign(item=lambda table: table["item"].map("{:04d}".format), note="a, b")
    publish(pd.concat([frame[:1], frame]), tmp_path, method=method, check=True)
    result = nnm.clean(frame, method=method)
    pd.testing.assert_frame_equal(latest(out), result.ratings.reset_index(drop=True))
    pd.testing.assert_frame_equal(
        latest(out, "changes").astype(str), result.changes.reset_index(drop=True).astype(str)
    )
    assert latest(out, "scores")["score"].tolist() == result.scores.tolist()
    assert latest(out, "metrics")["gain"].equals(result.metrics["gain"])
    manifest = json.loads((out / "latest/manifest.json").read_text())
    counts = manifest["counts"]
    assert (counts["source"], counts["rejected"]) == (3001, len(latest(out, "rejected")))
    assert counts["source"] == len(latest(out)) + 1 + counts["removed"]
    assert sorted(path.name for path in (out / "latest").iterdir()) == manifest["files"]
    assert (out / "latest").readlink() == Path("runs") / manifest["run"]


def test_profiles_hold_each_users_class_shares(tmp_path, out):
    frame = demo()
    publish(frame, tmp_path)
    expected = (frame["rating"] >= 4).groupby(frame["user"]).mean()
    assert latest(out, "users").set_index("user")["high"].to_dict() == expected.to_dict()


def test_an_unchanged_source_is_a_no_op_and_corrections_never_pile_up(tmp_path, out):
    frame = demo()
    publish(frame[:2900], tmp_path)
    assert "Nothing to do" in publish(frame[:2900], tmp_path, threads=1).lines[0]
    publish(frame, tmp_path)
    assert latest(out).equals(nnm.clean(frame, method="luo", check=False).ratings)
    publish(frame, tmp_path, method="bag")
    assert numbers(out) == [1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (2399, {}, "lost 20% of its rows"),
        (2900, {"max_changed": 0.01}, "--max-changed allows 1.00%"),
        (2900, {"require_gain": True, "check": True, "method": "none"}, "verdict is unclear"),
    ],
)
def test_guards_refuse_unless_forced(tmp_path, out, rows, settings, message):
    publish(demo(), tmp_path)
    with pytest.raises(GuardError, match=message) as refusal:
        publish(demo()[:rows], tmp_path, **settings)
    assert (refusal.value.exit_status, numbers(out), current(out)) == (3, [1], 1)
    publish(demo()[:rows], tmp_path, **settings, force=True)
    assert len(latest(out)) == rows


def test_guards_let_a_good_run_through(tmp_path, out):
    publish(demo(20_000), tmp_path)
    guards = {"max_changed": 0.1, "require_gain": True, "check": True}
    publish(demo(20_000)[:16_000], tmp_path, method="bayes", models=["nmf"], **guards)
    assert current(out) == 2


def test_rollback_returns_to_the_run_that_was_replaced(tmp_path, out):
    for seed in range(3):
        publish(demo(500, seed), tmp_path)
    history.rollback(out, None)
    publish(demo(500, 9), tmp_path)
    history.rollback(out, None)
    assert current(out) == 2
    assert [row["run"].endswith("(latest)") for row in history.runs(out).table] == [0, 1, 0, 0]
    history.rollback(out, "1")
    with pytest.raises(nnm.InputError, match="no earlier run"):
        history.rollback(out, None)
    with pytest.raises(nnm.InputError, match="There is no run"):
        history.rollback(out, "../..")
    assert current(out) == 1


def test_pruning_spares_the_current_run_and_other_peoples_files(tmp_path, out):
    for seed in range(4):
        publish(demo(500, seed), tmp_path)
    folder = Folder(out)
    (folder.run(folder.names()[0]) / "notes.txt").write_text("mine")
    (out / "runs/mine").mkdir()
    history.rollback(out, "2")
    publish(demo(500, 1), tmp_path, keep=1)
    assert (numbers(out), current(out)) == ([1, 2, 4], 2)
    assert (out / "runs/mine").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format_version": 3}', "format version 3")],
)
def test_an_unreadable_manifest_is_refused_and_left_alone(tmp_path, out, text, message):
    publish(demo(500), tmp_path)
    publish(demo(500, 1), tmp_path)
    manifest = (out / "latest/manifest.json").resolve()
    manifest.write_text(text)
    with pytest.raises(StoreError, match=message):
        publish(demo(500, 2), tmp_path)
    history.rollback(out, None)
    publish(demo(500, 2), tmp_path, keep=1)
    assert (numbers(out), manifest.read_text()) == ([2, 3], text)


def test_a_second_writer_and_a_foreign_latest_are_refused(tmp_path, out):
    with workspace(out), pytest.raises(StoreError, match="Another run"):
        publish(demo(500), tmp_path)
    out.mkdir()
    (out / "latest").write_text("mine")
    with pytest.raises(StoreError, match="not a link"):
        publish(demo(500), tmp_path, rebuild=True)
    assert (out / "latest").read_text() == "mine"


def test_bad_input_leaves_no_folder(tmp_path, out):
    with pytest.raises(nnm.InputError):
        publish(demo(500).drop(columns="rating"), tmp_path)
    assert not out.exists()


@pytest.mark.parametrize("version", FORMATS)
def test_stored_folders_still_open_and_continue(tmp_path, out, version):
    shutil.copytree(STORED / version / "out", out, symlinks=True)
    source = STORED / "ratings.csv"
    assert history.runs(out).table[0]["published"] == "300"
    change = latest(out, "changes").iloc[0]
    explained = explain.run(out, str(change["user"]), str(change["item"]))
    assert change["reason"] in " ".join(explained.lines)

    settings = {"predictor": "baseline", "mode": "seq", "check": False}
    outcome = order.run(str(source), out, JobSettings(**settings))
    assert "Continued" in " ".join(outcome.lines)
    pd.testing.assert_frame_equal(latest(out), nnm.clean(source, **settings).ratings)


@pytest.mark.parametrize("version", FORMATS)
def test_stored_corrections_of_bayes_continue(out, version):
    shutil.copytree(STORED / version / "bayes", out, symlinks=True)
    old = latest(out, "changes").set_index(["user", "item"])["corrected"]
    frame = pd.read_csv(STORED / "ratings.csv")[:310]
    counts = nnm.run(frame, out, method="bayes", check=False).counts
    after = latest(out).set_index(["user", "item"])["rating"]
    assert counts.kept == (after[old.index] == old).sum() > len(old) / 2
    assert_within_limits(frame, after.to_numpy(), latest(out, "scores")["expected"], 4, 0.1)
    history.rollback(out, None)
    assert len(latest(out)) == 300


def test_an_option_that_the_stored_run_did_not_know_lets_it_continue(tmp_path, out):
    frame = demo(weeks=8)
    publish(frame[:2800], tmp_path, method="yera", mode="seq")
    manifest = json.loads((out / "latest/manifest.json").read_text())
    assert not {"budget", "threshold", "last"} & {*manifest["rules"], *manifest["settings"]}
    del manifest["rules"]["delta"]
    (out / "latest/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(nnm.InputError, match="delta was None, now 2"):
        publish(frame, tmp_path, method="yera:delta=2", mode="seq")
    assert "Continued" in repr(publish(frame, tmp_path, method="yera", mode="seq"))


def test_an_error_in_the_users_code_is_not_blamed_on_the_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match="weights"):
        publish(demo(500), tmp_path, method=lambda ratings: (tmp_path / "weights").read_text())


def test_a_users_own_link_is_never_replaced(tmp_path, out):
    out.mkdir()
    (out / "latest").symlink_to(tmp_path)
    with pytest.raises(StoreError, match="not a link that nnm made"):
        publish(demo(500), tmp_path, rebuild=True)
    assert (out / "latest").readlink() == tmp_path


def test_without_the_link_the_guards_still_hold(tmp_path, out):
    publish(demo(), tmp_path)
    (out / "latest").unlink()
    with pytest.raises(GuardError, match="lost 50%"):
        publish(demo()[:1500], tmp_path)
    assert publish(demo(), tmp_path).published
    assert len(latest(out)) == 3000


@pytest.mark.parametrize("link", ["folder", "text", "missing"])
def test_a_copied_folder_still_answers(tmp_path, out, link):
    first = publish(demo(500), tmp_path)
    publish(demo(500), tmp_path, method="bag")
    history.rollback(out, None)
    copy = shutil.copytree(out, tmp_path / "copy")
    if link != "folder":
        shutil.rmtree(copy / "latest")
    if link == "text":
        (copy / "latest").write_text(f"runs/{first.path.name}")
    marked = [row["method"] for row in history.runs(copy).table if "(latest)" in row["run"]]
    assert marked == ["bag" if link == "missing" else "luo"]
    assert "User 1" in explain.run(copy, "1", None).lines[0]


def test_the_output_folder_is_taken_as_it_was_meant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run = nnm.run(demo(500), "~/out\n", method="none", check=False)
    assert run.path.parent == tmp_path / "home/out/runs"
    for address in "postgresql://ann:hunter2@db/shop", Path("s3://ann:hunter2@bucket/key"):
        with pytest.raises(nnm.InputError, match="not an address") as refusal:
            nnm.run(demo(500), address)
        assert "hunter2" not in str(refusal.value)
    with pytest.raises(nnm.InputError, match="inside a published run"):
        nnm.run(demo(500), "~/out/latest/more")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_no_text_of_a_query_or_a_condition_is_stored(tmp_path, out):
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
        demo(500).to_sql("ratings", db, index=False)
    query = "SELECT * FROM ratings WHERE 'hunter2' <> ''"
    options = {"query": query, "protect": "item::VARCHAR = 'swordfish'", "method": "luo"}
    run = nnm.run(tmp_path / "shop.sqlite", out, **options, check=False)
    stored = b"".join(path.read_bytes() for path in run.path.iterdir()) + repr(run).encode()
    assert b"FROM ratings WHERE" in stored
    assert not re.search(b"hunter2|swordfish", stored)


@pytest.mark.parametrize("method", ["luo", "omahony", "bayes", "yera:mode=seq"])
def test_protected_rows_stay_with_every_method(method):
    frame = demo(weeks=4)
    free = nnm.clean(frame, method=method, check=False).changes
    changes = nnm.clean(frame, method=method, check=False, protect="item % 2 = 0").changes
    assert set(free["item"] % 2) == {0, 1}
    assert set(changes["item"] % 2) == {1}
