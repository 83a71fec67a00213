"""The method against its promises."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import nnm_core as nnm
from nnm_core import runtime
from nnm_core.canonical import sample_users
from nnm_core.evaluation.metrics import average_precision
from nnm_core.methods import batch
from nnm_core.methods.bayes import aiming, assess
from nnm_core.methods.bayes.repair import Corrections, Earlier, Repairer, corrected
from nnm_core.methods.bayes.scores import to_scores
from nnm_core.methods.bayes.structure import Structure
from nnm_core.methods.problem import Problem
from nnm_core.predictors import build
from nnm_core.ratings import Pairs, Ratings
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings
from nnm_core.sources.demo import generate
from tests.limits import assert_within_limits
from tests.samples import SCALES, demo, on_scale, scale_names

STARS = Scale(1, 5, 1)


def table(users, items, values, scale=STARS, times=None):
    users, items = np.array(users, np.int32), np.array(items, np.int32)
    return Ratings(
        users, items, np.array(values, float), times, scale, users.max() + 2, items.max() + 2
    )


def of_frame(frame, scale=STARS):
    return table(frame["user"], frame["item"], frame["rating"], scale, frame["timestamp"].values)


def repairer(ratings, **options):
    return Repairer(ratings, assess(ratings, 0), MethodSettings(method="bayes", **options))


def rmse(estimates, truth):
    return np.sqrt(np.mean(np.square(estimates - truth)))


def clean(frame, **options):
    return nnm.clean(frame, **{"method": "bayes", "check": False, **options})


@pytest.fixture(scope="module")
def planted():
    frame = generate(20_000)
    return repairer(of_frame(frame)), frame["truth"].to_numpy()


@cache
def shaped(scale_name, shape, snap):
    """Dense ratings, or a shop's: most users and items have a few, and most are the highest."""
    scale, frame = Scale(*SCALES[scale_name][:3]), on_scale(scale_name, 1)
    if shape == "shop":
        frame, rng = demo(1500, users=500, items=400), np.random.default_rng(0)
        shares = np.where(rng.random(1500) < 0.5, 1, (frame["rating"] - 1) / 4)
        frame["rating"] = scale.snap(scale.minimum + scale.span * shares)
    ratings = replace(of_frame(frame, scale), protected=np.arange(len(frame)) % 7 == 0)
    return repairer(ratings, snap=snap)


repairers = st.builds(shaped, scale_names, st.sampled_from(["dense", "shop"]), st.booleans())


def assert_keeps_promises(repairer, corrections, budget):
    ratings = repairer.ratings
    frame, after = ratings.to_frame(), corrections.applied_to(ratings).values
    assert_within_limits(frame, after, repairer.assessment.expected, ratings.scale.span, budget)
    assert np.all(np.diff(corrections.rows) > 0)
    assert np.array_equal(np.flatnonzero(after != ratings.values), corrections.rows)
    assert ratings.protected is None or not ratings.protected[corrections.rows].any()


@settings(max_examples=100)
@given(repairers, st.floats(0, 1), st.floats(0, 1))
def test_changes_keep_to_the_limits_and_the_strength(repairer, budget, strength):
    rows, moved = corrections = repairer.repair(budget, strength)
    assert_keeps_promises(repairer, corrections, budget)
    original, scale = repairer.ratings.values[rows], repairer.ratings.scale
    target = original + strength * (repairer.assessment.expected[rows] - original)
    snaps = repairer.settings.snaps and scale.step
    assert np.all(np.abs(moved - target) <= (scale.step / 2 if snaps else 0) + 1e-5)
    assert not snaps or np.array_equal(scale.snap(moved), moved)


@settings(max_examples=60)
@given(repairers, st.floats(0, 0.5), st.floats(0.1, 1), st.integers(0, 99))
def test_earlier_corrections_that_break_the_limits_are_withdrawn(repairer, budget, share, seed):
    ratings, rng = repairer.ratings, np.random.default_rng(seed)
    raised = ratings.scale.snap(ratings.values + ratings.scale.span * rng.choice([-0.3, 0.3, 0.5]))
    rows = np.flatnonzero((rng.random(len(ratings)) < share) & (raised != ratings.values))
    earlier = Earlier(Corrections(rows, raised[rows]), np.ones(len(ratings), bool), len(ratings))
    assert_keeps_promises(repairer, repairer.repair(budget, 0.5, earlier), budget)


