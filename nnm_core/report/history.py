"""Charts of the runs in an output folder."""

import math
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd
import pyarrow as pa

from nnm_core.explain.lookup import StoredRun
from nnm_core.report.charts import Chart, Frame, lines
from nnm_core.report.picture import judged
from nnm_core.store.folder import number

_MOST_RUNS = 30


def charts(runs: Sequence[StoredRun]) -> list[Chart]:
    """The changed share, the gain and the noise, as far as two or more runs have them."""
    runs = runs[-_MOST_RUNS:]
    manifests = [run.manifest for run in runs]
    measures = {
        ("Share changed", "%"): [100 * each.counts.changed_share for each in manifests],
        ("Mean gain", "%"): [_mean_gain(run, runs[-1]) for run in runs],
        ("Noise", ""): [each.health.noise if each.health else math.nan for each in manifests],
    }
    numbers = [number(each.run) for each in manifests]
    return [
        lines(Frame(f"{name} in each run", "Run", unit=unit), numbers, {name.lower(): values})
        for (name, unit), values in measures.items()
        if pd.Series(values).count() > 1
    ]


def _mean_gain(run: StoredRun, newest: StoredRun) -> float:
    metric, wanted = (each.manifest.settings.get("metric", "rmse") for each in (run, newest))
    # An earlier run's damaged file is no reason to fail this run.
    with suppress(OSError, pa.ArrowException):
        if metric == wanted:
            return float(judged(run.read("metrics").to_pandas())["gain"].mean())
    return math.nan
