from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import surprise
from hypothesis import given
from hypothesis import strategies as st

import nnm_core as nnm
from benchmarks import plain
from nnm_core import sources
from nnm_core.evaluation import cells, metrics, noise, splits
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.studies import evaluate
from tests.samples import SCALES, demo, on_scale, scale_names, seeds

pytestmark = pytest.mark.filterwarnings("ignore:The paper protocol")


def arrays(frame, **settings):
    return sources.load(frame, EvaluateSettings(**settings)).arrays()


def test_rmse_agrees_with_a_plain_cross_validation():
    frame = demo(2000)
    methods = {"none": lambda table: table["rating"], "luo": plain.luo, "bag": plain.bag}
    models = {"svd": lambda: surprise.SVD(random_state=0), "baseline": plain.baseline}
    table = nnm.evaluate(frame, methods=["luo", "bag"], models=list(models))
    assert table.set_index(["method", "model"])["rmse"].to_dict() == pytest.approx(
        plain.evaluate(frame, methods, models)
    )
    rmse = table.pivot(index="model", columns="method", values="rmse")
    gains = table.pivot(index="model", columns="method", values="gain")
    np.testing.assert_allclose(gains, 100 * (1 - rmse.div(rmse["none"], axis=0)), atol=1e-9)


@given(scale_names, seeds)
def test_ranking_metrics_agree_with_their_definitions(scale, seed):
    frame, (low, high, *_) = on_scale(scale, seed), SCALES[scale]
    frame["estimate"] = np.random.default_rng(seed).uniform(low, high, len(frame))
    cut, per_user = low + (3.5 - 1) / 4 * (high - low), []

    def dcg(ratings):
        return sum((r - min(low, 0)) / np.log2(rank + 2) for rank, r in enumerate(ratings[:10]))

    for _, own in frame.sort_values("estimate", ascending=False).groupby("user"):
        shown = own[:10].query("estimate >= @cut")
        hits, ratings = sum(shown["rating"] >= cut), own["rating"].tolist()
        per_user.append(
            {
                "precision": hits / (len(shown) or 1),
                "recall": hits / (sum(own["rating"] >= cut) or 1),
                "ndcg": dcg(ratings) / (dcg(sorted(ratings, reverse=True)) or 1),
            }
        )
    ours = metrics.ranking(arrays(frame, scale=(low, high)), frame["estimate"].to_numpy())
    assert ours == pytest.approx(pd.DataFrame(per_user).mean().to_dict())


def test_average_precision_takes_ties_together():
    is_noise, scores = np.array([1, 0, 1, 0, 1], bool), np.array([0.9, 0.8, 0.5, 0.5, 0.0])
    assert metrics.average_precision(is_noise, scores) == pytest.approx((1 + 2 / 4 + 3 / 5) / 3)


@pytest.mark.parametrize("protocol", ["kfold", "holdout", "temporal", "rolling", "paper"])
@pytest.mark.parametrize("method", ["luo", "yera:mode=seq", "bayes"])
def test_test_ratings_reach_training_only_under_the_paper_protocol(protocol, method, monkeypatch):
    seen, trial = [], cells.trial
    monkeypatch.setattr(cells, "trial", lambda *args: seen.append(args[:2]) or trial(*args))
    ratings = arrays(demo(1500, weeks=3))
    settings = EvaluateSettings(protocol=protocol, models=["baseline"])
    trained, held = splits.of_protocol(ratings, settings, 0)
    for values in ratings.values, np.where(trained, ratings.values, 6 - ratings.values):
        cells.Cell(settings, method, (0,)).run(replace(ratings, values=values))
    (train, test), (other_train, _) = seen
    assert np.array_equal(train.values, other_train.values) == (protocol != "paper")
    assert np.array_equal(test.values, ratings.values[held]) == (protocol != "paper")
    if protocol in ("temporal", "rolling"):
        assert train.times.max() < test.times.min()


@pytest.mark.parametrize(("engine", "fits"), [("auto", 0), ("surprise", 6)])
def test_the_engine_applies_to_re_prediction_and_to_the_judges(engine, fits, monkeypatch):
    seen, fit = [], surprise.SVD.fit
    monkeypatch.setattr(surprise.SVD, "fit", lambda *args: seen.append(1) or fit(*args))
    options = {"methods": ["yera:predictor=svd"], "models": ["svd"], "folds": 2}
    table = nnm.evaluate(demo(1000), engine=engine, **options)
    assert len(seen) == fits
    assert set(table["engine"]) == {"surprise" if fits else "compiled"}


