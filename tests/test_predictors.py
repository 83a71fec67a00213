import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import surprise
from hypothesis import given

import nnm_core as nnm
from benchmarks import plain
from nnm_core import predictors, runtime, sources
from nnm_core.settings.names import PREDICTORS
from nnm_core.settings.source import SourceSettings
from tests.samples import SCALES, demo, on_scale, seeds

# ConsisRec compiles for each shape, and the others only rank. They have suites of their own.
ELSEWHERE = ("consisrec", "als", "ease", "popular")
CONTRACT = [*(name for name in PREDICTORS if name not in ELSEWHERE), "surprise.KNNBaseline"]
KNN = {
    "knn-basic": surprise.KNNBasic,
    "knn-means": surprise.KNNWithMeans,
    "knn-baseline": surprise.KNNBaseline,
}


def split(frame):
    """The test rows include training pairs, an unseen user, an unseen item, and both."""
    strangers = pd.DataFrame({"user": [-1, 1, -1], "item": [1, -1, -1], "timestamp": 1.71e9})
    cut = len(frame) * 4 // 5
    return frame[:cut], pd.concat([frame[cut - 50 :], strangers])


@pytest.mark.parametrize("name", CONTRACT)
class TestContract:
    @pytest.mark.parametrize("scale", SCALES)
    def test_estimates_are_finite_and_on_the_scale(self, name, scale):
        train, test = split(on_scale(scale, seed=1))
        low, high, *_ = SCALES[scale]
        estimates = nnm.predictor(name, scale=(low, high)).fit(train).predict(test)
        assert estimates.shape == (len(test),)
        assert ((low <= estimates) & (estimates <= high)).all()

    def test_threads_and_id_spelling_do_not_matter(self, name):
        train, test = split(demo(4000))
        with runtime.using(threads=1):
            expected = nnm.predictor(name, seed=3).fit(train).predict(test)
        # The sampler keys its random numbers by id, so for it only the ids' type may change.
        prefix = "" if name == "bayes" else "u"
        train, test = (
            part.assign(user=prefix + part["user"].astype(str)) for part in (train, test)
        )
        with runtime.using(threads=3):
            assert (nnm.predictor(name, seed=3).fit(train).predict(test) == expected).all()

    def test_fits_a_hundred_point_scale_as_well_as_stars(self, name):
        train, test = split(demo(4000))
        stars = nnm.predictor(name).fit(train).predict(test)
        points = nnm.predictor(name).fit(train.assign(rating=25 * (train["rating"] - 1)))
        errors = [
            np.nanmean(abs(e - test["rating"])) for e in (stars, points.predict(test) / 25 + 1)
        ]
        assert errors[1] == pytest.approx(errors[0], rel=0.1)

    def test_one_rating_is_enough(self, name):
        train = pd.DataFrame({"user": [1], "item": [1], "rating": [4]})
        assert nnm.predictor(name).fit(train).predict(train).tolist() == [4]


@pytest.mark.parametrize(
    ("name", "algorithm"),
    {
        "baseline": plain.baseline(),
        "resnick": plain.Resnick(),
        "slope-one": surprise.SlopeOne(),
        "svd": surprise.SVD(random_state=0),
        "svd:n_factors=7,reg_all=0.1": surprise.SVD(7, reg_all=0.1, random_state=0),
        "mf": surprise.SVD(biased=False, random_state=0),
        "svdpp": surprise.SVDpp(random_state=0),
        "nmf": surprise.NMF(random_state=0),
        "co-clustering": surprise.CoClustering(random_state=0),
        "normal": surprise.NormalPredictor(),
        "surprise.SVD:n_epochs=3": surprise.SVD(n_epochs=3, random_state=0),
    }.items(),
)
def test_predicts_as_surprise(name, algorithm):
    train, test = split(demo(5000))
    np.random.seed(0)
    expected = plain.predict(algorithm, train, test)
    assert nnm.predictor(name).fit(train).predict(test) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("user_based", [True, False])
@pytest.mark.parametrize("similarity", ["msd", "pearson", "cosine"])
@pytest.mark.parametrize("name", KNN)
@pytest.mark.parametrize("shape", [{}, {"users": 1500, "items": 1500}], ids=["dense", "sparse"])
def test_neighbours_predict_as_surprise(name, similarity, user_based, shape):
    train, test = split(demo(3000, **shape))
    train = train.assign(rating=train["rating"].clip(upper=4.5))
    algorithm = KNN[name](k=5, sim_options={"name": similarity, "user_based": user_based})
    ours = nnm.predictor(f"{name}:k=5,similarity={similarity},user_based={user_based}")
    expected = plain.predict(algorithm, train, test, (1, 4.5))
    assert ours.fit(train).predict(test) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["slope-one", "co-clustering"])
def test_half_stars_are_not_truncated(name):
    train, test = split(on_scale("half stars", seed=0))
    doubled = train.assign(rating=train["rating"] * 2)
    algorithm = (
        surprise.SlopeOne() if name == "slope-one" else surprise.CoClustering(random_state=0)
    )
    expected = plain.predict(algorithm, doubled, test, (1, 10)) / 2
    assert nnm.predictor(name).fit(train).predict(test) == pytest.approx(expected, abs=1e-6)


def plain_pcc(train, user, item, k):
    matrix = train.pivot(index="user", columns="item", values="rating").loc[train["user"].unique()]
    centred = matrix.sub(matrix.mean(axis=1), axis=0)
    products = centred * centred.loc[user]
    shared = products.notna()
    norms = (centred**2 * shared).sum(axis=1) * (centred.loc[user] ** 2 * shared).sum(axis=1)
    similarity = (products.sum(axis=1) / norms**0.5).fillna(0).round(12).drop(user)
    top = similarity.sort_values(ascending=False, kind="stable")[:k]
    top = top[centred.loc[top.index, item].notna()]
    deviation = (top * centred.loc[top.index, item]).sum() / (top.abs().sum() or 1)
    return np.clip(matrix.loc[user].mean() + deviation, 1, 5)