@given(repairers, st.floats(0, 1))
def test_corrections_stand_while_nothing_changes(repairer, budget):
    first = repairer.repair(budget, 0.75)
    again = repairer.repair(budget, 0.75, Earlier(first, np.ones(len(repairer.ratings), bool), 0))
    assert np.array_equal(first, again)


def test_only_a_budget_above_a_half_lifts_the_limits_on_items():
    shop = shaped("stars", "shop", True)
    frame = shop.ratings.to_frame()

    def largest_shift(budget):
        moves = shop.repair(budget, 0.75).applied_to(shop.ratings).values - frame["rating"]
        return moves.groupby(frame["item"]).mean().abs().max()

    assert 0 < largest_shift(0.5) <= 0.25 < largest_shift(0.51)


def test_expected_values_are_like_those_of_a_fit_without_the_rating(planted):
    ratings, assessment = planted[0].ratings, planted[0].assessment
    left_out = np.arange(len(ratings)) % 40 == 0
    test = ratings.take(left_out)
    refit = build("bayes").fit(replace(ratings, times=None).take(~left_out)).predict(test.pairs)
    expected = assessment.expected[left_out]
    fitted = assessment.posterior.predict(Pairs(test.users, test.items))
    assert rmse(expected, refit) < rmse(fitted, refit)
    assert rmse(expected, test.values) == pytest.approx(rmse(refit, test.values), rel=0.03)


def test_planted_noise_is_found_and_reduced(planted):
    repairer, truth = planted
    values = repairer.ratings.values
    assert average_precision(values != truth, repairer.assessment.score) > 0.45
    cleaned = repairer.repair(0.1, 0.5).applied_to(repairer.ratings)
    assert rmse(cleaned.values, truth) < 0.9 * rmse(values, truth)


def test_scores_are_those_of_a_plain_calculation():
    ratings, rng = of_frame(demo(300, users=20)), np.random.default_rng(0)
    expected, spread = rng.uniform([[1], [0.6]], [[5], [1.5]], (2, 300)).astype(np.float32)
    edges = np.array([-np.inf, 1.5, 2.5, 3.5, 4.5, np.inf])
    chances = pd.DataFrame(np.diff(norm.cdf(edges, expected[:, None], spread[:, None])))
    given = pd.DataFrame(np.eye(5)[ratings.values.astype(int) - 1])
    chances *= (given.sum() + 5) / (chances.sum() + 5)
    seen, due = (each.groupby(ratings.users).transform("sum") - each for each in (given, chances))
    chances *= (seen + 5) / (due + 5)
    plain = np.log(chances.sum(axis=1) / (chances * given).sum(axis=1))
    assert to_scores(ratings, expected, spread) == pytest.approx(plain, abs=1e-3)


def test_a_level_that_its_user_never_gives_is_more_surprising():
    rng = np.random.default_rng(0)
    users, items = np.divmod(np.arange(4000), 100)
    values = np.where(users < 20, rng.integers(2, 5, 4000), rng.integers(4, 9, 4000) / 2)
    values[[0, 3000]] = 3.5
    score = assess(table(users, items, values, Scale(0.5, 5, 0.5)), 0).score
    assert score[0] > score[3000] + 1


def test_levels_and_tastes_add_up_to_the_predictions(planted):
    ratings, posterior = planted[0].ratings, planted[0].assessment.posterior
    parts = Structure.of(posterior, ratings, sample_users(ratings, len(ratings), 0))
    users, items = ratings.users, np.random.default_rng(0).permutation(ratings.items)
    rest = posterior.predict(Pairs(users, items))
    rest = rest - parts.user_levels[users] - parts.item_levels[items]
    tastes = (parts.user_tastes[users] * parts.item_tastes[items]) @ parts.sizes
    assert np.std(rest - tastes) < 0.15 * np.std(rest)
    assert np.cov(parts.item_tastes[items].T) == pytest.approx(np.eye(len(parts.sizes)), abs=0.01)


