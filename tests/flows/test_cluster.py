import json
import os
import signal
import socket
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client

from nnm_core import arrays, runtime
from nnm_core.methods import batch, profiles
from nnm_core.methods.problem import Problem
from nnm_core.predictors.bayes import sample
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import demo, load
from nnm_core.workers import Workers
from nnm_flows.cluster import ClusterWorkers
from tests.flows import conftest

GRID = ("--method", "luo", "--method", "gate.hold", "--model", "baseline", "--folds", 2)
WORKER_BYTES = 600_000_000


def start_cluster(nnm, size, *flags):
    """The address of a scheduler, and the process ids of its workers."""
    dask, card = nnm.program("dask"), nnm.folder / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = nnm.spawn(dask, "scheduler", *local, "--port", 0, "--scheduler-file", card)
    workers = [
        nnm.spawn(dask, "worker", *local, "--scheduler-file", card, "--nthreads", 1, *flags)
        for _ in range(size)
    ]
    scheduler.until(lambda: all("Registered to" in worker.err for worker in workers))
    return json.loads(card.read_text())["address"], {worker.pid for worker in workers}


def table(nnm, path):
    return pd.read_parquet(nnm.folder / path).drop(columns="seconds", errors="ignore")


def test_an_evaluation_is_the_same_when_a_worker_is_killed_midway(nnm):
    address, workers = start_cluster(nnm, 2, "--no-nanny")
    run = nnm.start("evaluate", "ratings.csv", "--out", "spread", *GRID, "--cluster", address)
    victim = run.until(nnm.held)[0]
    assert victim in workers
    os.kill(victim, signal.SIGKILL)
    nnm.release()
    run.ends()
    assert set(nnm.held()) == workers
    cells = nnm.history("select state_name from task_run where name like '%, fold %'")
    assert cells == [("Completed",)] * 6

    nnm("evaluate", "ratings.csv", "--out", "alone", *GRID, "--no-history")
    spread, alone = (table(nnm, f"{out}/metrics.parquet") for out in ("spread", "alone"))
    pd.testing.assert_frame_equal(spread, alone, check_exact=True)


def test_blocks_of_users_on_a_local_cluster_give_the_same_ratings(nnm):
    demo.generate(12_000).drop(columns="truth").to_parquet(nnm.folder / "more.parquet")
    clean = ("clean", "more.parquet", "--method", "omahony", "--no-check", "--threads", 2)
    assert nnm(*clean, "--out", "spread", "--cluster", "local").err == ""
    assert len(nnm.history("select 1 from task_run where name like 'predict block%'")) > 1
    nnm(*clean, "--out", "alone", "--no-history")
    for name in ("ratings", "scores"):
        spread, alone = (table(nnm, f"{out}/latest/{name}.parquet") for out in ("spread", "alone"))
        pd.testing.assert_frame_equal(spread, alone, check_exact=True)


def test_shards_on_workers_give_one_machines_result(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "_SHARD_ROWS", 1 << 14)
    monkeypatch.setattr(arrays, "BLOCK_ROWS", 1 << 12)
    ratings = load(demo.generate(70_000).drop(columns="truth"), SourceSettings()).arrays()

    def results(workers):
        problem = Problem(ratings, EvaluateSettings().for_method("luo"), workers=workers)
        posterior = sample(ratings, 0, sweeps=3, workers=workers)
        return posterior.predict(ratings.pairs), batch.correct(problem).changes.values(ratings)

    with runtime.using(threads=2, scratch=tmp_path), ClusterWorkers("local") as workers:
        spread = results(workers)
    np.testing.assert_equal(spread, results(Workers()))
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_four_small_workers_clean_a_large_table_though_one_is_killed(nnm, monkeypatch):
    monkeypatch.setattr(conftest, "PATIENCE", 1200)
    frame = demo.generate(6_000_000, 20_000, 10_000).drop(columns="truth")
    frame.to_parquet(nnm.folder / "large.parquet")
    clean = ("clean", "large.parquet", "--method", "bayes", "--no-check")
    alone, needed = nnm.start(*clean, "--out", "alone", "--no-history"), 0
    while alone.poll() is None:
        needed = max(needed, psutil.Process(alone.pid).memory_info().rss)
        time.sleep(0.05)
    alone.ends()
    assert needed > WORKER_BYTES

    # Each worker's nanny kills it if it passes the limit, and starts another in a dead one's place.
    address, _ = start_cluster(nnm, 4, "--memory-limit", WORKER_BYTES)
    with Client(address) as client:

        def holders():
            held = client.who_has().items()
            return {worker for key, where in held if "shard" in key for worker in where}

        run = nnm.start(*clean, "--out", "spread", "--cluster", address)
        run.until(lambda: len(holders()) == 4 and "work_on_shard" in str(client.who_has()))
        before, victim = client.run(os.getpid), holders().pop()
        os.kill(before[victim], signal.SIGKILL)
        run.ends()
        assert set(before) - set(client.run(os.getpid)) == {victim}
    for name in ("ratings", "scores", "changes"):
        spread, alone = (table(nnm, f"{out}/latest/{name}.parquet") for out in ("spread", "alone"))
        pd.testing.assert_frame_equal(spread, alone, check_exact=True)


@pytest.mark.long
def test_ctrl_c_stops_a_local_cluster_quietly(nnm):
    run = nnm.start("evaluate", "ratings.csv", "--out", "out", *GRID, "--cluster", "local")
    run.until(nnm.held)
    run.press_ctrl_c()
    assert run.ends(130).err.endswith("stands.\n")
    assert not any(map(psutil.pid_exists, nnm.held()))


def test_a_password_in_the_address_is_refused_and_not_stored(nnm):
    address = "tcp://me:sesame-street@127.0.0.1:1"
    run = nnm("evaluate", "ratings.csv", "--out", "out", "--cluster", address, status=2)
    assert "no password" in run.err
    assert b"sesame-street" not in nnm.all_that_prefect_stored() + run.err.encode()


@pytest.mark.long
def test_an_absent_scheduler_names_the_way_out(nnm):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        run = nnm("evaluate", "ratings.csv", "--out", "out", "--cluster", address, status=2)
    assert address in run.err
    assert "--cluster local" in run.err
