import numpy as np
import pandas as pd
import pytest
import surprise

import nnm_core as nnm
from nnm_core import predictors, sources
from nnm_core.settings.names import Supplied
from nnm_core.settings.source import SourceSettings
from tests.samples import demo

FRAME = demo(2000).assign(item=lambda frame: "0" + frame["item"].astype(str))
PAIRS = FRAME[["user", "item"]][:50]


class ItemMeans:
    def __init__(self, shift=0):
        self.shift, self.fits = shift, []

    def fit(self, ratings):
        self.fits.append(len(ratings))
        assert len(self.fits) == 1
        self.means = ratings.groupby("item")["rating"].mean()
        ratings["rating"] = 0

    def predict(self, pairs):
        assert "rating" not in pairs
        return pairs["item"].map(self.means).fillna(3) + self.shift


class MostRated:
    """It neither leaves out what a user has rated, nor knows new users."""

    def fit(self, ratings):
        self.items = (
            ratings.groupby("item", sort=False)
            .size()
            .sort_values(kind="stable", ascending=False)
            .index
        )
        self.lists = dict.fromkeys(ratings["user"], self.items)
        return self

    def recommend(self, users, n):
        rows = [(u, item, rank) for u in users for rank, item in enumerate(self.lists[u][:n])]
        return pd.DataFrame(rows[::-1], columns=["user", "item", "rank"])


def with_method(base, **methods):
    return type("Faulty", (base,), methods)()


def item_means(pairs):
    return pairs["item"].map(FRAME.groupby("item")["rating"].mean()).to_numpy()


@pytest.mark.parametrize("model", [ItemMeans(), ItemMeans, f"{__name__}.ItemMeans:shift=0"])
def test_an_object_a_class_or_a_path_is_a_model_and_each_fit_is_of_a_copy(model):
    estimator = nnm.predictor(model)
    assert estimator.fit(FRAME).fit(FRAME).predict(PAIRS) == pytest.approx(item_means(PAIRS))
    assert getattr(model, "fits", []) == []


def test_an_own_model_re_predicts_and_judges():
    result = nnm.clean(FRAME, method="omahony", predictor=ItemMeans(), models=[ItemMeans()])
    assert len(result.changes) == (abs(item_means(FRAME) - FRAME["rating"]) / 4 > 0.4).sum() > 0
    assert result.metrics["model"][:2].tolist() == ["ItemMeans"] * 2


def test_a_predictor_object_stands_for_its_name():
    models = ["svd:n_epochs=5", nnm.predictor("svd:n_epochs=5"), nnm.predictor("svd:n_epochs=5", 9)]
    table = nnm.evaluate(FRAME, methods=["none"], models=models, seed=2, protocol="holdout")
    by_name, by_object, reseeded = table["rmse"]
    assert by_name == by_object != reseeded


def test_a_reordered_series_is_aligned():
    model = with_method(ItemMeans, predict=lambda self, p: ItemMeans.predict(self, p)[::-1])
    assert nnm.predictor(model).fit(FRAME).predict(PAIRS) == pytest.approx(item_means(PAIRS))


def test_global_generators_are_seeded():
    model = with_method(ItemMeans, predict=lambda self, p: np.random.uniform(1, 5, len(p)))
    first, again, other = (nnm.predictor(model, s).fit(FRAME).predict(PAIRS) for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_own_lists_lose_rated_items_and_are_filled_up():
    ratings = sources.load(FRAME, SourceSettings()).arrays()
    train, users = ratings.take(ratings.users != 3), np.arange(ratings.n_users)
    own = predictors.build(Supplied.of(MostRated())).fit(train)
    expected = predictors.build("popular:threshold=1").fit(train).recommend(users, 10)
    assert (own.recommend(users, 10) == expected).all()


def test_a_metric_gets_frames_in_and_out_and_the_models_own_attributes():
    ratings = sources.load(FRAME, SourceSettings()).arrays()
    model = predictors.FittedModel(predictors.build(Supplied.of(ItemMeans())).fit(ratings))
    user = FRAME["user"].iloc[0]
    unrated = model.means.drop(FRAME["item"][FRAME["user"] == user])
    assert model.means[model.recommend([user], 3)["item"]].tolist() == unrated.nlargest(3).tolist()
    with pytest.raises(nnm.InputError, match="'nobody' is not in the source"):
        model.recommend(["nobody"])


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"fit": lambda self, r: 1 / 0}, r"failed in fit \(test_own_models.py, line \d+\): Zero"),
        ({"predict": lambda self, p: p["price"]}, "failed in predict .*KeyError"),
        ({"predict": lambda self, p: [np.nan] * len(p)}, "returned NaN"),
        ({"predict": lambda self, p: [3.0]}, "wrong length"),
        ({"predict": lambda self, p: None}, "wrong length"),
        ({"predict": lambda self, p: ["good"] * len(p)}, "failed to return numbers"),
        ({"recommend": lambda self, u, n: [1, 2]}, "frame of user, item and rank"),
        ({"recommend": lambda self, u, n: {"user": u, "item": 7.5, "rank": 1}}, "7.5, which is no"),
        ({"recommend": lambda self, u, n: {"user": u, "item": None, "rank": 1}}, "returned NaN"),
        ({"recommend": lambda self, u, n: {}[u[0]]}, "failed in recommend"),
    ],
)
def test_a_fault_names_the_model(methods, message):
    with pytest.raises(nnm.InputError, match=f"The model Faulty .*{message}"):
        nnm.predictor(with_method(ItemMeans, **methods)).fit(FRAME).recommend(PAIRS["user"])


def test_a_surprise_algorithm_that_gives_nan_is_named():
    model = with_method(surprise.AlgoBase, estimate=lambda self, user, item: np.nan)
    with pytest.raises(nnm.InputError, match="Faulty returned NaN"):
        nnm.predictor(model).fit(FRAME).predict(PAIRS)


@pytest.mark.parametrize("kind", ["category", "large", "mixed", "bytes", "leading zeros"])
def test_ids_reach_the_model_and_come_back_as_they_are(kind):
    frame = demo(600, users=30, items=60)
    spell = {
        "category": lambda ids: ("id " + ids.astype(str)).astype("category"),
        "large": lambda ids: ids.astype("int64") + 2**62,
        "mixed": lambda ids: ids.map(lambda each: each if each % 2 else f"x{each}"),
        "bytes": lambda ids: ids.map(lambda each: b"b%d" % each),
        "leading zeros": lambda ids: ids.map(lambda each: "0" * each + "7"),
    }[kind]
    spelled = frame.assign(user=spell(frame["user"]), item=spell(frame["item"]))
    for model in ItemMeans(), MostRated(), "svd":
        plain, ours = (
            nnm.predictor(model).fit(f).recommend(f["user"], 3) for f in (frame, spelled)
        )
        assert ours["user"].tolist() == spell(plain["user"]).tolist()
        assert ours["item"].map(str).tolist() == spell(plain["item"]).map(str).tolist()