def test_each_fold_is_cleaned_once_for_all_models():
    sizes = []

    def counting(ratings):
        sizes.append(len(ratings))
        return ratings["rating"]

    table = nnm.evaluate(demo(1000), methods=[counting], models=["baseline", "normal", "svd"])
    assert sizes == [800] * 5
    assert table["gain"].tolist() == [0] * 6


@given(st.sampled_from(["mixed", "random", "slip", "bad-day"]), scale_names, seeds)
def test_planted_noise_is_the_share_asked_for_and_on_the_scale(kind, scale, seed):
    ratings = arrays(on_scale(scale, seed), scale=SCALES[scale][:2])
    values = noise.plant(ratings, 0.1, kind, seed)
    shifts = (values - ratings.values)[values != ratings.values]
    assert len(shifts) == 40
    assert (ratings.scale.snap(values) == values).all()
    assert kind != "bad-day" or (shifts < 0).all()
    assert kind != "slip" or scale == "continuous" or (abs(shifts) == ratings.scale.step).all()


def test_a_method_that_knows_the_truth_finds_and_recovers_everything():
    frame = demo(10_000)

    def oracle(ratings):
        return ratings[["user", "item"]].merge(frame)["rating"]

    options = {"plant": 0.3, "noise": "random", "protocol": "holdout", "models": ["svd"]}
    table = nnm.evaluate(frame, methods=[oracle], **options).set_index("method")
    found = ["noise_precision", "noise_recall", "average_precision", "recovered"]
    assert table.loc["oracle", found].tolist() == pytest.approx([1, 1, 1, 1])
    assert table.loc["none", found[1:]].tolist() == pytest.approx([0, 0.3, 0])


def test_min_ratings_keeps_only_active_users():
    frame, options = demo(), {"methods": ["luo"], "models": ["svd"]}
    active = frame[frame.groupby("user")["rating"].transform("size") >= 20]
    table = nnm.evaluate(frame, min_ratings=20, **options)
    assert table["rmse"].tolist() == pytest.approx(nnm.evaluate(active, **options)["rmse"].tolist())


def test_unseen_counts_test_ratings_with_a_new_user_or_item():
    frame = demo()
    train, test = frame[:2400], frame[2400:]
    unseen = ~(test["user"].isin(train["user"]) & test["item"].isin(train["item"]))
    table = nnm.evaluate(frame, methods=[], models=["baseline"], protocol="temporal")
    assert table["unseen"].tolist() == pytest.approx([unseen.mean()])


def test_an_interrupted_grid_resumes(tmp_path, monkeypatch):
    settings = EvaluateSettings(methods=["luo", "bag"], models=["baseline"], threads=1)
    ran, run = [], cells.Cell.run

    def interrupted_once(cell, ratings):
        ran.append(cell.name)
        if len(ran) == 8:
            raise KeyboardInterrupt
        return run(cell, ratings)

    monkeypatch.setattr(cells.Cell, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        evaluate.run("demo", tmp_path, settings)
    evaluate.run("demo", tmp_path, settings)
    assert len(ran) == 15 + 1
    stored = pd.read_parquet(tmp_path / "metrics.parquet")
    assert stored["fold"].value_counts(dropna=False).tolist() == [3] * 6
    fresh = nnm.evaluate("demo", methods=["luo", "bag"], models=["baseline"])
    assert stored[stored["fold"].isna()]["rmse"].equals(fresh["rmse"])


def test_every_output_of_the_paper_protocol_says_that_it_overstates(tmp_path):
    options = {"methods": ["luo"], "models": ["baseline"], "protocol": "paper"}
    outcome = evaluate.run("demo", tmp_path, EvaluateSettings(**options))
    assert "overstate" in " ".join(outcome.lines)
    assert pd.read_parquet(tmp_path / "metrics.parquet")["note"].str.contains("overstate").all()
    assert "overstate" in (tmp_path / "report.html").read_text()
    with pytest.warns(UserWarning, match="overstate"):
        nnm.evaluate(demo(500), **options)


def test_objects_that_share_a_name_stay_apart():
    def luo(ratings):
        return ratings["rating"]

    models = [surprise.KNNBasic(k=1), surprise.KNNBasic(k=40)]
    table = nnm.evaluate(demo(1000), methods=["luo", luo], models=models, protocol="holdout")
    assert table["method"].unique().tolist() == ["none", "luo", "luo 2"]
    assert table["model"].unique().tolist() == ["KNNBasic", "KNNBasic 2"]
    assert table["rmse"].nunique() == 4
