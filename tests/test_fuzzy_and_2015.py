"""fuzzy and yera's rules of 2015, against plain pandas and pinned figures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import nnm_core as nnm
from benchmarks import plain
from nnm_core import sources
from nnm_core.methods.fuzzy import Fuzzy
from nnm_core.methods.problem import Problem
from nnm_core.settings.method import MethodOptions
from nnm_core.settings.source import SourceSettings
from tests.samples import SCALES, demo, on_scale, scale_names, seeds

SIDES = ("user", "item")
METHODS = ["fuzzy", "fuzzy:group={}", "yera:rules=2015", "yera:cuts=user", "yera:cuts=item"]


def cleaned(frame, method, scale=(1, 5), **options):
    return nnm.clean(
        frame, method=method, predictor="baseline", scale=scale, check=False, **options
    )


def plain_fuzzy(frame, scale, hold_out=True):
    ratings = frame["rating"]
    stars = 1 + 4 * (ratings - scale[0]) / (scale[1] - scale[0])
    low, high = (4 - ratings, ratings - 6) if scale == (0, 10) else ((2 - stars) * 2, stars - 3)
    low, high = low.clip(0, 1), high.clip(0, 1)
    own = pd.concat([low, 1 - low - high, high], axis=1, keys=range(3))
    user, item = (
        (own.groupby(frame[side]).transform("mean") - 0.35).clip(lower=0) / 0.65 for side in SIDES
    )
    far = np.minimum((user - own).abs().sum(axis=1), (item - own).abs().sum(axis=1))
    alike = (user - item).abs().sum(axis=1).round(9) < 1
    noisy = user.round(9).any(axis=1) & item.round(9).any(axis=1) & alike & (far.round(9) >= 1)
    expected = plain.predict(plain.baseline(), frame[~noisy] if hold_out else frame, frame, scale)
    return ratings + noisy * (far - 1) * (expected - ratings)


def plain_2015(frame, cuts, scale):
    low, high, step, k, v, delta = SCALES[scale]
    ratings, own, tends, deltas = frame["rating"], {}, {}, {"fixed": step or delta}
    for side in SIDES:
        groups = ratings.groupby(frame[side])
        deltas[side] = groups.transform("std", ddof=0)
        if cuts != "fixed":
            k, v = ((groups.transform("mean") + sign * deltas[side]).round(9) for sign in (-1, 1))
        own["fixed"] = own[side] = (ratings.round(9) >= k) * 1 + (ratings.round(9) >= v)
        shares = [(own[side] == each).groupby(frame[side]).transform("mean") for each in range(3)]
        tends[side] = np.select([share >= 0.5 for share in shares], range(3), -1)
    suspect = (tends["user"] == tends["item"]) & (tends["user"] >= 0) & (own[cuts] != tends["user"])
    expected = plain.predict(plain.baseline(), frame, frame, (low, high))
    return np.where(suspect & (abs(expected - ratings) > deltas[cuts]), expected, ratings)


@settings(max_examples=12)
@given(scale_names, seeds)
def test_fuzzy_agrees_with_plain_pandas(scale, seed):
    frame, ends = on_scale(scale, seed), SCALES[scale][:2]
    ours = cleaned(frame, "fuzzy", ends).ratings["rating"]
    np.testing.assert_allclose(ours, plain_fuzzy(frame, ends), atol=1e-8)


@pytest.mark.parametrize("group", [range(1, 60), ["/".join(map(str, range(1, 60)))]])
def test_a_group_gets_a_second_pass_on_its_own_ratings(group):
    frame = demo(4000, users=120, items=100)
    first = frame.assign(rating=plain_fuzzy(frame, (1, 5), hold_out=False))
    expected, members = first["rating"].copy(), frame["user"] < 60
    expected[members] = plain_fuzzy(first[members], (1, 5), hold_out=False)
    result = cleaned(frame, "fuzzy", group=group)
    np.testing.assert_allclose(result.ratings["rating"], expected, atol=1e-8)
    by_group = result.changes[result.changes["reason"].str.contains("group")]
    assert len(by_group) == (abs(expected - first["rating"]) > 1e-8).sum() > 0


@pytest.mark.parametrize("cuts", ["fixed", *SIDES])
@settings(max_examples=12)
@given(scale_names, seeds)
def test_the_rules_of_2015_agree_with_plain_pandas(cuts, scale, seed):
    frame = on_scale(scale, seed)
    ours = cleaned(frame, "yera", SCALES[scale][:2], rules=2015, cuts=cuts).ratings["rating"]
    np.testing.assert_allclose(ours, plain_2015(frame, cuts, scale), atol=1e-8)


@pytest.mark.parametrize(
    ("file", "noisy", "degrees", "candidates"),
    [("u1.base", 15_057, 3_596.5, 9_308), ("u.data", 19_321, 4_662.4, 12_071)],
)
def test_pinned_counts(data, file, noisy, degrees, candidates):
    table = sources.load(data / "ml-100k" / file, SourceSettings())
    found = Fuzzy().classify(Problem(table, MethodOptions().for_method("fuzzy")))
    assert (len(found.rows), round(found.degrees.sum(), 1)) == (noisy, degrees)
    assert cleaned(table.to_frame(), "yera:rules=2015").expected.count() == candidates


@pytest.mark.parametrize("method", METHODS)
def test_a_time_aware_mode_is_the_batch_method_week_by_week(method):
    frame = demo(3000, users=60, items=150, weeks=3)
    weeks, expected = plain.weeks(frame), frame.astype({"rating": float})
    regulars = set(frame["user"][weeks == 0]) & set(frame["user"][weeks == 1])
    method = method.format("/".join(map(str, sorted(regulars)[:20])))
    # Corrected values have no step, from which the defaults would follow.
    defaults = {"delta": 1, "thresholds": (2, 4)} if "2015" in method else {}
    for week in range(weeks.max() + 1):
        window = expected[(weeks <= week) & (weeks > week - 2)]
        expected.loc[window.index, "rating"] = cleaned(window, method, **defaults).ratings["rating"]
    ours = cleaned(frame, method, mode="seq-p", last=2)
    assert len(ours.changes)
    np.testing.assert_allclose(ours.ratings["rating"], expected["rating"], atol=1e-8)


def test_fuzzy_leaves_a_table_that_is_all_noise():
    frame = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 1, 2], "rating": [1, 5, 5, 1]})
    assert cleaned(frame, "fuzzy").changes.empty


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("fuzzy:group=1/nobody", "'nobody', who is no user"),
        ("yera:rules=2016", "none of 2016"),
        ("yera:cuts=user,thresholds=2/4", "Leave out thresholds"),
        ("yera:cuts=item,rules=2024", "Leave out rules"),
        ("yera:group=1", "option of fuzzy"),
    ],
)
def test_options_that_cannot_work_are_refused(method, message):
    with pytest.raises(nnm.InputError, match=message):
        cleaned(demo(), method)