def test_each_model_is_measured_as_its_own_kind_and_a_ranker_not_at_all(planted):
    models = ["svd", "popular", "knn-means"]
    aim = replace(planted[0], settings=MethodSettings(method="bayes", models=models)).ranking.aim
    assert aim.responses == [aiming.FACTORS, aiming.NEIGHBOURS]


def test_a_model_gains_more_when_it_is_aimed_at():
    ratings = of_frame(demo(20_000, users=3000, items=500))
    tested = np.arange(len(ratings)) % 4 == 0
    train, test = ratings.take(~tested), ratings.take(tested)

    def error(aimed_at):
        cleaned = repairer(train, models=[aimed_at]).repair(0.1, 0.75).applied_to(train)
        return rmse(build("knn-means").fit(cleaned).predict(test.pairs), test.values)

    assert error("knn-means") < 0.995 * error("svd")


def test_a_large_table_fits_the_models_on_a_sample_and_cleans_all_of_it(planted, monkeypatch):
    sizes = []

    class Counting:
        def fit(self, ratings):
            sizes.append(len(ratings))
            self.means = ratings.groupby("user")["rating"].mean()

        def predict(self, pairs):
            return pairs["user"].map(self.means)

    monkeypatch.setattr(aiming, "MOST_RATINGS", 4000)
    changes = clean(demo(20_000), models=[Counting()]).changes
    assert len(sizes) == 1
    assert 3000 < sizes[0] <= 4000
    assert len(changes) == 2000
    assert changes["user"].nunique() > 0.8 * demo(20_000)["user"].nunique()


def test_a_scarce_budget_is_spent_and_each_reason_gives_its_numbers():
    result = clean(demo(5000), budget=0.0407)
    changes = result.changes
    assert len(changes) == 203
    told = np.array([re.findall(r"\d+(?:\.\d+)?", reason) for reason in changes["reason"]], float)
    expected, deviation, moved = told.T
    assert moved.tolist() == changes["corrected"].tolist()
    assert np.all(np.abs((changes["original"] + expected) / 2 - moved) < 0.53)
    assert np.all((deviation > 0) & (deviation < 1))


def with_complaints(frame, items, count, authors, stars=1):
    """`count` low ratings in a row for each item, a day after all others."""
    rows = [
        (authors(item, number), item, stars, frame["timestamp"].max() + 86400 + 60 * number)
        for item in items
        for number in range(count)
    ]
    complaints = pd.DataFrame(rows, columns=frame.columns)
    both = pd.concat([frame, complaints]).drop_duplicates(["user", "item"], keep="last")
    return both.reset_index(drop=True), len(complaints)


AUTHORS = {
    "regulars": lambda item, number: 1 + (7 * item + number) % 200,
    "newcomers": lambda item, number: 10_000 * item + number,
    "one crowd": lambda item, number: 10_000 + number,
}


@pytest.mark.parametrize(("count", "authors"), list(zip((8, 15, 30), AUTHORS, strict=True)))
def test_complaints_in_a_row_stay_whatever_the_item(count, authors):
    frame = demo(8000)
    items = frame.groupby("item")["rating"].mean().sort_values().index[::20]
    frame, planted = with_complaints(frame, items, count, AUTHORS[authors])
    after = clean(frame, strength=0.75, budget=0.3).ratings["rating"]
    assert (after[-planted:] == 1).all()
    assert (after != frame["rating"]).mean() > 0.1


def test_items_that_changed_course_are_listed_with_the_time(tmp_path):
    frame = demo(8000)
    means = frame.groupby("item")["rating"].agg(["mean", "size"]).query("size > 60")["mean"]
    good, bad = means.nlargest(3).index, means.nsmallest(1).index
    end = frame["timestamp"].max()
    frame, _ = with_complaints(frame, good, 12, AUTHORS["regulars"])
    frame, _ = with_complaints(frame, bad, 12, AUTHORS["regulars"], stars=5)
    run = nnm.run(frame, tmp_path, method="bayes", check=False)
    listed = pd.read_parquet(run.path / "state-course-changes.parquet")
    directions = dict(
        zip(listed["item"].astype(int), listed["mean"] > listed["usual"], strict=True)
    )
    assert directions == dict.fromkeys(good, False) | {bad[0]: True}
    assert listed["ratings"].between(12, 16).all()
    assert (listed["start"] > pd.Timestamp(end - 28 * 86400, unit="s", tz="UTC")).all()
    assert "4 items changed course" in repr(run)
    assert (pd.read_parquet(run.path / "ratings.parquet")["rating"][-12:] == 5).all()


