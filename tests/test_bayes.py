"""The sampler against exact posteriors, and the method against its promises."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnm_core as nnm
from nnm_core.evaluation.metrics import average_precision
from nnm_core.methods.bayes import assess, repair
from nnm_core.predictors import build
from nnm_core.ratings import Ratings
from nnm_core.scale import Scale
from nnm_core.sources.demo import generate

STARS = Scale(1, 5, 1)
SCALES = [STARS, Scale(0.5, 5, 0.5), Scale(-3, 3, 1), Scale(0, 1, 1), Scale(-10, 11, None)]


def table(users, items, values, scale=STARS, times=None):
    users, items = np.array(users, np.int32), np.array(items, np.int32)
    return Ratings(
        users, items, np.array(values, float), times, scale, users.max() + 2, items.max() + 2
    )


def generated(size, **options):
    frame = generate(size, **options)
    ratings = table(frame["user"], frame["item"], frame["rating"], times=frame["timestamp"].values)
    return ratings, frame["truth"].to_numpy()


def rmse(estimates, truth):
    return np.sqrt(np.mean(np.square(estimates - truth)))


@pytest.fixture(scope="module")
def demo():
    ratings, truth = generated(20_000)
    return ratings, truth, assess(ratings, 0)


def test_expected_values_are_like_those_of_a_fit_without_the_rating(demo):
    ratings, _, assessment = demo
    left_out = np.arange(len(ratings)) % 40 == 0
    test = ratings.take(left_out)
    refit = build("bayes").fit(replace(ratings, times=None).take(~left_out)).predict(test.pairs)
    expected, fitted = assessment.expected[left_out], assessment.fitted[left_out]
    assert rmse(expected, refit) < rmse(fitted, refit)
    assert rmse(expected, test.values) == pytest.approx(rmse(refit, test.values), rel=0.03)


def test_planted_noise_is_found_and_reduced(demo):
    ratings, truth, assessment = demo
    assert average_precision(ratings.values != truth, assessment.score) > 0.45
    cleaned = repair(ratings, assessment, 0.1, 0.5, True).changes.applied_to(ratings)
    assert rmse(cleaned.values, truth) < 0.85 * rmse(ratings.values, truth)


def test_a_level_that_its_user_never_gives_is_more_surprising():
    rng = np.random.default_rng(0)
    users, items = np.divmod(np.arange(4000), 100)
    values = np.where(users < 20, rng.integers(2, 5, 4000), rng.integers(4, 9, 4000) / 2)
    values[[0, 3000]] = 3.5
    score = assess(table(users, items, values, Scale(0.5, 5, 0.5)), 0).score
    assert score[0] > score[3000] + 1


@given(budget=st.floats(0, 1), strength=st.floats(0, 1), snap=st.booleans())
def test_changes_keep_to_the_budget_and_the_strength(demo, budget, strength, snap):
    ratings, _, assessment = demo
    changes = repair(ratings, assessment, budget, strength, snap).changes
    original, expected = ratings.values[changes.rows], assessment.expected[changes.rows]
    assert len(changes) <= math.floor(budget * len(ratings))
    assert np.all(np.diff(changes.rows) > 0)
    assert np.all(changes.corrected != original)
    target = original + strength * (expected - original)
    assert np.all(np.abs(changes.corrected - target) <= 0.5 * snap + 1e-6)
    assert not snap or set(changes.corrected) <= {1, 2, 3, 4, 5}


def test_a_scarce_budget_is_spent_and_each_reason_gives_its_numbers(demo):
    ratings, _, assessment = demo
    changes = repair(ratings, assessment, 0.01015, 0.5, True).changes
    assert len(changes) == 203
    told = np.array([re.findall(r"\d+(?:\.\d+)?", reason) for reason in changes.reasons], float)
    facts = assessment.expected[changes.rows], assessment.doubt[changes.rows], changes.corrected
    assert told == pytest.approx(np.transpose(facts), abs=0.051)


@pytest.mark.parametrize("scale", SCALES, ids=str)
@pytest.mark.parametrize(("size", "users"), [(1, 1), (2, 2), (12, 1), (40, 40), (40, 8)])
def test_tiny_tables_on_any_scale(scale, size, users):
    values = scale.snap(np.random.default_rng(size).uniform(scale.minimum, scale.maximum, size))
    ratings = table(np.arange(size) % users, np.arange(size) // users, values, scale)
    findings = repair(ratings, assess(ratings, 0), 0.5, 0.9, True)
    assert np.isfinite([findings.scores.score, findings.scores.expected]).all()
    assert len(findings.scores.rows) == size >= 2 * len(findings.changes)
    assert np.array_equal(scale.snap(findings.changes.corrected), findings.changes.corrected)


def test_equal_ratings_are_predicted_and_left_alone():
    ratings = table([0, 0, 1], [0, 1, 1], [4, 4, 4])
    assert list(build("bayes").fit(ratings).predict(table([1, 2], [0, 2], [0, 0]).pairs)) == [4, 4]
    assert not len(repair(ratings, assess(ratings, 0), 1, 1, False).changes)


def test_half_a_step_is_no_move_in_either_direction():
    users, items = np.divmod(np.arange(900), 30)
    values = (items < 15) ^ np.isin(np.arange(900), [0, 899])
    ratings = table(users, items, values, Scale(0, 1, 1))
    assessment = replace(assess(ratings, 0), expected=1.0 * (items < 15))
    assert not len(repair(ratings, assessment, 1, 0.5, True).changes)
    assert list(repair(ratings, assessment, 1, 0.75, True).changes.rows) == [0, 899]


def test_accuracy_on_the_publishers_split(data):
    train, test = (nnm.read(data / f"ml-100k/u1.{part}") for part in ("base", "test"))
    assert rmse(nnm.predictor("bayes").fit(train).predict(test), test["rating"]) < 0.876


def test_cleaning_helps_on_untouched_ratings(data):
    models = ["knn-means:similarity=pearson", "knn-basic", "svd", "nmf"]
    metrics = nnm.evaluate(
        data / "ml-100k/u.data", methods=["bayes"], models=models, protocol="holdout"
    )
    raw, cleaned = (metrics[metrics["method"] == name] for name in ("none", "bayes"))
    assert cleaned["gain"].mean() > 0.9
    assert set(cleaned["verdict"]) == {"helped"}
    assert cleaned["ndcg"].mean() > raw["ndcg"].mean()
