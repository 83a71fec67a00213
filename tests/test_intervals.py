import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from nnm_core.evaluation.verdicts import paired_gain
from tests.samples import seeds

ACTIVITY = {
    "lognormal": lambda rng, size: rng.lognormal(1.5, 1.5, size),
    "pareto": lambda rng, size: 3 + 3 * rng.pareto(1.2, size),
}
EFFECTS = {
    "varies by user": lambda rng, counts: rng.normal(-0.03, 0.05, counts.shape),
    "skewed": lambda rng, counts: -rng.exponential(0.04, counts.shape),
    "falls with activity": lambda rng, counts: rng.normal(-0.1 / np.sqrt(counts), 0.03),
}


def squared_errors(rng, size, activity, effect):
    counts = np.ceil(ACTIVITY[activity](rng, size)).clip(max=3000)
    raw = rng.gamma(4, 0.25, size) * rng.chisquare(counts)
    return counts, raw, raw * np.exp(rng.normal(EFFECTS[effect](rng, counts), 0.15 / counts**0.5))


@pytest.mark.parametrize("users", [8, 20, 50])
@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("activity", ACTIVITY)
def test_the_interval_covers_the_truth_with_few_and_uneven_users(activity, effect, users):
    rng = np.random.default_rng(0)
    _, raw, cleaned = squared_errors(rng, 400_000, activity, effect)
    truth = 100 * (1 - np.sqrt(cleaned.sum() / raw.sum()))
    samples = zip(*squared_errors(rng, (1500, users), activity, effect), strict=True)
    gains = [paired_gain(np.array([n, a]), np.array([n, b])) for n, a, b in samples]
    with_interval = [each for each in gains if not np.isnan(each.gain_low)]
    assert len(with_interval) > len(gains) * (0.8 if users >= 20 else 0.3)
    assert np.mean([each.gain_low <= truth <= each.gain_high for each in with_interval]) >= 0.93


def test_one_dominant_user_gives_no_verdict():
    counts = np.array([5000] + [2] * 100)
    result = paired_gain(np.array([counts, counts]), np.array([counts, counts / 4]))
    assert (result.gain, result.verdict) == (pytest.approx(50), "unclear")
    assert np.isnan(result.gain_low)


GAINS = {
    "rmse": lambda before, after: 1 - np.sqrt(after / before),
    "mae": lambda before, after: 1 - after / before,
    "top-ndcg": lambda before, after: after / before - 1,
}


@pytest.mark.parametrize("factor", [0.9, 1.0, 1.1])
@pytest.mark.parametrize("metric", GAINS)
def test_with_many_users_it_agrees_with_a_paired_bootstrap(metric, factor):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 50, 800)
    raw = counts * rng.gamma(4, 0.25, 800)
    cleaned = raw * rng.normal(factor, 0.1, 800)
    ours = paired_gain(np.array([counts, raw]), np.array([counts, cleaned]), metric)
    low, high = stats.bootstrap(
        (raw, cleaned),
        lambda a, b, axis: 100 * GAINS[metric](a.sum(axis), b.sum(axis)),
        paired=True,
        n_resamples=3000,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert (ours.gain_low, ours.gain_high) == pytest.approx((low, high), abs=(high - low) / 20)
    assert ours.verdict == ("helped" if low > 0 else "hurt" if high < 0 else "unclear")


@given(seeds)
def test_a_metric_below_zero_improves_when_it_rises(seed):
    rng = np.random.default_rng(seed)
    ones, raw = np.ones(200), rng.normal(-2, 0.3, 200)
    cleaned = raw + rng.normal(0.2, 0.1, 200)
    ours = paired_gain(np.array([ones, raw]), np.array([ones, cleaned]), "own.metric")
    expected = 100 * np.array(stats.ttest_rel(cleaned, raw).confidence_interval()) / -raw.mean()
    assert (ours.gain_low, ours.gain_high) == pytest.approx(tuple(expected), abs=0.01)
    assert ours.verdict == "helped"