def test_a_few_scattered_complaints_are_noise():
    frame = demo(8000)
    means = frame.groupby("item")["rating"].agg(["mean", "size"]).query("size > 100")["mean"]
    frame, planted = with_complaints(frame, means.nlargest(4).index, 3, AUTHORS["regulars"])
    times = frame["timestamp"].quantile(np.tile(np.linspace(0.1, 0.9, 3), 4)).astype(int)
    frame.loc[frame.index[-planted:], "timestamp"] = times.to_numpy()
    assert (clean(frame).ratings["rating"][-planted:] > 1).mean() > 0.5


def test_threads_and_units_do_not_matter(planted):
    ratings = planted[0].ratings
    with runtime.using(threads=1):
        rows = repairer(ratings, models=["baseline"]).repair(0.1, 0.5).rows
    with runtime.using(threads=3):
        assert np.array_equal(repairer(ratings, models=["baseline"]).repair(0.1, 0.5).rows, rows)
    scaled = replace(ratings, values=ratings.values * 64, scale=Scale(64, 320, 64))
    assert np.isin(repairer(scaled, models=["baseline"]).repair(0.1, 0.5).rows, rows).mean() > 0.98


@pytest.mark.parametrize("name", ["stars", "negative", "continuous"])
@pytest.mark.parametrize(("size", "users"), [(1, 1), (2, 2), (12, 1), (40, 40), (40, 8)])
def test_tiny_tables_on_any_scale(name, size, users):
    scale = Scale(*SCALES[name][:3])
    values = scale.snap(np.random.default_rng(size).uniform(scale.minimum, scale.maximum, size))
    rows = np.arange(size)
    ratings = table(rows % users, rows // users, values, scale, rows // 3)
    problem = Problem(ratings, MethodSettings(method="bayes", budget=0.5, strength=0.9))
    findings = batch.correct(problem)
    scores, after = findings.scores, findings.changes.values(ratings)
    assert np.isfinite([scores.score, scores.expected]).all()
    assert len(scores.score) == size
    assert_within_limits(ratings.to_frame(), after, scores.expected, scale.span, 0.5)


def test_equal_ratings_are_predicted_and_left_alone():
    frame = pd.DataFrame({"user": [0, 0, 1], "item": [0, 1, 1], "rating": 4})
    pairs = pd.DataFrame({"user": [1, 2], "item": [0, 2]})
    assert list(nnm.predictor("bayes").fit(frame).predict(pairs)) == [4, 4]
    assert clean(frame, budget=1, strength=1, snap=False).changes.empty


@pytest.mark.parametrize(
    ("value", "expected", "strength", "moved"),
    [(0, 1, 0.5, 0), (1, 0, 0.5, 1), (0, 1, 0.75, 1), (1, 0, 0.75, 0), (0.2, 0.6, 0.5, 0.2)],
)
def test_half_a_step_is_no_move_and_none_goes_the_wrong_way(value, expected, strength, moved):
    pair = np.array([[value], [expected]], float)
    assert corrected(*pair, Scale(0, 1, 1), strength, snap=True) == moved


def test_models_that_were_not_aimed_at_gain_on_untouched_ratings(data):
    models = ["knn-basic", "svd:n_factors=50,n_epochs=40,reg_all=0.08", "nmf"]
    metrics = nnm.evaluate(
        data / "ml-100k/u.data", methods=["bayes:models=svd"], models=models, protocol="holdout"
    )
    raw, cleaned = (rows for _, rows in metrics.groupby(metrics["method"] != "none"))
    assert set(cleaned["verdict"]) == {"helped"}
    assert cleaned["ndcg"].mean() > raw["ndcg"].mean()
