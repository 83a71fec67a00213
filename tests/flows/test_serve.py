import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

import nnm_core

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
WEEK = 7 * 86400


def test_ratings_that_arrive_between_scheduled_runs_are_cleaned(nnm):
    ratings, folder = nnm.ratings, nnm.folder / "etl"
    folder.mkdir()
    early = ratings[ratings["timestamp"] < ratings["timestamp"].min() + 15 * WEEK]
    early.to_csv(folder / "log.csv", index=False)
    (folder / "jobs.toml").write_text("""
        method = "luo"
        [jobs.weekly]
        source = "log.csv"
        out = "clean"
        interval = "3s"
        mode = "seq"
        check = false
    """)

    def completed(rows):
        return nnm.history(
            "select flow_run.name from flow_run join log on flow_run_id = flow_run.id "
            f"where state_name = 'Completed' and message like 'Read {rows:,} rows%'"
        )

    server = nnm.start("serve", "etl/jobs.toml", "--port", 0)
    server.until(lambda: completed(len(early)))
    (nnm.folder / "ratings.csv").replace(folder / "log.csv")
    [(name,)] = server.until(lambda: completed(len(ratings)))
    assert name.startswith("weekly 20")

    family = server.family()
    server.press_ctrl_c()
    assert server.ends().out.endswith("Stopped.\n")
    assert not [member for member in family if member.is_running()]
    assert set(nnm.states()) <= {"Completed", "Cancelled"}
    overlapping = """select 1 from flow_run a join flow_run b
        on b.run_count > 0 and a.start_time < b.start_time and b.start_time < a.end_time"""
    assert not nnm.history(overlapping)

    replay = nnm_core.clean(ratings, method="luo", mode="seq", check=False)
    published = pd.read_parquet(folder / "clean/latest/ratings.parquet")
    assert len(replay.changes) > 0
    assert published["rating"].tolist() == replay.ratings["rating"].tolist()


def test_one_run_catches_up_after_a_power_cut_and_after_downtime(nnm, website):
    (nnm.folder / "jobs.toml").write_text(f"""
        [jobs.monthly]
        source = "{website.source}"
        out = "out"
        interval = "30d"
        method = "gate.hold"
        check = false
    """)
    first = nnm.start("serve", "jobs.toml", "--port", 0)
    first.until(nnm.held)
    assert "Another `nnm serve`" in nnm("serve", "jobs.toml", status=2).err
    first.cut_power()
    assert nnm.states() == ["Running"]

    nnm.release()
    second = nnm.start("serve", "jobs.toml", "--port", 0)
    second.until(lambda: nnm.states() == ["Crashed", "Completed"])
    second.until(lambda: len(nnm.history("select 1 from flow_run where auto_scheduled")) >= 3)
    second.terminate()
    second.ends()

    # The machine stays off for months.
    past = "datetime(expected_start_time, '-200 days') || '.000000'"
    nnm.history(
        f"update flow_run set expected_start_time = {past}, next_scheduled_start_time = {past} "
        "where auto_scheduled"
    )
    third = nnm.start("serve", "jobs.toml", "--port", 0)
    third.until(lambda: nnm.states().count("Completed") == 2)
    assert nnm.states() == ["Crashed", "Completed", "Completed"]
    assert not nnm.history(
        "select 1 from flow_run where expected_start_time < date('now', '-1 day')"
    )
    assert pd.read_parquet(nnm.folder / "out/latest/ratings.parquet")["rating"].max() == 4
    assert b"/ratings.csv" in nnm.all_that_prefect_stored()
    assert website.password.encode() not in nnm.all_that_prefect_stored()


def test_every_mistake_in_a_jobs_file_is_reported_at_the_start(newcomer):
    good = {"source": "'demo'", "interval": "'1h'"}
    mistakes = {
        "Did you mean 'method'": {"methd": "'luo'"},
        "Unknown method": {"method": "'lou'"},
        "Cannot import": {"method": "'absent.module'"},
        "'neighbours'": {"models": "['knn-means:neighbours=3']"},
        "It needs `source`": {"source": None},
        "no file or folder": {"source": "'absent.csv'"},
        "Give one schedule": {"cron": "'0 3 * * *'"},
        "61 * * * *": {"interval": None, "cron": "'61 * * * *'"},
        "never fires": {"interval": None, "cron": "'0 3 30 2 *'"},
        "five fields": {"interval": None, "cron": "'0 0 3 * * *'"},
        "not an Apprise address": {"notify": "['slak://token']"},
        "no effect on luo": {"method": "'luo'", "budget": "0.02"},
        "not a length": {"interval": "'hourly'"},
        "Unknown time zone": {"timezone": "'Mars/Olympus'"},
        "always has a history": {"history": "false"},
        "'demo' writes to": {"out": "'out/demo'"},
    }
    text = (DEPLOYMENTS / "jobs.toml").read_text()
    for number, mistake in enumerate(mistakes.values()):
        keys = good | {"out": f"'{number}'"} | mistake
        text += f"[jobs.j{number}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items() if v)
    (newcomer.folder / "jobs.toml").write_text(text)
    lines = newcomer("serve", "jobs.toml", status=2).err.splitlines()
    for number, (line, message) in enumerate(zip(lines, mistakes, strict=True)):
        assert f"job 'j{number}'" in line
        assert message in line


@pytest.mark.long
def test_the_example_jobs_run_and_a_killed_run_is_crashed(nnm):
    held = "[jobs.held]\nsource = 'demo'\nout = 'held'\ninterval = '30d'\nmethod = 'gate.hold'"
    (nnm.folder / "jobs.toml").write_text((DEPLOYMENTS / "jobs.toml").read_text() + held)
    server = nnm.start("serve", "jobs.toml", "--port", 0)
    os.kill(server.until(nnm.held)[0], signal.SIGKILL)
    server.until(lambda: {"Completed", "Crashed"} <= set(nnm.states()))
    assert (nnm.folder / "out/demo/latest/ratings.parquet").exists()


@pytest.mark.long
def test_the_work_pool_deployments_run_on_a_process_worker(nnm):
    shutil.copy(DEPLOYMENTS / "prefect.yaml", nnm.folder)
    nnm.env["PREFECT_API_URL"] = nnm.start("ui", "--port", 0).ui_address() + "/api"
    prefect = nnm.program("prefect")
    worker = nnm.spawn(prefect, "worker", "start", "--type", "process", "--pool", "nnm")
    worker.until(lambda: nnm.history("select 1 from worker"))
    nnm.spawn(prefect, "--no-prompt", "deploy", "--all").ends()
    for name in ("clean/nightly", "evaluate/on-request"):
        nnm.spawn(prefect, "deployment", "run", name, "--watch", "--watch-interval", 1).ends()
    assert nnm.states() == ["Completed", "Completed"]
    assert (nnm.folder / "out/nightly/latest/ratings.parquet").exists()
    assert (nnm.folder / "out/evaluation/metrics.parquet").exists()
