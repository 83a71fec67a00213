import numpy as np
import pandas as pd
import pytest
import surprise
from hypothesis import given
from hypothesis import strategies as st

import nnm_core as nnm
from benchmarks import plain
from nnm_core.scale import Scale
from tests.samples import SCALES, demo, on_scale, scale_names, seeds

PUBLISHED = ["yera", "luo", "bag", "omahony"]


def cleaned(frame, scale, **settings):
    return nnm.clean(frame, scale=SCALES[scale][:2], check=False, **settings)


@pytest.mark.parametrize(("low", "high", "step", "k", "v", "delta"), SCALES.values())
def test_defaults_follow_from_the_scale(low, high, step, k, v, delta):
    scale = Scale(low, high, step)
    assert (*scale.thresholds, scale.delta) == (k, v, delta)


@pytest.mark.parametrize("method", PUBLISHED)
@given(scale_names, seeds)
def test_agrees_with_the_plain_implementation(method, scale, seed):
    frame, (low, high, _, k, v, delta) = on_scale(scale, seed), SCALES[scale]
    expected = {
        "yera": lambda: plain.yera(frame, plain.baseline(), k, v, delta, (low, high)),
        "luo": lambda: plain.luo(frame, k, v),
        "bag": lambda: plain.bag(frame, (low + high) / 2, v),
        "omahony": lambda: plain.omahony(frame, plain.baseline(), scale=(low, high)),
    }[method]()
    spec = f"{method}:predictor=baseline" if method in ("yera", "omahony") else method
    ours = cleaned(frame, scale, method=spec).ratings["rating"]
    np.testing.assert_allclose(ours.reindex(frame.index), expected, atol=1e-9)


def test_the_default_predictor_is_resnick():
    frame = demo()
    ours = nnm.clean(frame, method="yera", check=False).ratings["rating"]
    np.testing.assert_allclose(ours, plain.yera(frame, plain.Resnick()))


@pytest.mark.parametrize("method", PUBLISHED)
@given(scale_names, seeds, st.booleans())
def test_rows_are_conserved_and_corrections_stay_on_the_scale(method, scale, seed, snap):
    frame, (low, high, step, *_) = on_scale(scale, seed), SCALES[scale]
    result = cleaned(frame, scale, method=method, snap=snap)
    new, changes = result.ratings["rating"], result.changes
    assert new.between(low, high).all()
    if snap and step:
        assert (new % step == 0).all()
    differs = frame["rating"] != new.reindex(frame.index)
    assert changes[["user", "item", "original", "timestamp"]].to_numpy().tolist() == (
        frame[differs].to_numpy().tolist()
    )
    assert len(new) + changes["corrected"].isna().sum() == len(frame)
    assert result.scores.index.equals(new.index)
    # Only candidates have an expected value.
    assert result.expected[differs].notna().all()
    assert (result.scores[differs] > 0).all()


@given(seeds)
def test_the_seed_decides_the_result_and_threads_do_not(seed):
    frame = on_scale("stars", seed)
    first, again, other = (
        cleaned(frame, "stars", method="yera", predictor="svd", seed=s, threads=threads).expected
        for s, threads in [(seed, 1), (seed, 3), (seed + 1, 1)]
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_thresholds_and_delta_override_the_scale():
    frame = demo()
    result = nnm.clean(
        frame, method="yera:thresholds=1/3,delta=0.5,predictor=baseline", check=False
    )
    np.testing.assert_allclose(
        result.ratings["rating"], plain.yera(frame, plain.baseline(), 1, 3, 0.5)
    )


def test_a_prediction_exactly_delta_away_changes_nothing():
    class Four(surprise.AlgoBase):
        def estimate(self, user, item):
            return 4

    changes = nnm.clean(demo(), method="yera", predictor=Four(), check=False).changes
    assert set(changes["original"]) == {1, 2}
    removed = nnm.clean(demo(), method="omahony", predictor=Four(), threshold=0.5, check=False)
    assert set(removed.changes["original"]) == {1}


@pytest.mark.parametrize("method", ["yera", "luo", "bag"])
@pytest.mark.parametrize("values", [[3, 3, 3], [0, 1, 1]])
def test_scales_that_cannot_be_classed_are_refused(method, values):
    frame = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "rating": values})
    with pytest.raises(nnm.InputError, match="low, medium and high"):
        nnm.clean(frame, method=method)


def test_a_users_own_function_is_a_method():
    def drop_ones_and_cap(ratings):
        return ratings["rating"].mask(ratings["rating"] == 1).where(ratings["user"] != "u1", 9)

    frame = demo().assign(user=lambda table: "u" + table["user"].astype(str))
    result = nnm.clean(frame, method=drop_ones_and_cap, models=["baseline"])
    expected = drop_ones_and_cap(frame).dropna().clip(upper=5)
    assert result.ratings["rating"].equals(expected)
    assert result.metrics["method"][:2].tolist() == ["none", "drop_ones_and_cap"]
    with pytest.raises(nnm.InputError, match="one rating for each"):
        nnm.clean(frame, method=lambda ratings: [1, 2])


@pytest.mark.parametrize("mode", ["batch", "seq-p"])
@pytest.mark.parametrize(
    ("method", "low", "high"),
    [
        ("yera", ("up to 2", {1, 2}), ("above 4", {5})),
        ("yera:rules=2015", ("below 2", {1}), ("from 4", {4, 5})),
        ("luo", ("up to 2", {1, 2}), ("from 4", {4, 5})),
        ("bag", ("below 3", {1, 2}), ("from 4", {4, 5})),
    ],
)
def test_a_reason_describes_the_rating_as_it_was_given(method, low, high, mode):
    frame = on_scale("stars", 3)
    changes = nnm.clean(frame, method=method, mode=mode, check=False).changes
    for name, (words, values) in {"low": low, "high": high}.items():
        named = changes["reason"].str.startswith(f"A {name} rating ({words}),")
        assert named.tolist() == changes["original"].isin(values).tolist()
    assert len(changes)
    assert not changes["reason"].str.contains("candidate|class|threshold").any()
