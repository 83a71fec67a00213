"""auto's choice, and the check."""

import numpy as np
import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.canonical import sample_users
from nnm_core.evaluation import auto, holdout
from nnm_core.evaluation.holdout import Gains, Holdout
from nnm_core.evaluation.verdicts import Gain
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import load
from tests.samples import demo

SIZE = 8000


def clean(frame, **options):
    return nnm.clean(frame, engine="compiled", **options)


def arrays(frame):
    return load(frame, SourceSettings()).arrays()


def pairs(ratings):
    return set(ratings.to_frame()[["user", "item"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def default():
    return nnm.clean(demo(SIZE, seed=2))


class Oracle:
    """Knows the ratings, and adds an error that depends on whether its table was cleaned.

    Cleaning halves the error on earlier ratings, and multiplies it by `later` on the others.
    """

    def __init__(self, frame, later, since):
        self.truth = frame.set_index(["user", "item"])
        self.later, self.since = later, frame["timestamp"].quantile(since)

    def fit(self, ratings):
        source = self._look_up(ratings)["rating"].to_numpy()
        self.is_cleaned = (source != ratings["rating"].to_numpy()).any()

    def predict(self, pairs):
        known = self._look_up(pairs)
        factor = (
            np.where(known["timestamp"] > self.since, self.later, 0.5) if self.is_cleaned else 1
        )
        return self._miss(known, factor)

    def _miss(self, known, factor):
        mean = self.truth["rating"].mean()
        return (mean + (known["rating"].fillna(mean) - mean) * (1 - 0.4 * factor)).to_numpy()

    def _look_up(self, pairs):
        return self.truth.reindex(pd.MultiIndex.from_frame(pairs[["user", "item"]]))


def test_the_default_helps_within_its_budget_and_stays_on_the_grid(default):
    assert (default.summary.method, default.summary.verdict) == ("auto", "helped")
    assert 0 < len(default.changes) <= 0.1 * SIZE
    assert set(default.ratings["rating"]) <= {1, 2, 3, 4, 5}
    assert nnm.clean(demo(SIZE, seed=2), check=False).ratings.equals(default.ratings)


def test_the_check_gives_later_ratings_and_the_bayes_predictor(default):
    metrics, text = default.metrics.set_index(["method", "model"]), default.summary.check
    assert "on the newest 800" in text
    for model, row in metrics.loc["auto"].iterrows():
        raw = metrics.loc["none", model]
        for prefix in "", "later_", "returning_":
            gain = 100 * (1 - row[f"{prefix}rmse"] / raw[f"{prefix}rmse"])
            assert row[f"{prefix}gain_low"] < gain < row[f"{prefix}gain_high"]
            assert row[f"{prefix}gain"] == pytest.approx(gain)
            assert f"{gain:+.2f}%" in text
    assert list(metrics.loc["none"].index) == ["svd", "knn-means", "bayes"]
    assert f"bayes predictor has RMSE {metrics.loc[('none', 'bayes'), 'rmse']:.4g}" in text


def test_any_order_of_the_rows_gives_the_same_result(default):
    shuffled = demo(SIZE, seed=2).sample(frac=1, random_state=0)
    result = nnm.clean(shuffled.reset_index(drop=True))
    back = np.argsort(shuffled.index)
    assert np.array_equal(result.ratings["rating"].iloc[back], default.ratings["rating"])
    assert np.array_equal(result.scores.iloc[back], default.scores)
    assert result.metrics.drop(columns="seconds").equals(default.metrics.drop(columns="seconds"))
    assert result.summary == default.summary


def test_splits_and_samples_hold_still_as_the_table_grows():
    frame = demo(SIZE).drop(columns="timestamp")
    small, large = arrays(frame[:6000]), arrays(frame)
    before, after = (Holdout.of(ratings, 0, "test") for ratings in (small, large))
    assert pairs(before.random) == pairs(after.random) & pairs(small)
    assert len(after.random) == pytest.approx(SIZE / 5, rel=0.06)
    for other in Holdout.of(large, 1, "test"), Holdout.of(large, 0, "validation"):
        assert len(pairs(other.random) & pairs(after.random)) == pytest.approx(SIZE / 25, rel=0.2)

    before, after = (sample_users(each, 2000, 0).ratings.to_frame() for each in (small, large))
    assert set(after["user"]) & set(frame["user"][:6000]) < set(before["user"])
    assert 1700 < len(after) == frame["user"].isin(after["user"]).sum() <= 2000


def test_without_times_the_later_columns_are_empty():
    result = clean(demo(2000).drop(columns="timestamp"), method="bayes", models=["baseline"])
    assert result.metrics[["later_gain", "returning_gain"]].isna().all(axis=None)
    assert "later" not in result.summary.check


def test_auto_chooses_the_strength_unless_the_user_set_it():
    # On two levels, half of the way is no move.
    frame = demo(SIZE).assign(rating=lambda frame: frame["rating"] // 4)
    options = {"models": [Oracle(frame, 0.5, since=0)], "check": False}
    assert "strength of 0.75" in clean(frame, **options).summary.choice
    assert "strength of 0.9" in clean(frame, strength=0.9, **options).summary.choice
    assert clean(frame, strength=0.5, **options).changes.empty


def test_ratings_stay_as_they_are_where_no_model_gains():
    class Three:
        def fit(self, ratings):
            pass

        def predict(self, pairs):
            return np.full(len(pairs), 3)

    result = clean(demo(SIZE), models=[Three()])
    assert result.changes.empty
    assert "no budget up to 0.1 clearly helped" in repr(result)
    assert result.scores.nunique() > 1000


@pytest.mark.parametrize(("later", "is_cleaned"), [(0.9, True), (1.1, False)])
def test_auto_takes_no_cleaning_that_does_worse_on_later_ratings(later, is_cleaned):
    result = clean(demo(), models=[Oracle(demo(), later, since=0.81)], check=False)
    assert bool(len(result.changes)) == is_cleaned


def test_one_model_that_loses_outweighs_one_that_gains():
    models = [Oracle(demo(), 0.5, since=0), Oracle(demo(), 1.01, since=0)]
    assert clean(demo(), models=models, check=False).changes.empty


def test_a_clear_loss_on_later_ratings_is_the_verdict_hurt():
    result = clean(demo(), models=[Oracle(demo(), 1.1, since=0.9)])
    row = result.metrics.set_index("method").loc["auto"]
    assert (row["gain"], row["later_gain"]) == pytest.approx((50, -10), abs=0.5)
    assert result.summary.verdict == "hurt"


def test_a_certain_but_minute_loss_on_later_ratings_is_no_harm():
    helped, minute = Gain(1, 0.5, 1.5, "helped"), Gain(-0.001, -0.002, -0.0005, "hurt")
    assert Gains(helped, minute, helped).verdict == "helped"
    assert Gains(helped, helped, Gain(-1, -2, -0.5, "hurt")).verdict == "hurt"


@pytest.mark.parametrize("seed", range(3))
def test_random_ratings_hold_no_signal(seed):
    frame = demo(4000).assign(rating=np.random.default_rng(seed).integers(1, 6, 4000))
    result = clean(frame)
    assert result.changes.empty
    assert "no signal" in result.summary.choice


def test_no_cleaning_of_random_ratings_has_helped():
    frame = demo(4000).assign(rating=np.random.default_rng(0).integers(1, 6, 4000))
    result = clean(frame, method="bayes")
    assert result.metrics["gain_low"].max() > 0
    assert result.summary.verdict == "unclear"
    assert "no signal" in repr(result)


def test_a_small_table_is_left_alone():
    result = clean(demo(60))
    assert result.changes.empty
    assert "too few ratings to tell" in repr(result)


def test_no_model_trains_on_the_ratings_that_it_is_checked_on():
    trained_on = []

    class Spy(Oracle):
        def fit(self, ratings):
            trained_on.append(set(zip(ratings["user"], ratings["item"], strict=True)))
            super().fit(ratings)

    frame = demo()
    clean(frame, models=[Spy(frame, 0.5, since=0)])
    held = Holdout.of(arrays(frame), 0, "test")
    tested = pairs(held.random) | pairs(held.later)
    # The one exception aims the corrections that are published.
    assert [len(each) for each in trained_on if each & tested] == [len(frame)]
    assert len(trained_on) > 5


def test_a_large_table_is_chosen_and_checked_on_a_sample_of_users(monkeypatch):
    sizes, choose = [], auto.choose
    monkeypatch.setattr(
        auto, "choose", lambda r, *rest, **named: sizes.append(len(r)) or choose(r, *rest, **named)
    )
    monkeypatch.setattr(holdout, "MOST_RATINGS", 4000)
    result = clean(demo(SIZE))
    assert sizes == pytest.approx([0.72 * 4000], rel=0.1)
    assert "sample of users" in result.summary.check


@pytest.mark.parametrize(("model", "metric"), [("nmf", "mae"), ("popular", "top-ndcg")])
def test_auto_and_the_check_follow_the_metric(model, metric):
    result = clean(demo(SIZE), models=[model], metric=metric)
    raw, cleaned = result.metrics[metric][:2]
    assert abs(result.metrics["gain"][1]) == pytest.approx(100 * abs(cleaned / raw - 1))
    assert result.changes.empty == (model == "popular")
    assert result.metrics[f"later_{metric}"].notna().all()


def test_a_time_aware_mode_defaults_to_yera():
    assert nnm.clean(demo(500, weeks=3), mode="seq", check=False).summary.method == "yera"


def test_no_model_is_cleaned_past_its_peak(data):
    """Here svd's gain in validation has gone at the full budget, and is a loss in the check."""
    frame = pd.read_parquet(data / "rerating/ratings.parquet").drop(columns="rerating")
    result = nnm.clean(frame)
    assert result.summary.verdict == "helped"
    assert len(result.changes) <= 0.05 * len(frame)
