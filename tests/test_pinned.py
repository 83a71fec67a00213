"""Figures from the papers and from a separate implementation, on real ratings."""

import pytest

import nnm_core as nnm
from nnm_core.pipeline import order
from nnm_core.settings.commands import JobSettings
from tests.samples import latest


@pytest.fixture(scope="module")
def ml100k(data):
    return nnm.read(data / "ml-100k/u.data")


@pytest.mark.parametrize(
    ("predictor", "changed"),
    {
        "baseline": 14_527,
        "knn-basic": 9_727,
        "knn-means": 9_720,
        "knn-baseline": 9_118,
        "slope-one": 12_353,
        "nmf": 11_402,
        "svd": 7_529,
        "svdpp": 9_516,
        "co-clustering": 12_128,
    }.items(),
)
def test_yera(ml100k, predictor, changed):
    result = nnm.clean(ml100k, method="yera", predictor=predictor, check=False)
    assert result.expected.count() == 21_406
    assert len(result.changes) == pytest.approx(changed, abs=5)


def test_luo_on_the_publishers_split(data, tmp_path):
    order.run(str(data / "ml-100k/u1.base"), tmp_path, JobSettings(method="luo", check=False))
    users, items = (latest(tmp_path, side)["class"].fillna("tie") for side in ("users", "items"))
    assert users.value_counts().to_dict() == {"low": 58, "medium": 84, "high": 783, "tie": 18}
    assert items.value_counts()[["low", "medium", "high"]].tolist() == [388, 285, 813]
    original = latest(tmp_path, "changes")["original"]
    assert (len(original), sum(original <= 2), sum(original >= 4)) == (16_819, 5_255, 216)
    assert latest(tmp_path)["rating"].sum() == pytest.approx(296_412.088, abs=0.001)


@pytest.mark.parametrize(
    ("method", "candidates", "changed", "total"),
    [("luo", 21_649, 21_649, 371_434.786), ("bag", 10_644, 10_634, 367_033.5)],
)
def test_luo_and_bag_change_much_and_hurt(ml100k, method, candidates, changed, total):
    result = nnm.clean(ml100k, method=method)
    assert (result.expected.count(), len(result.changes)) == (candidates, changed)
    assert result.ratings["rating"].sum() == pytest.approx(total, abs=0.001)
    assert result.summary.verdict == "hurt"


@pytest.mark.parametrize(
    ("mode", "last", "warmup", "changed"),
    [
        ("seq", None, 0, 21_213),
        ("seq", None, 13, 18_806),
        ("seq-p", 7, 0, 20_981),
        ("seq-p", 9, 0, 21_299),
        ("seq-p", 11, 0, 21_508),
        ("seq-p", 7, 13, 14_909),
        ("seq-p", 9, 13, 15_973),
        ("seq-p", 11, 13, 17_040),
    ],
)
def test_time_aware_modes(ml100k, mode, last, warmup, changed):
    window = {"mode": mode, "warmup": warmup} | ({"last": last} if last else {})
    result = nnm.clean(ml100k, predictor="baseline", check=False, **window)
    assert len(result.changes) == pytest.approx(changed, abs=5)


@pytest.mark.filterwarnings("ignore:The paper protocol")
@pytest.mark.parametrize(
    ("protocol", "rmse"),
    [("kfold", [0.932, 0.948, 0.965, 0.998]), ("paper", [0.932, 0.948, 0.710, 0.730])],
)
def test_the_gains_come_from_cleaning_the_test_ratings(ml100k, protocol, rmse):
    # The reference used one split and we use five, hence the tolerance.
    models = ["svd", "knn-means:similarity=pearson,k=60"]
    table = nnm.evaluate(ml100k, methods=["luo"], models=models, protocol=protocol)
    assert table["rmse"].tolist() == pytest.approx(rmse, abs=0.01)
