import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_info, threadpool_limits

import nnm_core as nnm
from nnm_core import predictors, runtime, sources
from nnm_core.ratings import Pairs
from nnm_core.settings.names import PREDICTORS
from nnm_core.settings.source import SourceSettings
from tests.samples import SCALES, demo, on_scale, scale_names, seeds

RANKERS = ["popular", "ease", "als"]
# normal draws anew for each call, and ConsisRec is slow to compile.
MODELS = [name for name in PREDICTORS if name not in ("normal", "consisrec")]


def arrays(frame):
    return sources.load(frame, SourceSettings()).arrays()


@pytest.mark.parametrize(
    ("name", "engine"),
    [*((name, "compiled") for name in MODELS), *((n, "surprise") for n in ("svd", "nmf", "mf"))],
)
def test_lists_are_the_best_scores_among_unrated_items(name, engine):
    ratings = arrays(demo(1500, users=40, items=150))
    train = ratings.take(ratings.users != ratings.users[0])
    model = predictors.build(name, engine=engine).fit(train)
    users = np.array([ratings.users[0], 5, 3, 5, 17], np.int32)
    for user, top in zip(users, model.recommend(users, 12), strict=True):
        unrated = np.setdiff1d(train.items, train.items[train.users == user])
        scores = model.score(Pairs(np.full_like(unrated, user), unrated))
        assert len(set(top)) == 12
        listed = pd.Series(scores, unrated)[top].to_numpy()
        assert listed == pytest.approx(np.sort(scores)[::-1][:12], rel=1e-4, abs=1e-5)


def test_short_lists_ties_and_unseen_users():
    frame = pd.DataFrame({"user": [*"aabccd"], "item": [*"xyyyzw"], "rating": [1, 2, 1, 1, 4, 5]})
    lists = nnm.predictor("popular").fit(frame).recommend(["c", "new"], 99)
    assert lists.groupby("user")["item"].agg("".join).to_dict() == {"c": "wx", "new": "wyzx"}
    assert lists["rank"].tolist() == [1, 2, 1, 2, 3, 4]


@pytest.mark.parametrize("name", ["svd", "ease"])
def test_a_rating_that_cleaning_removed_is_not_recommended_back(name):
    raw = arrays(demo(1500, users=40, items=100))
    model = predictors.build(name).fit(raw.take((raw.users != 0) & (raw.items != 0)))
    [top] = model.recommend(np.array([0]), raw.n_items, raw)
    assert set(top[top >= 0]) == set(raw.items) - set(raw.items[raw.users == 0])


@given(seeds, scale_names)
def test_ease_is_the_closed_form(seed, scale):
    frame = on_scale(scale, seed)
    cut = frame["rating"].median()
    x = frame.assign(rating=(frame["rating"] >= cut) * 1.0).pivot(
        index="user", columns="item", values="rating"
    )
    x = x.fillna(0)
    inverse = np.linalg.inv(x.T @ x + 7 * np.eye(x.shape[1]))
    expected = (x @ (np.eye(len(inverse)) - inverse / inverse.diagonal())).set_axis(
        x.columns, axis=1
    )
    expected = expected[x.any(axis=1)].stack().rename("score").reset_index()
    model = nnm.predictor(f"ease:regularization=7,threshold={cut}", scale=SCALES[scale][:2]).fit(
        frame
    )
    assert model.predict(expected[["user", "item"]]) == pytest.approx(expected["score"], abs=1e-4)


def test_als_recommends_as_implicit_does():
    from implicit.cpu.als import AlternatingLeastSquares

    frame = demo(3000)
    (users, user_ids), (items, item_ids) = (pd.factorize(frame[s]) for s in ("user", "item"))
    matrix = csr_matrix((frame["rating"].to_numpy(np.float32), (users, items)))
    with threadpool_limits(1, "blas"):
        theirs = AlternatingLeastSquares(8, 5, random_state=4)
        theirs.fit(matrix, show_progress=False)
    expected = theirs.recommend(np.arange(20), matrix[:20], 5)[0]
    ours = nnm.predictor("als:factors=8,regularization=5,alpha=1", seed=4).fit(frame)
    assert ours.recommend(user_ids[:20], 5)["item"].tolist() == item_ids[expected.ravel()].tolist()
    assert ours.engine == "implicit"


@pytest.mark.parametrize("name", RANKERS)
def test_threads_do_not_matter_and_blas_is_left_as_it_was(name):
    frame, lists = demo(3000), []
    nnm.predictor(name).fit(frame)
    before = threadpool_info()
    for threads in 1, 3:
        with runtime.using(threads=threads):
            lists.append(nnm.predictor(name).fit(frame).recommend(frame["user"]))
    pd.testing.assert_frame_equal(*lists)
    assert threadpool_info() == before


@pytest.mark.parametrize("name", RANKERS)
def test_a_model_that_only_ranks_says_what_it_cannot_do(name):
    with pytest.raises(nnm.InputError, match=f"{name} ranks items"):
        nnm.clean(demo(), method="omahony", predictor=name, check=False)
    with pytest.raises(nnm.InputError, match="lower threshold"):
        nnm.predictor(f"{name}:threshold=6").fit(demo())


def test_ease_refuses_a_catalogue_that_it_cannot_hold():
    ids = np.arange(100_000)
    frame = pd.DataFrame({"user": ids % 100, "item": ids, "rating": 1 + ids % 5})
    with runtime.using(memory_limit="8GB"), pytest.raises(nnm.InputError, match="100,000 items"):
        nnm.predictor("ease").fit(frame)


def test_ranking_never_holds_users_times_items():
    ids = np.arange(40_000)
    ratings = arrays(pd.DataFrame({"user": ids // 4, "item": ids % 9973, "rating": 1 + ids % 5}))
    model = predictors.build("svd:n_factors=2,n_epochs=1").fit(ratings)
    with runtime.using(threads=2):
        model.recommend(ratings.users[:1], 1)
        tracemalloc.start()
        model.recommend(np.arange(10_000), 10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 10_000 * 9973 / 3
