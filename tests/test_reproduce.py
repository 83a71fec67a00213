import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nnm_core import sources
from nnm_core.errors import InputError
from nnm_core.evaluation import cleaning, grid, summaries
from nnm_core.evaluation.cells import Cell
from nnm_core.evaluation.table import over_all_folds
from nnm_core.methods.problem import Problem
from nnm_core.papers import baldan, claims, comparison, luo, quoted
from nnm_core.predictors.pcc import Pcc
from nnm_core.ratings import Ratings
from nnm_core.scale import Scale
from nnm_core.settings.evaluate import EvaluateSettings, ReproduceSettings
from nnm_core.studies import reproduce
from nnm_core.workers import Workers
from tests.samples import demo

QUALITY = ["rmse", "mae", "ndcg", "precision", "recall", "f1"]


def load(source):
    return sources.load(source, ReproduceSettings()).arrays()


def run(paper, source, folder, models=None, **settings):
    """The outcome, the metrics over all folds, and the page."""
    if isinstance(source, pd.DataFrame):
        source.to_csv(folder / "ratings.csv", index=False)
        source = folder / "ratings.csv"
    out = folder / "out"
    outcome = reproduce.run(paper, str(source), out, ReproduceSettings(models=models, **settings))
    metrics = over_all_folds(pd.read_parquet(out / "metrics.parquet"))
    return outcome, metrics, (out / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def ml100k(data):
    return load(data / "ml-100k" / "u.data")


@pytest.fixture(scope="module")
def slope_one(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("baldan")
    return run("baldan2024", data / "ml-100k" / "u.data", folder, ["slope-one"])


@pytest.mark.parametrize(("scheme", "tolerance"), [("no", 0.004), ("nn", 0.025)])
def test_baldans_slope_one_rows(slope_one, scheme, tolerance):
    row = f"model == 'slope-one' and scheme == '{scheme}'"
    ours = slope_one[1].query(f"{row} and protocol == 'paper'").iloc[0]
    printed = quoted.printed("baldan2024-results", "ml-100k").query(row).iloc[0]
    assert ours[QUALITY].tolist() == pytest.approx(printed[QUALITY].tolist(), abs=tolerance)
    assert ours["changed"] == pytest.approx(printed["changed"], abs=5)


def test_baldans_gain_is_gone_on_untouched_ratings(slope_one):
    outcome, metrics, page = slope_one
    gains = metrics.query("scheme != 'no'").groupby("protocol")["gain"]
    assert gains.min()["paper"] > 10
    assert gains.max()["kfold"] < 1
    assert outcome.table[1]["printed RMSE"] == "0.7565"
    assert comparison.PRINTED in page
    assert "0.7565" in page


def test_which_of_baldans_claims_come_back(slope_one):
    found = claims.of_baldan(slope_one[0].metrics, "ml-100k")
    assert "untouched" in found[0].text
    assert found[0].printed == "+11.6% to +23.0%"
    assert [claim.came_back for claim in found] == [False, True, True, True, False]


# From the paper's Table 6, or else the count for nn raised by the percentage in its Table 7.
@pytest.mark.parametrize(
    ("model", "changed"),
    {
        "baseline": 18_801,
        "co-clustering": 17_336,
        "knn-baseline": 13_288,
        "knn-basic": 14_299,
        "knn-means": 13_959,
        "nmf": 18_591,
        "svd": 15_187,
        "svdpp": 16_526,
        "slope-one": 14_467,
    }.items(),
)
def test_baldans_seq_counts(ml100k, model, changed):
    settings = EvaluateSettings().for_method(baldan.schemes(model, "ml-100k")["seq"])
    changes = cleaning.correct(Problem(ml100k, settings)).changes
    assert len(changes) == pytest.approx(changed, rel=0.05)


def test_improvements_are_reckoned_as_in_baldans_table_9():
    results = quoted.printed("baldan2024-results", quoted.LAST_MILLION)
    printed = quoted.printed("baldan2024-improvements", quoted.LAST_MILLION).set_index("model")
    ours = comparison.improvement(results.set_index(["model", "scheme"]), "seq", "nn", [*printed])
    assert len(ours) == len(baldan.MODELS)
    pd.testing.assert_frame_equal(ours, printed, atol=0.001)


def test_the_second_data_set_is_cut_at_2_and_4():
    users, items = np.divmod(np.arange(1_000_000, dtype=np.int32), 1000)
    times = np.full(len(users), int(pd.Timestamp("2019-11-21 09:00").timestamp()))
    newest = Ratings(users, items, np.ones(len(users)), times, Scale(0.5, 5, 0.5), 1000, 1000)
    for ratings, cuts in (newest, (2, 4)), (replace(newest, times=times - 86400), None):
        _, *cleanings = baldan.schemes("svd", quoted.recognise(ratings)).values()
        assert {EvaluateSettings().for_method(each).thresholds for each in cleanings} == {cuts}


def test_data_sets_are_recognised_by_their_content(data, ml100k):
    epinions = luo.participants(load(data / "epinions" / "ratings_data.txt.gz"))
    by_user = ml100k.take(np.argsort(ml100k.users))
    assert quoted.recognise(epinions) == "epinions"
    assert quoted.recognise(by_user) == "ml-100k"
    assert not luo.has_publishers_split(by_user)
    assert quoted.recognise(ml100k.with_values(ml100k.values.clip(2))) is None


def test_luos_counts_on_the_publishers_split(ml100k):
    counts = luo.count(ml100k.take(~luo.held_out(ml100k, seed=0)))
    assert counts.to_numpy().tolist() == [[58, 84, 783], [388, 285, 813], [5255, 11348, 216]]


def test_luos_gain_for_pcc_is_larger_on_the_pairs_that_it_covers(ml100k):
    # Out of the publisher's order, the split is a random one, as for the reference figures.
    ratings = ml100k.take(np.arange(len(ml100k))[::-1])
    plan = grid.Plan(ratings, luo.cells(ratings, ["pcc:k=60"], ReproduceSettings()), "")
    metrics = luo.label(summaries.metrics(grid.run_cells(plan, Workers())))
    ours = over_all_folds(metrics).query("protocol == 'holdout'").set_index(["pairs", "scheme"])
    errors = ours.loc["all", "rmse"][["original", "luo"]].tolist()
    assert errors == pytest.approx([1.088, 1.072], abs=0.015)
    assert ours.loc[("all", "luo"), "gain"] == pytest.approx(1.5, abs=0.6)
    found = claims.of_luo(metrics, luo.count(ml100k.take(~luo.held_out(ml100k, 0))), "ml-100k")
    printed = ["+5.3%", "+2.4%", "−0.3%", "−0.2%", "5,265 and 216"]
    assert [claim.printed for claim in found] == printed
    assert [found[n].came_back for n in (0, 2, 3, 4)] == [True, None, None, True]
    assert 4 <= ours.loc[("covered", "luo"), "gain"] <= 6


def test_luo_without_the_extra_on_another_source(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    frame = demo()
    outcome, metrics, page = run("luo2023", frame, tmp_path)

    kept = (frame.groupby("user")["item"].transform("size") >= 20).sum()
    assert f"{kept:,} ratings" in " ".join(outcome.lines)
    assert set(metrics["model"]) == {"mf", *(f"pcc:k={k}" for k in luo.NEIGHBOURS)}
    assert set(metrics.query("model == 'mf'")["scheme"]) == {"original", "luo"}
    assert set(metrics.query("pairs == 'covered'")["scheme"]) == {"original", "yera", "bag", "luo"}
    assert (
        metrics.query("scheme == 'original'").groupby(["model", "pairs"])["rmse"].std().max() == 0
    )
    assert all("left out" in text for text in (page, " ".join(outcome.lines)))
    assert comparison.PRINTED not in page

    assert (metrics["note"].notna() == (metrics["protocol"] == "paper")).all()
    assert comparison.CAVEAT in outcome.lines
    charts = {path.name: path.read_text("utf-8") for path in (tmp_path / "out").glob("*.svg")}
    assert {"cleaned-too" in name for name in charts} == {True, False}
    assert all(("overstate" in svg) == ("cleaned-too" in name) for name, svg in charts.items())


def test_pcc_is_fitted_once_in_each_cell(tmp_path, monkeypatch):
    fits, fit = [], Pcc.fit
    monkeypatch.setattr(Pcc, "fit", lambda pcc, train: fits.append(1) or fit(pcc, train))
    _, metrics, _ = run("luo2023", demo(), tmp_path, ["pcc"])
    assert len(fits) == metrics.groupby(["protocol", "scheme"]).ngroups == 8
    assert metrics.query("scheme == 'luo' and pairs == 'all'")["rmse"].nunique() > 2


def test_surprise_fits_the_models_when_it_is_asked_to(tmp_path):
    ours, theirs = (
        run("luo2023", demo(), tmp_path, ["mf"], engine=engine)[1]
        for engine in ("auto", "surprise")
    )
    assert (set(ours["engine"]), set(theirs["engine"])) == ({"compiled"}, {"surprise"})
    np.testing.assert_allclose(ours["rmse"], theirs["rmse"], rtol=1e-6)


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    calls, run_cell = [], Cell.run

    def fail_once(cell, ratings):
        calls.append(cell.settings.protocol)
        if calls.count("holdout") == 1 and cell.settings.protocol == "holdout":
            raise RuntimeError("interrupted")
        return run_cell(cell, ratings)

    monkeypatch.setattr(Cell, "run", fail_once)
    with pytest.raises(RuntimeError, match="interrupted"):
        run("luo2023", demo(), tmp_path, ["mf"])
    _, metrics, _ = run("luo2023", demo(), tmp_path, ["mf"])
    assert calls.count("paper") == 2
    assert metrics["model"].tolist() == ["mf"] * 4


@pytest.mark.parametrize(
    ("paper", "frame", "models", "message"),
    [
        ("baldan2024", demo().drop(columns="timestamp"), None, "no time column"),
        ("baldan2024", demo(weeks=6), None, "after 13 weeks"),
        ("baldan2024", demo(), ["pcc"], "does not use the model 'pcc'"),
        ("luo2023", demo(), ["consisrec"], r"\[consisrec\]"),
        ("luo2023", demo(), ["pcc:k=0"], "Setting 'k'"),
        ("luo2023", demo().groupby("user").head(19), None, "20 or more ratings"),
        ("luo2023", demo().assign(item=range(3000)), ["pcc"], "no neighbour rated"),
    ],
)
def test_what_cannot_run_is_refused(tmp_path, monkeypatch, paper, frame, models, message):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(InputError, match=message):
        run(paper, frame, tmp_path, models)
