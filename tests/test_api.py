import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.settings import commands, evaluate, source
from nnm_core.sources.demo import generate
from tests.samples import demo


def test_a_dataframe_keeps_its_shape_and_is_left_alone():
    frame = demo().rename(columns={"user": "userId", "rating": "stars"}).assign(note="x")
    frame = frame.astype({"stars": int, "item": "category"}).set_axis(np.arange(3000)[::-1] // 2)
    before = frame.copy()
    result = nnm.clean(frame, method="luo", check=False)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.ratings.drop(columns="stars"), frame.drop(columns="stars"))
    assert (result.ratings["stars"] != frame["stars"]).sum() == len(result.changes) > 0


def test_the_library_writes_nothing_and_does_not_import_prefect(tmp_path):
    code = """
import sys, nnm_core as nnm
nnm.clean("demo", method="luo", models=["baseline"])
nnm.evaluate("demo", methods=["bag"], models=["baseline"], protocol="holdout")
assert "prefect" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_the_check_has_the_columns_of_an_evaluation_and_names_its_engines():
    settings = {"models": ["svd", "knn-means:k=10"], "seed": 4}
    check = nnm.clean(demo(), method="bag", **settings).metrics
    table = nnm.evaluate(demo(), methods=["bag"], protocol="holdout", **settings)
    assert list(check.columns[: len(table.columns)]) == list(table.columns)
    assert check["rmse"][:4].tolist() == pytest.approx(table["rmse"].tolist(), rel=0.1)
    assert check["engine"][:4].tolist() == ["surprise", "compiled"] * 2


def test_too_few_ratings_give_no_verdict():
    result = nnm.clean(pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "rating": [1, 3, 5]}))
    assert result.ratings["rating"].tolist() == [1, 3, 5]
    assert result.metrics.empty
    assert "too few ratings to check" in repr(result)


def test_read_warns_of_rows_that_it_sets_aside():
    frame = demo()
    with pytest.warns(UserWarning, match="set aside in DataFrame: 2"):
        assert len(nnm.read(pd.concat([frame, frame[:2]]))) == len(frame)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methd": "luo"}, "Unknown setting 'methd'. Did you mean 'method'"),
        ({"method": "lou"}, "Did you mean 'luo'"),
        ({"method": "luo:depth=1"}, "Unknown setting 'depth' of luo:depth=1"),
        ({"method": "luo", "budget": 0.1}, "--budget would have no effect on luo.*auto, bayes"),
        ({"method": "luo:delta=1"}, "--delta would have no effect on luo"),
        ({"predictor": "svd"}, "--predictor would have no effect on auto"),
        ({"method": "luo", "period": "1d"}, "option of --mode seq and seq-p"),
        ({"mode": "seq", "last": 3}, "option of --mode seq-p"),
        ({"budget": 2}, "'budget' is 2"),
        ({"period": "weekly"}, "such as 12h"),
        ({"method": "bayes", "mode": "seq"}, "no seq mode"),
        ({"method": "luo", "thresholds": (4, 2)}, "lower threshold first"),
        ({"method": "luo", "thresholds": (2, 9)}, "not both on the scale"),
        ({"models": ["svd:k=3"]}, "Unknown setting 'k'"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(nnm.InputError, match=message):
        nnm.clean(demo(500), **settings)


def test_the_demo_is_seeded_long_tailed_and_has_known_noise():
    frame = generate(20_000, noise=0.2, seed=1)
    assert frame.equals(generate(20_000, noise=0.2, seed=1))
    assert len(frame.drop_duplicates(["user", "item"])) == 20_000
    assert frame["timestamp"].is_monotonic_increasing
    assert (frame["rating"] != frame["truth"]).mean() == pytest.approx(0.2, abs=0.01)
    for side in "user", "item":
        counts = frame[side].value_counts()
        assert counts.max() > 5 * counts.median()


@pytest.mark.parametrize(
    ("keywords", "settings"),
    [
        (source.SourceKeywords, source.SourceSettings),
        (commands.CleanKeywords, commands.CleanSettings),
        (commands.RunKeywords, commands.RunSettings),
        (evaluate.EvaluateKeywords, evaluate.EvaluateSettings),
    ],
)
def test_the_keywords_that_editors_see_are_the_settings(keywords, settings):
    assert set(keywords.__annotations__) == set(settings.model_fields)


def test_an_option_is_accepted_where_one_of_the_methods_uses_it():
    assert evaluate.EvaluateSettings(methods=["luo", "bayes"], budget=0.2).budget == 0.2
    with pytest.raises(nnm.InputError, match="no effect on luo or bag"):
        nnm.evaluate(demo(500), methods=["luo", "bag"], budget=0.2)


def test_shared_keys_apply_where_they_fit():
    shared = {"budget": 0.2, "mode": "seq", "period": "1d", "seed": 3}
    assert commands.with_shared({"method": "bayes"}, shared) == {
        "method": "bayes",
        "budget": 0.2,
        "seed": 3,
    }
    assert set(commands.with_shared({}, shared)) == {"mode", "period", "seed"}
    assert "delta" in commands.with_shared({"method": "luo", "delta": 1}, shared)


def floor(ratings, threshold, seed=0):
    return ratings["rating"].clip(lower=threshold + seed)


def test_options_after_the_colon_reach_a_users_function():
    frame = demo(500, weeks=3)
    result = nnm.clean(
        frame, method="tests.test_api.floor:threshold=2,seed=1,mode=seq", check=False
    )
    assert result.ratings["rating"].equals(frame["rating"].clip(lower=3))
    assert result.changes["sequence"].notna().all()
    with pytest.raises(nnm.InputError, match="unexpected keyword argument 'budget'"):
        nnm.clean(frame, method="tests.test_api.floor:threshold=2,budget=1")


def sorted_in_place(ratings):
    ratings.sort_values("item", inplace=True)
    return ratings["rating"].to_numpy()


@pytest.mark.parametrize("no_op", [lambda r: r.sort_values("item")["rating"], sorted_in_place])
def test_a_users_function_may_reorder_the_rows(no_op):
    assert nnm.clean(demo(500), method=no_op, check=False).changes.empty


def test_a_series_with_another_index_is_refused():
    with pytest.raises(nnm.InputError, match="index is not that of the frame"):
        nnm.clean(demo(500), method=lambda r: r.set_index("item")["rating"], check=False)
