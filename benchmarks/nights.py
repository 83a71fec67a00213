"""Replay real ratings night by night into one output folder: churn, gain, alarms and time.

    python -m benchmarks.nights [--nights 30] [--share 0.01] [--method auto] [DATA ...]

Each night adds the next `share` of the ratings, in time order, and the last completes the table.
A random fifth never arrives: the gain is measured on it.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import nnm_core as nnm
from benchmarks.alarms import in_order

HELD_OUT = 0.2


def night(frame, out, method):
    """Forced, so that an alarm is counted and the replay goes on."""
    started = time.perf_counter()
    run = nnm.run(frame, out, method=method, force=True)
    return run, time.perf_counter() - started, pd.read_parquet(run.path / "ratings.parquet")


def gains(raw, published, held_out):
    """Each default model's gain in RMSE. A run's own check would not show a table's decay."""
    before, after = (
        nnm.evaluate(train, test=held_out, methods=["none"]).set_index("model")["rmse"]
        for train in (raw, published)
    )
    return ", ".join(f"{model} {gain:+.2%}" for model, gain in (1 - after / before).items())


def churn(before, after):
    """The share of the old ratings whose published value differs. A removal differs too."""
    both = before.merge(after, "left", on=["user", "item"], suffixes=("", "_after"))
    return (both["rating"] != both["rating_after"]).mean()


def replay(name, nights, share, method):
    whole, published, rows = in_order(name), None, []
    is_held_out = np.random.default_rng(0).random(len(whole)) < HELD_OUT
    frame, held_out = whole[~is_held_out], whole[is_held_out]
    step = round(share * len(frame))
    with TemporaryDirectory() as folder:
        print(f"{name}\nnight     rows  changed   churn  seconds  alarm  verdict  gain")
        for number in range(nights + 1):
            today = frame[: len(frame) - (nights - number) * step]
            before = published
            run, seconds, published = night(today, Path(folder, "nightly"), method)
            test = held_out[held_out.index < today.index[-1]]
            moved = np.nan if before is None else churn(before, published)
            alarm = "yes" if run.health.alarm else "no"
            rows.append({"churn": moved, "seconds": seconds, "alarm": alarm == "yes"})
            print(
                f"{number:5} {len(today):8,} {run.counts.changed:8,} {moved:7.3%} {seconds:8.1f}  "
                f"{alarm:5}  {run.verdict or '':7}  {gains(today, published, test)}",
                flush=True,
            )
        _, _, fresh = night(frame, Path(folder, "fresh"), method)
    first, later = rows[0], pd.DataFrame(rows[1:])
    print(
        f"Churn: {later['churn'].mean():.3%} on average, {later['churn'].max():.3%} at most.",
        f"Gain after the last night: {gains(frame, published, held_out)}.",
        f"Gain of a fresh run: {gains(frame, fresh, held_out)}.",
        f"Alarms: {later['alarm'].sum()} in {nights} nights of {step:,} ratings.",
        f"Time: {first['seconds']:.1f} s at first, then {later['seconds'].median():.1f} s.\n",
        sep="\n",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["movietweetings", "ml-100k"])
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--share", type=float, default=0.01, help="0.03 can raise alarms")
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    for name in arguments.data:
        replay(name, arguments.nights, arguments.share, arguments.method)
