"""Every method and predictor on many shapes, sizes and interfaces: `python -m benchmarks.wide`."""

import shutil
import sys
import time
from functools import partial

import numpy as np

from benchmarks import measure
from benchmarks.measure import WORK, call, generated
from benchmarks.speed import clean_command, cleaned
from nnm_core.settings.names import METHODS, PREDICTORS

MODES = ["yera:mode=seq-p", "yera:mode=seq", "luo:mode=seq"]
# These predict no ratings. benchmarks/top_n.py times them.
RANKERS = ("popular", "ease", "als")


def shapes():
    import pandas as pd

    from nnm_core.sources.demo import generate

    def table(*args):
        return generate(*args).drop(columns="truth")

    def joined(frame, users, items):
        extra = frame.sample(50_000, random_state=0).assign(user=users, item=items)
        return pd.concat([frame, extra], ignore_index=True)

    sparse, everyone = table(300_000, 50_000, 50_000), np.arange(1, 50_001)
    long = {side: "x" * 200 + sparse[side].astype(str) for side in ("user", "item")}
    return {
        "tiny": table(100),
        "dense": table(300_000, 1000, 600),
        "sparse": sparse,
        "one item for all": joined(sparse, everyone, 0),
        "one user, 50k": joined(sparse, 0, everyone),
        "long ids": sparse.assign(**long),
    }


def _library():
    import nnm_core as nnm

    tables = shapes()
    works = {name: partial(cleaned, method=name) for name in [*METHODS, *MODES]} | {
        f"predictor {name}": lambda frame, name=name: (
            nnm.predictor(name).fit(frame).predict(frame[::5])
        )
        for name in PREDICTORS
        if name not in RANKERS
    }
    print("| seconds |", " | ".join(tables), "|")
    for name, work in works.items():
        work(tables["tiny"])
        seconds = []
        for frame in tables.values():
            started = time.perf_counter()
            work(frame)
            seconds.append(f"{time.perf_counter() - started:.2f}")
        print(f"| {name} |", " | ".join(seconds), "|", flush=True)


def library():
    measure.apart(_library)


def co_rated(frame):
    return float((frame["item"].value_counts().astype(float) ** 2).sum())


def growth():
    sources = generated(1_000_000, 6_400, 12_000), generated(10_000_000, 64_000, 38_000)
    small, large = (call(co_rated, source).answer for source in sources)
    print(f"From 1M to 10M ratings; co-rated pairs grow {large / small:.0f}×")
    quick = [f"yera:predictor=baseline,mode={mode}" for mode in ("batch", "seq", "seq-p")]
    for method in "luo", "bag", *quick, "omahony:predictor=svd", "bayes", "auto", "yera", "omahony":
        small, large = (clean_command(s, "--method", method, "--no-check") for s in sources)
        ratios = f"{large.seconds / small.seconds:.1f}×, {large.gigabytes / small.gigabytes:.1f}×"
        print(f"| {method} | {small} | {large} | {ratios} |", flush=True)


def interfaces():
    source, out = measure.real("ml-100k/u.data"), WORK / "interfaces"
    print("| ml-100k | library | --no-history | flow |")
    for method in [*METHODS, *MODES]:
        code = f"import nnm_core; nnm_core.clean({str(source)!r}, method={method!r})"
        seconds = [measure.python("-c", code).seconds]
        for history in "--no-history", "--history":
            shutil.rmtree(out, ignore_errors=True)
            seconds.append(
                measure.nnm("clean", source, "--out", out, "--method", method, history).seconds
            )
        print(f"| {method} |", " | ".join(f"{each:.1f}" for each in seconds), "|", flush=True)
    for command in ["runs", out], ["rollback", out, 1], ["explain", out, "--user", 1]:
        print(f"nnm {command[0]}: {measure.nnm(*command)}")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (library, growth, interfaces)}
    for name in sys.argv[1:] or cases:
        cases[name]()
