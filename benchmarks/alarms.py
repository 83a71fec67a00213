"""How often the alarm rings for real batches of ratings, and for the same batches corrupted.

python -m benchmarks.alarms [--rows 2000] [--batches 100] [DATA ...]
"""

import argparse
import os
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

import nnm_core as nnm
from nnm_core import sources
from nnm_core.findings import Changes
from nnm_core.health import watch
from nnm_core.previous import Previous
from nnm_core.settings.source import SourceSettings

DATA = {
    "ml-100k": "u.data",
    "ml-latest-small": "ratings.csv",
    "movietweetings": "ratings.dat",
    "amazon-music": "ratings.csv.gz",
    "ml-1m": "ratings.dat.gz",
    "epinions": "ratings_data.txt.gz",
}
MOST_ROWS = 200_000
FAULTS = {
    "randomised": lambda values, levels, rng: np.where(
        rng.random(len(values)) < 0.3, rng.choice(levels, len(values)), values
    ),
    "constant": lambda values, levels, rng: np.full_like(values, rng.choice(values)),
    "shuffled": lambda values, levels, rng: rng.permutation(values),
    "reversed": lambda values, levels, rng: levels[0] + levels[-1] - values,
}


def in_order(name):
    """By time. The sets without times are sorted by user, so each batch has only new users."""
    folder = os.environ.get("NNM_TEST_DATA")
    frame = nnm.read(f"{folder}/{name}/{DATA[name]}" if folder else name)
    frame.columns = ["user", "item", "rating", "timestamp"][: frame.shape[1]]
    if "timestamp" in frame:
        frame = frame.sort_values("timestamp", kind="stable", ignore_index=True)
    return frame[:MOST_ROWS]


def rates(frame, rows=2000, batches=100):
    """The share of alarms over batches from evenly spaced points, each judged by all before it."""
    rng, alarms = np.random.default_rng(0), []
    for start in np.linspace(rows, len(frame) - rows, batches).astype(int):
        previous, today = _after(frame[:start], rows), frame[: start + rows]
        old, new = np.split(today["rating"].to_numpy(), [start])
        levels = np.unique(today["rating"])
        versions = {"sound": new} | {name: make(new, levels, rng) for name, make in FAULTS.items()}
        alarms.append(
            {
                name: bool(watch(_table(today, np.append(old, values)), previous).health.alarm)
                for name, values in versions.items()
            }
        )
    return pd.DataFrame(alarms).mean().to_dict()


def _table(frame, values):
    return sources.load(frame.assign(rating=values), SourceSettings())


def _after(past, arriving):
    """What a run on `past` leaves for the next. No folder is needed while rows only arrive."""
    table = _table(past, past["rating"])
    return Previous(
        known=np.arange(len(past) + arriving) < len(past),
        changes=Changes.none(),
        state=watch(table, None).state,
        position=None,
        is_continued=True,
        metrics=pd.DataFrame(),
        check="",
        path=Path(),
        created=datetime.now(UTC),
        columns=table.columns,
        scale=table.scale,
        accepted=len(table),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--batches", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.data:
        found = rates(in_order(name), arguments.rows, arguments.batches)
        print(f"{name:16}", *(f"{kind} {rate:.0%} " for kind, rate in found.items()), flush=True)
