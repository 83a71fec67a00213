import os
import subprocess
import sys
from pathlib import Path

import nnm_core

FILES = {
    "constants.py": "BASE = 100",
    "inner.py": "from nnm_core.kernel import kernel\n@kernel\ndef step(): return 1",
    "middle.py": (
        "import inner\nfrom nnm_core.kernel import kernel\n"
        "@kernel\ndef twice(): return 2 * inner.step()"
    ),
    "outer.py": (
        "from constants import BASE\nfrom middle import twice\nfrom nnm_core.kernel import kernel\n"
        "@kernel\ndef total(): return BASE + twice()"
    ),
}


def run(folder, edits, **environment):
    """The outer kernel's answer in a new process, and whether it came from the cache."""
    for name, text in edits.items():
        (folder / name).write_text(text)
    inherited = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(Path(nnm_core.__file__).parents[1])}
    code = "from outer import total; print(total(), bool(total.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True)


def test_the_cache_follows_other_files_and_serves_until_they_change(tmp_path):
    assert run(tmp_path, FILES) == "102 False\n"
    assert run(tmp_path, {"constants.py": "BASE = 100\nOTHER = 1"}) == "102 True\n"
    assert run(tmp_path, {"inner.py": FILES["inner.py"].replace("1", "3")}) == "106 False\n"
    assert run(tmp_path, {"constants.py": "BASE = 200"}) == "206 False\n"


def test_kernels_run_with_no_writable_cache_folder(tmp_path):
    # A file where each folder should be stops even root.
    blocked = str(tmp_path / "__pycache__")
    answer = run(tmp_path, FILES | {"__pycache__": ""}, HOME=blocked, XDG_CACHE_HOME=blocked)
    assert answer == "102 False\n"