@given(seeds)
def test_pcc_follows_equation_20(seed):
    frame = demo(300, seed, users=40, items=20 + seed % 100)
    test, k = frame.sample(3, random_state=seed), [2, 10, 35][seed % 3]
    expected = [plain_pcc(frame, row.user, row.item, k) for row in test.itertuples()]
    ours = nnm.predictor(f"pcc:k={k}", scale=(1, 5))
    assert ours.fit(frame).predict(test) == pytest.approx(expected)


def test_neighbours_need_no_square_matrix(data):
    ratings = nnm.read(data / "epinions/ratings_data.txt.gz")
    tracemalloc.start()
    for name in "resnick", "slope-one":
        nnm.predictor(name).fit(ratings).predict(ratings[::10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6


def test_a_surprise_instance_sees_real_ids_and_is_left_alone():
    class ByName(surprise.AlgoBase):
        def estimate(self, user, item):
            return len(self.trainset.to_raw_iid(item))

    train = pd.DataFrame({"user": [1, 1, 2], "item": ["ab", "abcd", "ab"], "rating": [1, 3, 5]})
    algorithm = ByName()
    assert nnm.predictor(algorithm).fit(train).predict(train).tolist() == [2, 4, 2]
    assert not hasattr(algorithm, "trainset")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("knn-mean", "Did you mean 'knn-means'"),
        ("knn-means:kk=3", "Unknown setting 'kk'"),
        ("knn-means:k=0", "'k'"),
        ("svd:fast", "not an option"),
        ("surprise.Nothing", "Cannot import"),
        ("surprise.SVD:depth=2", "depth"),
        ("os.getcwd", "not a model"),
    ],
)
def test_bad_names_and_options_are_refused(name, message):
    with pytest.raises(nnm.InputError, match=message):
        nnm.predictor(name)


@pytest.mark.parametrize("engine", ["compiled", "surprise"])
def test_a_fit_that_diverges_is_an_error_and_not_a_guess(engine):
    with pytest.raises(nnm.InputError, match="diverged"):
        nnm.predictor("svd:lr_all=5", engine=engine).fit(demo())


def arrays(frame):
    return sources.load(frame, SourceSettings()).arrays()


def fit(name, frame, engine):
    ratings = arrays(frame)
    predictor = predictors.build(name, 0, engine).fit(ratings)
    return predictor.engine, predictor.predict(ratings.pairs)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    "name",
    [
        *("baseline", "co-clustering", "mf", "nmf", "normal", "slope-one", "svd", "svdpp"),
        *("knn-basic:k=999", "knn-baseline:k=999,user_based=false"),
        "knn-means:k=999,similarity=cosine",
    ],
)
def test_both_engines_agree_on_every_scale(name, scale):
    frame = on_scale(scale, seed=2)
    (ours, expected), (theirs, estimates) = (fit(name, frame, e) for e in ("compiled", "surprise"))
    assert (ours, theirs) == ("compiled", "surprise")
    assert estimates == pytest.approx(expected, abs=1e-4)


def test_auto_takes_surprise_only_where_it_is_quick():
    small, large = demo(2000), demo(160_000, users=2000, items=1000)
    assert fit("svd", small, "auto")[0] == "surprise"
    assert fit("svd:n_epochs=1", large, "auto")[0] == "compiled"
    assert {fit(name, small, "auto")[0] for name in ("resnick", "slope-one")} == {"compiled"}
    assert fit("pcc", small, "surprise")[0] == "compiled"
    resnick = [fit("resnick", small, engine)[1] for engine in ("surprise", "compiled")]
    assert resnick[0] == pytest.approx(resnick[1], abs=1e-6)


@pytest.mark.parametrize("name", ["knn-means", "slope-one"])
def test_surprise_is_refused_a_square_matrix_that_cannot_fit(name):
    ids = np.arange(200_000)
    frame = pd.DataFrame({"user": ids, "item": ids, "rating": 1 + ids % 5})
    with runtime.using(memory_limit="4GB"), pytest.raises(nnm.InputError, match="--engine auto"):
        fit(name, frame, "surprise")


@given(seeds)
def test_one_pass_of_pcc_serves_every_k(seed):
    ratings = arrays(demo(300, seed, users=40, items=20 + seed % 200))
    train, pairs, ks = ratings.take(np.arange(240)), ratings.pairs, (2, 10, 35)
    estimates, covered = predictors.build("pcc").fit(train).predict_for_each_k(pairs, ks)
    for row, k in enumerate(ks):
        alone = predictors.build(f"pcc:k={k}").fit(train)
        assert estimates[row] == pytest.approx(alone.predict(pairs))
        by_mean = pd.Series(train.values).groupby(train.users).mean().reindex(pairs.users)
        assert estimates[row][~covered[row]] == pytest.approx(
            by_mean.fillna(train.values.mean())[~covered[row]].to_numpy()
        )


def test_fit_warns_of_rows_set_aside_and_predict_takes_any_frame():
    frame = demo().astype({"rating": float})
    frame.loc[:2, "rating"] = np.nan
    with pytest.warns(UserWarning, match="3 of 3,000 rows .* 3 .*rating") as caught:
        model = nnm.predictor("baseline").fit(frame)
    assert caught[0].filename == __file__
    assert model.predict(pa.table(frame)).tolist() == model.predict(frame).tolist()
    assert model.predict(frame[:0]).shape == model.predict(pd.DataFrame()).shape == (0,)
