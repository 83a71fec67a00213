import numpy as np
import pytest
import surprise

import nnm_core as nnm
from nnm_core.evaluation import auto, splits
from nnm_core.methods import bayes
from tests.samples import demo


def test_the_default_helps_within_its_budget_and_stays_on_the_grid():
    result = nnm.clean("demo")
    assert (result.summary.method, result.summary.verdict) == ("auto", "helped")
    assert 0 < len(result.changes) <= 0.1 * len(result.ratings)
    assert set(result.ratings["rating"]) <= {1, 2, 3, 4, 5}
    assert nnm.clean("demo", check=False).ratings.equals(result.ratings)


def test_ratings_stay_as_they_are_where_no_model_gains():
    # Whatever the training ratings are, this model predicts the same.
    class Three(surprise.AlgoBase):
        def estimate(self, user, item):
            return 3

    result = nnm.clean(demo(), models=[Three()])
    assert result.changes.empty
    assert "no budget up to 0.1 clearly helped" in repr(result)
    assert result.scores.nunique() > 1000


def test_one_model_that_loses_outweighs_one_that_gains():
    class Contrary(surprise.AlgoBase):
        """The less the training ratings vary, the further off it is."""

        def fit(self, trainset):
            self.guess = 5.5 - np.std([rating for *_, rating in trainset.all_ratings()])
            return super().fit(trainset)

        def estimate(self, user, item):
            return self.guess

    frame = demo(20_000)
    assert len(nnm.clean(frame, models=["nmf"], check=False).changes)
    assert nnm.clean(frame, models=["nmf", Contrary()], check=False).changes.empty


def test_a_small_table_is_left_alone():
    result = nnm.clean(demo(60))
    assert result.changes.empty
    assert "too few ratings to tell" in repr(result)


def test_the_checks_ratings_play_no_part_in_the_choice(monkeypatch):
    seen, choose = [], auto.choose
    monkeypatch.setattr(auto, "choose", lambda r, s: seen.append(r.values) or choose(r, s))
    frame = demo()
    held = splits.at_random(len(frame), 0.2, seed=0)
    flipped = frame.assign(rating=frame["rating"].mask(held, 6 - frame["rating"]))
    errors = [nnm.clean(f, models=["baseline"]).metrics["rmse"][0] for f in (frame, flipped)]
    assert (seen[0] == seen[1]).all()
    assert errors[1] > errors[0] + 0.1


def test_a_large_table_is_chosen_and_checked_on_a_sample_of_users(monkeypatch):
    sizes, assess = [], bayes.assess
    monkeypatch.setattr(bayes, "assess", lambda r, seed: sizes.append(len(r)) or assess(r, seed))
    monkeypatch.setattr(splits, "MOST_RATINGS", 5000)
    result = nnm.clean(demo(20_000))
    assert sizes == pytest.approx([3200, 20_000, 4000], rel=0.25)
    assert "sample of users" in result.summary.check


def test_a_time_aware_mode_defaults_to_yera():
    assert nnm.clean(demo(500, weeks=3), mode="seq", check=False).summary.method == "yera"
