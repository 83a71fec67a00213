import base64
import json
import re
import socket
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

from nnm_core.settings.commands import JobSettings

LUO = ("--method", "luo", "--model", "baseline")
HELD = ("clean", "ratings.csv", "--out", "out", "--method", "gate.hold", "--no-check")

# Loaded into every Python process of a command. It stops a contact before it is made.
LOOPBACK_ONLY = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    with open(os.environ["HOSTS_LOG"], "a") as log:
        print(host, file=log)
    if host not in ("127.0.0.1", b"127.0.0.1", "::1"):
        raise OSError("not loopback")

sys.addaudithook(watch)
"""


def test_two_first_runs_at_once_are_both_recorded_in_full(newcomer):
    nnm = newcomer
    (nnm.folder / "watch").mkdir()
    (nnm.folder / "watch/sitecustomize.py").write_text(LOOPBACK_ONLY)
    modules = f"{nnm.folder / 'watch'}:{nnm.env.get('PYTHONPATH', '')}"
    watched = {"PYTHONPATH": modules, "HOSTS_LOG": str(nnm.folder / "hosts")}
    source = "**a** `b`.csv"
    (nnm.folder / "ratings.csv").rename(nnm.folder / source)
    runs = [nnm.start("clean", source, "--out", out, *LUO, env=watched) for out in "ab"]
    remarks = [line for run in runs for line in run.ends().err.splitlines()]
    assert all(line.endswith(" left") for line in remarks)  # Progress, on a busy machine.
    assert "Published" in runs[0].out.splitlines()[-1]
    assert set((nnm.folder / "hosts").read_text().split()) <= {"127.0.0.1", "::1"}

    recorded = nnm.history("select id, name, state_name, parameters from flow_run")
    assert [run[1:3] for run in recorded] == [(f"clean {source} (luo)", "Completed")] * 2
    steps = list(json.loads((nnm.folder / "a/latest/manifest.json").read_text())["timings"])
    for identity, _, _, parameters in recorded:
        of_run = f"where flow_run_id = '{identity}'"
        tasks = nnm.history(f"select name, state_name from task_run {of_run} order by start_time")
        assert tasks == [(name, "Completed") for name in (*steps, "publish")]
        names = dict(nnm.history(f"select id, name from task_run {of_run}"))
        [(inputs,)] = nnm.history(f"select task_inputs from task_run {of_run} and name = 'correct'")
        upstream = {names[each["id"]] for each in json.loads(inputs)["inputs"]}
        assert {"profile", "classify", "repredict"} <= upstream
        assert set(json.loads(parameters)) == {"source", "out", *JobSettings.model_fields} - {
            "history"
        }
        assert nnm.history(f"select 1 from log {of_run} and message like '%Verdict%'")
        stored = nnm.history(f"select key, data from artifact {of_run}")
        artifacts = {key.rpartition("-")[2]: json.loads(data) for key, data in stored}
        lines = artifacts["summary"].splitlines()
        assert {line[:4] for line in lines if "**a**" in line} == {"    "}
        assert next(line for line in lines if line.startswith("    ")).startswith("    Verdict")
        assert Path(lines[-1].strip()) in [(nnm.folder / out / "latest").resolve() for out in "ab"]
        metrics = json.loads(artifacts["metrics"])
        assert [row["method"] for row in metrics[:2]] == ["none", "luo"]
        assert "changed in the check" in metrics[0]
        assert len(json.loads(artifacts["history"])) == 1
        assert b"<svg" in base64.b64decode(artifacts["chart"].partition(",")[2])

    nnm("clean", source, "--out", "plain", *LUO, "--no-history")
    for name in ("ratings", "changes", "scores"):
        flow, plain = (nnm.folder / out / f"latest/{name}.parquet" for out in ("a", "plain"))
        pd.testing.assert_frame_equal(pd.read_parquet(flow), pd.read_parquet(plain))


def test_a_download_is_retried_and_its_password_is_not_stored(nnm, website):
    website.outages = 2
    run = nnm("clean", website.source, "--out", "out", *LUO, "--no-check", "--verbose")
    assert "Finished in state Completed" in run.err
    assert nnm.history("select run_count from task_run where name = 'download'") == [(1,)]
    assert b"/ratings.csv" in nnm.all_that_prefect_stored()
    assert (
        website.password.encode()
        not in nnm.all_that_prefect_stored() + (run.out + run.err).encode()
    )


def test_bad_input_fails_once_with_its_message(nnm):
    run = nnm("clean", "absent\x1bc\udce9.csv", "--out", "out", status=2)
    assert re.fullmatch(r"Error: There is no file[^\x1b\n]*\n", run.err)
    assert nnm.history("select run_count from task_run where state_name = 'Failed'") == [(1,)]
    [(message,)] = nnm.history("select message from flow_run_state where type = 'FAILED'")
    assert message in run.err


@pytest.mark.parametrize("killed", [False, True])
def test_a_run_that_is_cut_short_is_marked_crashed(nnm, killed):
    run = nnm.start(*HELD)
    run.until(nnm.held)
    [server] = run.family()
    if killed:
        run.kill()
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([server], timeout=0.1)
    else:
        run.press_ctrl_c()
        assert run.ends(130).err.startswith("Interrupted")
        assert not server.is_running()
    assert nnm.history("select state_name from flow_run") == [("Crashed",)]
    assert not nnm.history("select name from task_run where state_name = 'Running'")


@pytest.mark.parametrize("where", ["environment", "profile"])
def test_an_unreachable_server_names_the_way_out(newcomer, where):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/api"
        if where == "profile":
            newcomer.home.mkdir()
            profile = f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{url}"'
            (newcomer.home / "profiles.toml").write_text(profile)
        else:
            newcomer.env["PREFECT_API_URL"] = url
        run = newcomer("clean", "ratings.csv", "--out", "out", status=2)
    assert url in run.err
    assert "--no-history" in run.err
    assert not (newcomer.home / "prefect.db").exists()


def test_a_damaged_history_names_the_way_out(nnm):
    (nnm.home / "prefect.db").write_text("not a database" * 100)
    assert "--no-history" in nnm("clean", "ratings.csv", "--out", "out", status=2).err


def test_the_ui_serves_the_history_to_this_machine_only(nnm):
    ui = nnm.start("ui", "--port", 0)
    address = ui.ui_address()
    assert address.startswith("http://127.0.0.1:")
    grid = ("--method", "luo", "--model", "baseline", "--folds", 2)
    nnm("evaluate", "ratings.csv", "--out", "out", *grid)

    with httpx.Client(base_url=address, trust_env=False, follow_redirects=True, timeout=60) as web:
        assert "<title>" in web.get("/", headers={"Accept": "text/html"}).text
        tasks = {task["name"] for task in web.post("/api/task_runs/filter").json()}
        assert {f"{method}, fold {fold}" for method in ("none", "luo") for fold in (1, 2)} < tasks
        [(_, summary)] = nnm.artifacts("-summary")
        link = re.search(r"\[Open the report\]\((.*)\)", summary)[1]
        assert web.get(link).text == (nnm.folder / "out/report.html").read_text()
        for header in ({"Origin": "http://other.invalid"}, {"Host": "other.invalid"}):
            assert web.post("/api/flow_runs/filter", headers=header).status_code == 403
            assert web.get(link, headers=header).status_code == 403
    assert "--port" in nnm("ui", "--port", address.rpartition(":")[2], status=2).err
    ui.press_ctrl_c()
    assert ui.ends().err == ""
