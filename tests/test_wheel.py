import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_is_whole_and_cleans_the_demo(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {
        "nnm",
        "nnm_core",
        "nnm_flows",
    }
    for file in "nnm_core/py.typed", "nnm_flows/py.typed", "nnm_flows/deployments/jobs.toml":
        assert (site / file).exists()

    code = f"""
import sys, nnm_core, nnm_flows.cli.main
assert nnm_core.__file__.startswith({str(site)!r})
sys.exit(nnm_flows.cli.main.main())
"""
    flags = [
        "clean",
        "demo",
        "--out",
        "out",
        "--method",
        "luo",
        "--model",
        "baseline",
        "--no-history",
    ]
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", code, *flags], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "out/latest/report.html").exists()
