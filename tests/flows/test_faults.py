"""Whatever goes wrong, `latest` is a whole run."""

import json
import os
import random
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest

from nnm_core.pipeline import order
from nnm_core.settings.commands import JobSettings

PLAIN = ("--no-check", "--no-history")
CLEAN = ("clean", "ratings.csv", "--out", "out", *PLAIN)


@pytest.fixture
def nnm(newcomer):
    """A user with one good run in `out`."""
    source, out = str(newcomer.folder / "ratings.csv"), newcomer.folder / "out"
    order.run(source, out, JobSettings(method="luo", check=False))
    return newcomer


def whole_run(out):
    """The manifest of the latest run, once each of its files has been read and found complete."""
    run = (out / "latest").resolve()
    manifest = json.loads((run / "manifest.json").read_text())
    assert sorted(path.name for path in run.iterdir()) == manifest["files"]
    rows = {path.stem: len(pd.read_parquet(path)) for path in run.glob("*.parquet")}
    assert rows["ratings"] == manifest["counts"]["published"]
    assert rows["changes"] == manifest["counts"]["changed"]
    assert (run / "report.html").read_text().rstrip().endswith("</html>")
    return manifest


def remains(out):
    return {path.name for path in out.iterdir()} - {"latest", "runs", ".nnm-lock"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kills", [4, pytest.param(100, marks=pytest.mark.long)])
def test_a_kill_at_any_moment_leaves_a_whole_run(nnm, kills):
    out, chance = nnm.folder / "out", random.Random(kills)
    again = (*CLEAN, "--rebuild", "--keep", 2, "--method")

    def begin(method):
        """A run that has got past its imports and has taken the folder."""
        (out / ".nnm-scratch/old").mkdir(parents=True, exist_ok=True)
        run = nnm.start(*again, method)
        run.until(lambda: not (out / ".nnm-scratch/old").exists())
        return run, time.monotonic()

    run, started = begin("bag")
    run.ends()
    length, killed = time.monotonic() - started, 0
    while killed < kills:
        run, _ = begin(chance.choice(["luo", "bag"]))
        # Drawn towards the end, where the run writes, publishes and prunes.
        time.sleep(length * chance.random() ** 0.5)
        run.kill()
        assert run.wait() in (0, -signal.SIGKILL), run.err
        killed += run.returncode != 0
        length *= 1 if run.returncode else 0.9
        whole_run(out)

    nnm(*again, "none")
    assert whole_run(out)["method"] == "none"
    assert not remains(out)
    assert len(list((out / "runs").iterdir())) == 2


def test_a_full_disk(nnm):
    private = ("unshare", "--map-root-user", "--mount")
    if not shutil.which("unshare") or subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace for a small disk")
    good = whole_run(nnm.folder / "out")
    (nnm.folder / "disk").mkdir()
    on_a_small_disk = """
        mount -t tmpfs -o size=2m none disk && cp -a out disk/ || exit 99
        cat /dev/zero > disk/filler 2> /dev/null; truncate -s -8K disk/filler
        "$@"; status=$?
        cp -a disk/out after; exit $status
    """
    shell = (*private, "sh", "-c", on_a_small_disk, "sh")
    run = nnm(
        "clean",
        "ratings.csv",
        "--out",
        "disk/out",
        *PLAIN,
        "--method",
        "bag",
        before=shell,
        status=2,
    )
    assert "No space left" in run.err
    assert whole_run(nnm.folder / "after") == good
    assert not remains(nnm.folder / "after")


def test_a_read_only_folder(nnm):
    out = nnm.folder / "out"
    before = contents(out)
    # Permissions bind root only once it gives up the power to override them.
    bound = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
    out.chmod(0o555)
    try:
        run = nnm(*CLEAN, "--method", "bag", before=bound if os.geteuid() == 0 else (), status=2)
    finally:
        out.chmod(0o755)
    assert "Permission denied" in run.err
    assert contents(out) == before


def test_a_second_run_is_told_and_ctrl_c_ends_the_first(nnm):
    out = nnm.folder / "out"
    before = contents(out)
    first = nnm.start(*CLEAN, "--method", "gate.hold")
    first.until(nnm.held)
    assert "Another run is writing" in nnm(*CLEAN, "--method", "bag", status=2).err
    first.press_ctrl_c()
    assert first.ends(130).err.startswith("Interrupted")
    assert contents(out) == before
    assert not remains(out)


def test_a_reader_sees_only_whole_runs_during_publishing(nnm):
    out, seen = nnm.folder / "out", set()
    run = nnm.start(*CLEAN, "--method", "bag")
    while run.poll() is None:
        seen.add(whole_run(out)["method"])
    run.ends()
    assert seen | {whole_run(out)["method"]} == {"luo", "bag"}


def test_output_inside_the_source_folder_is_not_read_back(newcomer):
    source = newcomer.folder / "exports"
    source.mkdir()
    newcomer.ratings.to_parquet(source / "ratings.parquet")
    original = (source / "ratings.parquet").read_bytes()
    for method in ("luo", "bag"):
        newcomer("clean", source, "--out", source / "clean", *PLAIN, "--method", method)
        assert whole_run(source / "clean")["counts"]["source"] == len(newcomer.ratings)
    assert (source / "ratings.parquet").read_bytes() == original


def test_a_damaged_or_newer_manifest_is_refused_and_left_alone(nnm):
    out = nnm.folder / "out"
    good = whole_run(out)
    newer = json.dumps(good | {"format_version": good["format_version"] + 1})
    for text, message in ((json.dumps(good)[:100], "damaged"), (newer, "Upgrade nnm")):
        (out / "latest/manifest.json").write_text(text)
        before = contents(out)
        assert message in nnm(*CLEAN, "--method", "bag", status=2).err
        assert contents(out) == before
