"""This checkout against release 0.1.0: `python -m benchmarks.release [CASE ...]`.

0.1.0 is installed in a virtual environment of its own, which `--released` or NNM_RELEASED names.
Every run is a new process with an empty output folder; only the kernels are compiled beforehand.
The programs take turns, and a figure is the median of three runs. Linux only.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pyarrow.parquet as pq

from benchmarks import measure
from benchmarks.measure import WORK, generated

CHECKOUT = Path(__file__).parents[1]
OUT = WORK / "release"
SPARSE = (300_000, 50_000, 50_000)
TEN_MILLION = (10_000_000, 64_000, 38_000)
TWENTY_FIVE_MILLION = (25_000_000, 160_000, 60_000)
HUNDRED_MILLION = (100_000_000, 640_000, 100_000)
_PAGE_GB = os.sysconf("SC_PAGE_SIZE") / 1e9
# A call of `nnm.clean` that prints its own time, after one that loads the kernels.
_LIBRARY_CALL = """
import sys, time, pandas, nnm_core
frame, settings = pandas.read_parquet(sys.argv[1]), {"method": sys.argv[2], "check": False}
nnm_core.clean(frame[:2000], **settings)
started = time.perf_counter()
nnm_core.clean(frame, **settings)
print(time.perf_counter() - started)
"""


class Figures(NamedTuple):
    seconds: float
    #: Peaks in GB: of all resident memory, and of that which no file backs.
    resident: float
    own: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.resident:.2f} GB ({self.own:.2f} GB its own)"


def watch(*command, environment):
    """Run a program to its end. Returns its figures, and what it printed."""
    started, resident, own = time.perf_counter(), 0, 0
    with (WORK / "printed").open("w+") as printed:
        process = subprocess.Popen(map(str, command), stdout=printed, cwd=WORK, env=environment)
        while process.poll() is None:
            _, pages, backed, *_ = map(int, Path(f"/proc/{process.pid}/statm").read_text().split())
            resident, own = max(resident, pages), max(own, pages - backed)
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise RuntimeError(f"{command} failed")
        printed.seek(0)
        return Figures(seconds, resident * _PAGE_GB, own * _PAGE_GB), printed.read()


class Installation:
    def __init__(self, name, prefix, *paths):
        self.name, self._programs = name, Path(prefix).absolute() / "bin"
        self._environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        #: Of the last command, in percent and averaged over its models.
        self.gain = None

    def python(self, *arguments):
        return watch(self._programs / "python", *arguments, environment=self._environment)

    def command(self, source, *flags, continues=False):
        if not continues:
            shutil.rmtree(OUT, ignore_errors=True)
        program = self._programs / "nnm"
        figures, _ = self.python(program, "clean", source, "--out", OUT, "--no-history", *flags)
        metrics = pq.read_table(OUT / "latest/metrics.parquet").to_pandas()
        self.gain = metrics["gain"][metrics["method"] != "none"].mean() if len(metrics) else None
        return figures

    def library(self, source, method):
        figures, printed = self.python("-c", _LIBRARY_CALL, source, method)
        return figures._replace(seconds=float(printed))


class Bench:
    def __init__(self, released, repeats, shrink):
        self.now = Installation("now", sys.prefix, CHECKOUT, CHECKOUT / "flows")
        self.both = [self.now, Installation("0.1.0", released)] if released else [self.now]
        self._repeats, self._shrink = repeats, shrink

    def table(self, ratings, users, items):
        fewer_ids = self._shrink**0.5
        return generated(ratings // self._shrink, int(users / fewer_ids), int(items / fewer_ids))

    def compare(self, work, programs, repeats=None):
        """Print each program's medians, and its ratios to the first's."""
        rounds = [[run() for run in programs.values()] for _ in range(repeats or self._repeats)]
        medians = [
            Figures(*map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)
        ]
        print(work)
        for name, figures in zip(programs, medians, strict=True):
            slower, larger = (figures[at] / medians[0][at] for at in (0, 1))
            print(f"  {name}: {figures}; {slower:.2f}× the time, {larger:.2f}× the memory")
        sys.stdout.flush()

    def commands(self, work, source, *flags):
        for each in self.both:
            each.command(generated(20_000), *flags)
        self.compare(work, {x.name: lambda x=x: x.command(source, *flags) for x in self.both})
        self.show_gains(self.both)

    def calls(self, work, source, method):
        self.compare(work, {x.name: lambda x=x: x.library(source, method) for x in self.both})

    def show_gains(self, installations):
        for each in installations:
            if each.gain is not None:
                print(f"  {each.name}: gain {each.gain:.2f}%", flush=True)


def bayes(bench):
    flags = "--method", "bayes", "--no-check"
    bench.commands("bayes, no check, 10M", bench.table(*TEN_MILLION), *flags)


def sparse(bench):
    bench.calls("nnm.clean, bayes, no check, sparse", bench.table(*SPARSE), "bayes")


def default(bench):
    bench.commands("default settings, 10M", bench.table(*TEN_MILLION))


def luo(bench):
    source, flags = bench.table(*TWENTY_FIVE_MILLION), ("--method", "luo", "--no-check")
    programs = {each.name: lambda each=each: each.command(source, *flags) for each in bench.both}
    plain = "-m", "benchmarks.plain_luo", source, WORK / "plain"
    bench.compare("luo, 25M", programs | {"plain": lambda: bench.now.python(*plain)[0]})


def seq_p(bench):
    source = measure.real("ml-latest-small/ratings.csv")
    bench.calls("nnm.clean, seq-p, no check, ml-latest-small", source, "yera:mode=seq-p")


def capped(bench):
    """fuzzy predicts with `baseline`, since only its detection keeps to the limit."""
    source = bench.table(*TEN_MILLION)
    programs = {
        method: lambda method=method: bench.now.command(
            source, "--method", method, "--memory-limit", "700MB"
        )
        for method in ("luo", "bag", "bayes", "auto", "fuzzy:predictor=baseline")
    }
    bench.compare("--memory-limit 700MB, 10M, one run each", programs, repeats=1)


def _split(source, train, test):
    frame = pq.read_table(source).to_pandas()
    held_out = frame.sample(min(len(frame) // 10, 100_000), random_state=0)
    held_out.to_parquet(test, index=False)
    frame.drop(held_out.index).to_parquet(train, index=False)


def _errors(train, test):
    import nnm_core as nnm

    return nnm.evaluate(train, test=test, methods=["none"]).set_index("model")["rmse"]


def gains(bench):
    """On the whole table, since the two releases' checks take different samples of a large one."""
    train, test = WORK / "train.parquet", WORK / "test.parquet"
    for size in (100_000, 2_000, 1_500), (1_000_000, 6_400, 12_000), TEN_MILLION:
        measure.apart(_split, bench.table(*size), train, test)
        raw = measure.apart(_errors, train, test)
        print(f"default settings, gain on held-out ratings, {size[0]:,} generated")
        for each in bench.both:
            each.command(train, "--no-check")
            gain = 1 - measure.apart(_errors, OUT / "latest/ratings.parquet", test) / raw
            print(f"  {each.name}:", *(f"{m} {g:+.2%}" for m, g in gain.items()), flush=True)


def night(bench):
    source, before = bench.table(*TEN_MILLION), WORK / "before.parquet"
    measure.apart(_all_but_newest, source, before)
    programs = {
        "first run": lambda: bench.now.command(before),
        "next night": lambda: bench.now.command(source, continues=True),
    }
    bench.compare("default settings, 10M, and then 1% of new ratings", programs)


def _all_but_newest(source, target):
    table = pq.read_table(source)
    pq.write_table(table[: len(table) * 99 // 100], target)


def hundred_million(bench):
    for size in TEN_MILLION, HUNDRED_MILLION:
        source = bench.table(*size)
        programs = {"now": lambda source=source: bench.now.command(source)}
        bench.compare(f"default settings, {size[0] // 10**6}M, one run", programs, repeats=1)
        bench.show_gains([bench.now])


if __name__ == "__main__":
    every = bayes, sparse, default, gains, night, luo, seq_p, capped, hundred_million
    cases = {case.__name__: case for case in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--released", default=os.environ.get("NNM_RELEASED"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, help="divide generated tables by this")
    options = parser.parse_args()
    for name in options.cases or cases:
        cases[name](Bench(options.released, options.repeats, options.shrink))
