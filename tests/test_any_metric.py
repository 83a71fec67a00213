import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nnm_core as nnm
from tests.samples import demo


@pytest.fixture(scope="module")
def parts():
    frame = demo(6000)
    test = frame.sample(frac=0.3, random_state=0)
    return frame.drop(test.index), test


class RandomFactors:
    """Scores with no ties, from vectors that `implicit` can be handed too."""

    users, items = np.random.default_rng(0).normal(size=(2, 5000, 4)).astype(np.float32)

    def fit(self, ratings):
        pass

    def predict(self, pairs):
        return (self.users[pairs["user"]] * self.items[pairs["item"]]).sum(axis=1)


def test_top_n_agrees_with_implicits_own_evaluation(parts):
    evaluation = pytest.importorskip("implicit.evaluation")
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    train, test = parts
    catalogue = pd.Index(np.unique(train["item"]))
    test = test[test["item"].isin(catalogue)]

    def matrix(frame):
        places = frame["user"], catalogue.get_indexer(frame["item"])
        return sparse.csr_matrix((np.ones(len(frame)), places), (5000, len(catalogue)))

    theirs = BayesianPersonalizedRanking(factors=4)
    theirs.user_factors, theirs.item_factors = RandomFactors.users, RandomFactors.items[catalogue]
    liked = test[test["rating"] >= 4]
    expected = evaluation.ranking_metrics_at_k(
        theirs, matrix(train), matrix(liked), K=10, show_progress=False
    )
    options = {"methods": [], "models": [RandomFactors()], "metric": "top-ndcg"}
    ours = nnm.evaluate(train, test=test, **options).iloc[0]
    assert ours["top-ndcg"] == pytest.approx(expected["ndcg"], rel=1e-6)
    assert ours["top-ndcg"] > 0

    # implicit pools hits over users, which is the mean recall where all could have equally many.
    two_each = liked.groupby("user").filter(lambda own: len(own) > 1).groupby("user").head(2)
    expected = evaluation.ranking_metrics_at_k(
        theirs, matrix(train), matrix(two_each), K=10, show_progress=False
    )
    ours = nnm.evaluate(train, test=two_each, **options).iloc[0]
    assert ours["top-recall"] == pytest.approx(expected["precision"])
    assert ours["top-recall"] > 0


def own_recall(model, train, test):
    liked = test[test["rating"] >= 4]
    hits = model.recommend(liked["user"].unique(), 10).merge(liked).groupby("user").size()
    return hits.div(liked.groupby("user").size().clip(upper=10), fill_value=0)


def test_an_own_metric_gives_the_same_as_the_built_in_one_that_it_restates():
    options = {"methods": ["omahony"], "models": ["popular", "baseline"], "protocol": "rolling"}
    built_in = nnm.evaluate(demo(), metric="top-recall", **options)
    own = nnm.evaluate(demo(), metric=own_recall, **options)
    assert own["metric"].unique().tolist() == ["own_recall"]
    np.testing.assert_allclose(own["own_recall"], built_in["top-recall"])
    judged = ["gain", "gain_low", "gain_high", "returning_gain", "verdict"]
    pd.testing.assert_frame_equal(own[judged], built_in[judged])
    assert own["rmse"].isna().tolist() == [True, False] * 2


@pytest.mark.parametrize(("metric", "sign"), [("mae", -1), ("top-ndcg", 1), ("top-recall", 1)])
def test_the_gain_follows_the_metric(metric, sign):
    table = nnm.evaluate(demo(), methods=["luo"], models=["baseline"], metric=metric, folds=2)
    raw, cleaned = table[metric]
    assert raw != cleaned
    assert table["gain"][1] == pytest.approx(100 * sign * (cleaned / raw - 1))


def test_a_metric_that_is_named_like_a_column_keeps_apart_from_it():
    def rmse(model, train, test):
        return test.groupby("user")["rating"].mean()

    table = nnm.evaluate(demo(1000), methods=[], models=["baseline"], metric=rmse, folds=2)
    assert table["rmse"][0] < 2 < table["rmse 2"][0]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("top-ndgc", "Did you mean 'top-ndcg'"),
        ("math.pi", "not a function"),
        (lambda model, train, test: 0.5, "returned a float"),
        (lambda model, train, test: pd.Series({"nobody": 1.0}), "nobody is unknown"),
        (lambda model, train, test: test.set_index("user")["rating"], "unknown or repeated"),
        (lambda model, train, test: test.groupby("user").size() * np.inf, "infinite"),
        (lambda model, train, test: 1 / 0, "<lambda> failed: ZeroDivisionError"),
    ],
)
def test_a_bad_metric_is_named(metric, message):
    with pytest.raises(nnm.InputError, match=message):
        nnm.evaluate(demo(500), methods=[], models=["baseline"], metric=metric)


def test_a_test_with_nothing_relevant_says_so(parts):
    train, test = parts
    with pytest.warns(UserWarning, match="no test rating is high enough"):
        table = nnm.evaluate(
            train, test=test[test["rating"] < 4], methods=[], models=["popular"], metric="top-ndcg"
        )
    assert table[["top-ndcg", "gain"]].isna().all(axis=None)


def test_a_model_that_only_ranks_is_refused_under_rmse_before_the_source_is_read():
    with pytest.raises(nnm.InputError, match="top-ndcg"):
        nnm.evaluate("no-such-file.csv", models=["ease"])
