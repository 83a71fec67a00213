"""`nnm serve` and the Prefect server each go away, and come back."""

import os
import signal
import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest

pytestmark = pytest.mark.long

HELD = ("clean", "ratings.csv", "--out", "out", "--method", "gate.hold", "--no-check")
SERVE = ("serve", "jobs.toml", "--port", 0)
# Loaded into every Python process: a lease is renewed every three seconds, not every four minutes.
HASTY_LEASES = """
import importlib.abc, importlib.util, sys

class Hasten(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name == "nnm_flows.flows":
            import prefect.concurrency._leases as leases
            leases._RENEWAL_FRACTION = 0.01

sys.meta_path.insert(0, Hasten())
"""


@pytest.fixture
def nnm(nnm, webhook):
    (nnm.folder / "jobs.toml").write_text(f"""
        [jobs.monthly]
        source = "ratings.csv"
        out = "out"
        interval = "30d"
        method = "gate.hold"
        check = false
        notify = ["{webhook.address}"]
    """)
    (nnm.folder / "hasty").mkdir()
    (nnm.folder / "hasty/sitecustomize.py").write_text(HASTY_LEASES)
    nnm.env["PYTHONPATH"] = f"{nnm.folder / 'hasty'}:{nnm.env.get('PYTHONPATH', '')}"
    return nnm


def wait_until_gone(processes):
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes):
        time.sleep(0.1)


def test_a_run_killed_with_serve_is_reported_and_repeated_once(nnm, webhook):
    first = nnm.start(*SERVE)
    first.until(nnm.held)
    family = first.family()
    first.kill()
    wait_until_gone(family)
    assert nnm.states() == ["Crashed"]
    assert webhook.titles() == ["nnm: run crashed (out)"]

    nnm.release()
    second = nnm.start(*SERVE)
    second.until(lambda: nnm.states() == ["Crashed", "Completed"])
    assert len(webhook.notices) == 1


def test_a_killed_run_is_reported_and_a_dead_server_ends_serve(nnm, webhook):
    serve = nnm.start(*SERVE)
    os.kill(serve.until(nnm.held)[0], signal.SIGKILL)
    serve.until(lambda: webhook.notices)
    serve.create_run("monthly")
    serve.until(lambda: len(nnm.held()) == 2)
    family = serve.family()
    [server] = [each for each in family if "server.process" in " ".join(each.cmdline())]
    server.kill()
    assert "server was killed" in serve.ends(2).err
    wait_until_gone(family)
    assert webhook.titles() == ["nnm: run crashed (out)", "nnm: `nnm serve` stopped (out)"]


@pytest.mark.parametrize("paused", [False, True])
def test_a_restart_keeps_custom_runs_and_the_pause_and_sees_all_missed_runs(nnm, paused):
    nnm.release()
    first = nnm.start(*SERVE)
    with first.web() as web:
        first.until(lambda: nnm.states() == ["Completed"])
        job = web.get("/api/deployments/name/clean/monthly").json()["id"]
        if paused:
            web.post(f"/api/deployments/{job}/pause_deployment").raise_for_status()
        tomorrow = {"scheduled_time": (datetime.now(UTC) + timedelta(days=1)).isoformat()}
        later = {"state": {"type": "SCHEDULED", "state_details": tomorrow}}
        runs = [{"name": out, "parameters": {"out": out}} for out in "ab"] + [
            {"name": "missed"}
        ] * 250
        for run in runs:
            first.create_run("monthly", **run | later)
    first.press_ctrl_c()
    first.ends()
    past = "datetime(expected_start_time, '-2 days') || '.000000'"
    nnm.history(
        f"update flow_run set expected_start_time = {past}, next_scheduled_start_time = {past}, "
        "auto_scheduled = (name = 'missed') where name in ('a', 'b', 'missed')"
    )

    second = nnm.start(*SERVE)
    expected = ["Completed"] * (3 if paused else 4)
    second.until(lambda: nnm.states() == expected)
    overdue = "state_type = 'SCHEDULED' and expected_start_time < datetime('now')"
    assert not nnm.history(f"select 1 from flow_run where {overdue}")
    assert all((nnm.folder / out / "latest").exists() for out in "ab")
    assert ("paused" in second.out) == paused


def outlives_a_restart(nnm, stock_server, server):
    server.until(nnm.held)
    server.cut_power()
    server = stock_server()
    time.sleep(20)  # Several renewals of a lease, with their retries.
    nnm.release()
    server.until(lambda: nnm.states() != ["Running"])
    return nnm.states() == ["Completed"]


def test_a_scheduled_run_outlives_a_restart_of_a_stock_server(nnm, stock_server):
    server = stock_server()
    serve = nnm.start("serve", "jobs.toml")
    assert outlives_a_restart(nnm, stock_server, server)
    assert serve.poll() is None


def test_so_does_a_run_in_a_work_pool_and_a_killed_one_is_reported(nnm, stock_server, webhook):
    nnm.env["HOOK"] = webhook.address
    (nnm.folder / "prefect.yaml").write_text(f"""
        pull: [prefect.deployments.steps.set_working_directory: {{directory: {nnm.folder}}}]
        deployments:
          - name: held
            entrypoint: nnm_flows.flows.clean
            work_pool: {{name: nnm}}
            parameters:
              {{source: ratings.csv, out: out, method: gate.hold, check: false, notify: [$HOOK]}}
            concurrency_limit: 1
    """)
    server, prefect = stock_server(), nnm.program("prefect")
    worker = nnm.spawn(prefect, "worker", "start", "--type", "process", "--pool", "nnm")
    worker.until(lambda: nnm.history("select 1 from worker"))
    nnm.spawn(prefect, "--no-prompt", "deploy", "--all").ends()
    nnm.spawn(prefect, "deployment", "run", "clean/held").ends()
    assert outlives_a_restart(nnm, stock_server, server)

    for mark in [nnm.folder / "release", *nnm.folder.glob("held-*")]:
        mark.unlink()
    nnm.spawn(prefect, "deployment", "run", "clean/held").ends()
    os.kill(worker.until(nnm.held)[0], signal.SIGKILL)
    assert worker.until(webhook.titles) == ["nnm: run crashed (out)"]


@pytest.mark.parametrize("whose", ["own", "stock"])
def test_a_command_publishes_without_its_server(nnm, stock_server, whose):
    server = stock_server() if whose == "stock" else None
    run = nnm.start(*HELD)
    run.until(nnm.held)
    if server:
        server.cut_power()
    else:
        run.family()[0].kill()
    nnm.release()
    run.ends(2)
    assert "Published" in run.out
    assert "Prefect server" in run.err.splitlines()[-1]
