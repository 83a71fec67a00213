"""--memory-limit: a cap that holds, or a message with one that would."""

import re
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import nnm_core as nnm
from nnm_core import machine, runtime
from nnm_core.pipeline import memory
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import demo, load

RUN = "import sys, nnm_core; nnm_core.run(*sys.argv[1:3], **eval(sys.argv[3]))"


def advised(error):
    return re.search(r"--memory-limit (\w+)", str(error.value))[1]


def test_a_limit_that_is_too_small_names_one_that_will_do(monkeypatch):
    frame, settings = demo.generate(2000), {"method": "luo", "check": False}
    with pytest.raises(nnm.InputError, match=r"10\.0 MB is too small") as small:
        nnm.clean("no such file", memory_limit="10MB", **settings)
    assert len(nnm.clean(frame, memory_limit=advised(small), **settings).changes)

    monkeypatch.setattr(memory, "_IDS_IN_BASE", 10)
    with pytest.raises(nnm.InputError, match="users and items") as crowded:
        nnm.clean(frame, memory_limit=advised(small), **settings)
    assert len(nnm.clean(frame, memory_limit=advised(crowded), **settings).changes)


def test_text_too_large_to_examine_needs_its_encoding(tmp_path):
    demo.generate(2000).to_csv(path := tmp_path / "ratings.csv", index=False)
    with runtime.using(memory_limit=path.stat().st_size):
        with pytest.raises(nnm.InputError, match="Give --encoding"):
            load(path, SourceSettings())
        assert len(load(path, SourceSettings(encoding="utf-8"))) == 2000


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says which pages a file backs.")
@pytest.mark.parametrize(("method", "limit"), [("luo", "500MB"), ("auto", "700MB")])
def test_the_cap_holds_and_changes_no_result(tmp_path, method, limit):
    source = tmp_path / "ratings.parquet"
    demo.generate(12_000_000, 60_000, 30_000).drop(columns="truth").to_parquet(source)

    def peak(out, **settings):
        settings |= {"method": method, "check": method == "auto"}
        run = subprocess.Popen([sys.executable, "-c", RUN, source, tmp_path / out, repr(settings)])
        most = 0
        while run.poll() is None:
            now = psutil.Process(run.pid).memory_info()
            most = max(most, now.rss - now.shared)
            time.sleep(0.01)
        assert run.returncode == 0
        return most

    assert peak("capped", memory_limit=limit) < 1.2 * machine.in_bytes(limit) < peak("free")
    tables = [
        pd.read_parquet(tmp_path / out / "latest/ratings.parquet") for out in ("capped", "free")
    ]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
