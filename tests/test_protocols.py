from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnm_core as nnm
from nnm_core import sources
from nnm_core.evaluation.cleaning import correct
from nnm_core.evaluation.control import random_edit
from nnm_core.methods.problem import Problem
from nnm_core.settings.evaluate import EvaluateSettings
from tests.samples import SCALES, demo, on_scale, scale_names, seeds


class ItemMeans:
    def fit(self, ratings):
        self.means, self.mean = ratings.groupby("item")["rating"].mean(), ratings["rating"].mean()

    def predict(self, pairs):
        return pairs["item"].map(self.means).fillna(self.mean)


def misses(train, test):
    model = ItemMeans()
    model.fit(train)
    seen = test["user"].isin(train["user"]) & test["item"].isin(train["item"])
    return pd.DataFrame({"squared": (model.predict(test) - test["rating"]) ** 2, "seen": seen})


def assert_errors_match(row, expected):
    assert 0 < expected["seen"].mean() < 1
    assert row["rmse"] == pytest.approx(expected["squared"].mean() ** 0.5)
    assert row["returning_rmse"] == pytest.approx(expected.query("seen")["squared"].mean() ** 0.5)


def test_rolling_tests_on_each_of_the_last_three_tenths():
    frame = demo().assign(timestamp=1_600_000_000 + 60 * np.arange(3000))
    expected = pd.concat(misses(frame[:n], frame[n : n + 300]) for n in (2100, 2400, 2700))
    shuffled = frame.sample(frac=1, random_state=0)
    table = nnm.evaluate(shuffled, methods=[], models=[ItemMeans()], protocol="rolling")
    assert_errors_match(table.iloc[0], expected)


@pytest.mark.parametrize("as_text", [False, True])
def test_an_own_split_matches_ids_by_their_spelling(as_text):
    frame = demo()
    train, test = frame[:1500], frame[1500:].drop(columns="timestamp")
    given = test.astype({"user": str, "item": str}) if as_text else test
    table = nnm.evaluate(train, test=given, methods=[], models=[ItemMeans()])
    assert table["protocol"].tolist() == ["given"]
    assert_errors_match(table.iloc[0], misses(train, test))


def test_test_ratings_that_training_has_too_are_left_out():
    frame, options = demo(), {"methods": ["luo"], "models": ["baseline"]}
    with pytest.warns(UserWarning, match="training has their pair: 100"):
        leaky = nnm.evaluate(frame[:2000], test=frame[1900:], **options)
    apart = nnm.evaluate(frame[:2000], test=frame[2000:], **options)
    np.testing.assert_allclose(leaky["rmse"], apart["rmse"])


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (demo(), {"test": demo()}, "Every test rating"),
        (demo(), {"test": demo(), "protocol": "kfold"}, "Leave out --protocol"),
        (demo(), {"test": [demo(), demo()]}, "one --test for each source"),
        (demo(), {"protocol": "given"}, "needs test ratings"),
        (demo().drop(columns="timestamp"), {"protocol": "rolling"}, "no time column"),
        (demo().assign(timestamp=1_600_000_000), {"protocol": "rolling"}, "cannot split"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(frame, options, message):
    with pytest.raises(nnm.InputError, match=message):
        nnm.evaluate(frame, methods=[], **options)


@given(
    st.sampled_from(["luo", "bag", "omahony:predictor=baseline,threshold=0.2"]), scale_names, seeds
)
def test_the_control_makes_the_very_same_shifts(method, scale, seed):
    settings = EvaluateSettings(scale=SCALES[scale][:2])
    ratings = sources.load(on_scale(scale, seed), settings).arrays()
    like = correct(Problem(ratings, settings.for_method(method))).changes
    protected = (np.arange(len(ratings)) % 3 == 0) & (like.values(ratings) == ratings.values)
    edited = random_edit(replace(ratings, protected=protected), like, seed)
    np.testing.assert_allclose(
        np.sort(edited - ratings.values), np.sort(like.values(ratings) - ratings.values), atol=1e-8
    )
    assert (edited[protected] == ratings.values[protected]).all()


def test_the_control_edits_other_ratings_than_the_method():
    settings = EvaluateSettings()
    ratings = sources.load(demo(), settings).arrays()
    like = correct(Problem(ratings, settings.for_method("luo"))).changes
    assert (random_edit(ratings, like, seed=0) != ratings.values)[like.rows].mean() < 0.5
    table = nnm.evaluate(demo(), methods=["luo"], models=["baseline"], control=True)
    assert table["method"].tolist() == ["none", "luo", "random(luo)"]
