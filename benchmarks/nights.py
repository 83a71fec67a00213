"""Replay real ratings night by night into one output folder: churn, gain, alarms and time.

    python -m benchmarks.nights [--nights 30] [--share 0.01] [--method auto] [DATA ...]

Each night adds the next `share` of the ratings, in time order, and the last completes the table.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import nnm_core as nnm
from benchmarks.alarms import in_order


def night(frame, out, method):
    """Forced, so that an alarm is counted and the replay goes on."""
    started = time.perf_counter()
    run = nnm.run(frame, out, method=method, force=True)
    seconds = time.perf_counter() - started
    cleaned = run.metrics[run.metrics["method"] != "none"]
    gains = dict(zip(cleaned["model"], cleaned["gain"], strict=True))
    return run, gains, seconds


def churn(before, after):
    """The share of the old ratings whose published value differs. A removal differs too."""
    both = before.merge(after, "left", on=["user", "item"], suffixes=("", "_after"))
    return (both["rating"] != both["rating_after"]).mean()


def replay(name, nights, share, method):
    frame, published, rows = in_order(name), None, []
    step = round(share * len(frame))
    with TemporaryDirectory() as folder:
        print(f"{name}\nnight     rows  changed   churn  seconds  alarm  verdict  gain")
        for number in range(nights + 1):
            today = frame[: len(frame) - (nights - number) * step]
            run, gains, seconds = night(today, Path(folder, "nightly"), method)
            before, published = published, pd.read_parquet(run.path / "ratings.parquet")
            moved = np.nan if before is None else churn(before, published)
            alarm = "yes" if run.health.alarm else "no"
            rows.append({"churn": moved, "seconds": seconds, "alarm": alarm == "yes"})
            print(
                f"{number:5} {len(today):8,} {run.counts.changed:8,} {moved:7.3%} {seconds:8.1f}  "
                f"{alarm:5}  {run.verdict or '':7}  {_in_words(gains)}",
                flush=True,
            )
        _, fresh, _ = night(frame, Path(folder, "fresh"), method)
    first, later = rows[0], pd.DataFrame(rows[1:])
    print(
        f"Churn: {later['churn'].mean():.3%} on average, {later['churn'].max():.3%} at most.",
        f"Gain on the last night: {_in_words(gains)}. In a fresh run: {_in_words(fresh)}.",
        f"Alarms: {later['alarm'].sum()} in {nights} nights of {step:,} ratings.",
        f"Time: {first['seconds']:.1f} s at first, then {later['seconds'].median():.1f} s.\n",
        sep="\n",
    )


def _in_words(gains):
    return ", ".join(f"{model} {gain:+.2f}%" for model, gain in gains.items()) or "none"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["movietweetings", "ml-100k"])
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--share", type=float, default=0.01, help="0.02 can raise alarms")
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    for name in arguments.data:
        replay(name, arguments.nights, arguments.share, arguments.method)
