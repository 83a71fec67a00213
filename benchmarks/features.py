"""Each feature through each interface, on a small and a large table that nothing was tuned to.

    python -m benchmarks.features [FEATURE ...]

Prints seconds. The library's are those of the call alone; the others are of a whole process.
"""

import shutil
import sys
import time
from typing import NamedTuple

from benchmarks import measure
from benchmarks.measure import WORK, generated

TABLES = (40_000, 1_100, 700, 40), (2_000_000, 23_000, 5_000, 40)
HOME = WORK / "features"
OUT, REVIEW = HOME / "out", HOME / "review.xlsx"
LUO = {"method": "luo", "check": False}
TOP_N = {"metric": "top-ndcg", "models": ["ease", "als"]}
_FLAGS = {"models": "model", "methods": "method", "exports": "export"}


class Feature(NamedTuple):
    settings: dict
    command: str = "clean"
    #: The folder first gets a default run on all but the newest hundredth.
    continues: bool = False


FEATURES = {
    "default": Feature({}),
    "a night": Feature({}, continues=True),
    "decisions": Feature({"decisions": str(REVIEW)}, continues=True),
    "protect": Feature({"protect": "item < 100"}),
    "memory limit": Feature({"memory_limit": "700MB"}),
    "top-N check": Feature(TOP_N),
    "luo": Feature(LUO),
    "fuzzy": Feature({"method": "fuzzy", "check": False}),
    "yera 2015": Feature({"method": "yera:cuts=user", "check": False}),
    "exports": Feature(LUO | {"exports": [f"{HOME}/t.csv", f"delta:{HOME}/t"]}),
    "rolling study": Feature({"methods": ["luo"], "protocol": "rolling"}, "evaluate"),
    "top-N study": Feature({"methods": ["luo"], "protocol": "holdout"} | TOP_N, "evaluate"),
    "tuned study": Feature(
        {"methods": ["luo"], "protocol": "holdout", "models": ["svd"], "tune": True}, "evaluate"
    ),
}


def flags(settings):
    for name, value in settings.items():
        flag = _FLAGS.get(name, name).replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield from (f"--{flag}={x}" for x in (value if isinstance(value, list) else [value]))


def _call(source, feature):
    from nnm_core import run, study

    started = time.perf_counter()
    (run if feature.command == "clean" else study)(source, OUT, **feature.settings)
    return time.perf_counter() - started


def _yesterday(source):
    import pandas as pd

    from nnm_core import run

    frame, out = pd.read_parquet(source), WORK / f"before-{source.stem}"
    run(frame[: len(frame) * 99 // 100], out)
    return out


def seconds(source, feature, interface):
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    if feature.continues:
        shutil.copytree(measure.apart(_yesterday, source), OUT, symlinks=True)
        measure.nnm("review", OUT, "--to", REVIEW)
    if interface == "library":
        return measure.apart(_call, source, feature)
    arguments = feature.command, source, "--out", OUT, interface, *flags(feature.settings)
    return measure.nnm(*arguments).seconds


def looking(source):
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    out = measure.apart(_yesterday, source)
    for command in ["runs"], ["explain", "--item", 7], ["review", "--to", REVIEW]:
        print(f"{source.stem}, nnm {command[0]}: {measure.nnm(command[0], out, *command[1:])}")


if __name__ == "__main__":
    sources = [generated(*table) for table in TABLES]
    print("| Work | Small: library / command / flow | Large |\n|---|---|---|")
    for name in sys.argv[1:] or FEATURES:
        seconds(sources[0], FEATURES[name], "--history")  # Compiles the kernels.
        cells = [
            " / ".join(
                f"{seconds(source, FEATURES[name], interface):.1f}"
                for interface in ("library", "--no-history", "--history")
            )
            for source in sources
        ]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    for source in sources:
        looking(source)
