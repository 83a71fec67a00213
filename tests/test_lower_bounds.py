"""The tests pass with the oldest version of each dependency that pyproject.toml allows."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def oldest():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [
        "==".join(re.match(r"(.+?)>=([\d.]+)", each).groups()) for each in project["dependencies"]
    ]


@pytest.mark.long
def test_the_oldest_allowed_versions_work(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "-e", f"{ROOT}[dev]", *oldest()], check=True
    )
    subprocess.run(
        [python, "-m", "pytest", "-q", "-n", "2", "--dist", "loadfile"], cwd=ROOT, check=True
    )
