"""Train a model, test it, and compare it with the same model trained on other ratings."""

import time
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from nnm_core import predictors, runtime
from nnm_core.errors import InputError
from nnm_core.evaluation.metrics import ranking
from nnm_core.ratings import Floats, Ratings

Verdict = Literal["helped", "hurt", "unclear"]
# With fewer users than this, an interval says nothing.
_LEAST_USERS = 5
_NO_DIFFERENCE = 1e-9


class Trial(NamedTuple):
    #: Three rows, by user code: test ratings, their squared errors and their absolute errors.
    errors: Floats
    #: precision, recall, ndcg, and the share of test ratings with an unseen user or item.
    measures: dict[str, float]
    seconds: float


class Gain(NamedTuple):
    """The percentage by which RMSE fell, with its 95% interval."""

    gain: float
    gain_low: float
    gain_high: float
    verdict: Verdict


def trial(train: Ratings, test: Ratings, model: str, seed: int) -> Trial:
    if not len(train) or not len(test):
        raise InputError(
            f"There are {len(train):,} ratings to train on and {len(test):,} to test on, and a "
            "model needs both. Use more ratings, another split, or a method that removes fewer."
        )
    started = time.perf_counter()
    estimates = predictors.build(model, seed).fit(train).predict(test.pairs)
    seconds = time.perf_counter() - started
    misses = np.abs(estimates - test.values)
    errors = [np.bincount(test.users, part, test.n_users) for part in (None, misses**2, misses)]
    seen = np.isin(test.users, train.users) & np.isin(test.items, train.items)
    measures = {**ranking(test, estimates), "unseen": float(1 - seen.mean())}
    return Trial(np.array(errors, np.float64), measures, seconds)


def trials(
    tables: Sequence[Ratings], test: Ratings, models: Sequence[str], seed: int
) -> list[dict[str, Trial]]:
    """Every model, trained on each of `tables`."""
    distinct = list(dict.fromkeys(tables))
    cases = list(product(distinct, models))
    results = {}
    with runtime.progress("Training models", len(cases)) as advance:
        done = runtime.in_threads(lambda case: trial(case[0], test, case[1], seed), cases)
        for case, result in zip(cases, done, strict=True):
            results[case] = result
            advance(1)
    return [{model: results[table, model] for model in models} for table in tables]


def gain(raw: Floats, cleaned: Floats) -> Gain:
    """Compare two `Trial.errors`. The interval is paired, and takes users as the independent units.

    It is the delta method on the logarithm of the ratio of mean squared errors, with Student's t.
    """
    from scipy.special import stdtrit

    totals = raw[:2].sum(axis=1), cleaned[:2].sum(axis=1)
    if not (totals[0][1] and totals[1][1]):
        return Gain(0.0 if totals[0][1] == totals[1][1] else np.nan, np.nan, np.nan, "unclear")
    ratio = np.log(totals[1][1] / totals[1][0]) - np.log(totals[0][1] / totals[0][0])
    users = np.count_nonzero(raw[0] + cleaned[0])
    margin = np.nan
    if users >= _LEAST_USERS:
        shares = cleaned[:2] / totals[1][:, None] - raw[:2] / totals[0][:, None]
        variance = np.square(shares[1] - shares[0]).sum() * users / (users - 1)
        margin = stdtrit(users - 1, 0.975) * np.sqrt(variance)
    best, low, high = (100 * (1 - np.exp(np.add(ratio, [0, margin, -margin]) / 2))).tolist()
    if low > _NO_DIFFERENCE:
        return Gain(best, low, high, "helped")
    return Gain(best, low, high, "hurt" if high < -_NO_DIFFERENCE else "unclear")


def overall(verdicts: Iterable[str]) -> Verdict:
    """Cleaning helped if it helped some model and hurt none."""
    found = set(verdicts)
    return "hurt" if "hurt" in found else "helped" if "helped" in found else "unclear"
