"""`changes` as a drop-in, and the result as Arrow."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import nnm_core as nnm
from tests.samples import demo, latest, publish

OWN = ["user", "item", "timestamp", "original", "corrected", "reason", "sequence"]


def test_changes_join_on_the_users_own_key_and_no_name_is_lost(tmp_path):
    frame = demo(600).assign(id=np.arange(600) + 7, Reason="a", source_reason="b", row="c")
    publish(frame, tmp_path, user_column="user")
    changes = latest(tmp_path / "out", "changes")
    others = ["id", "source_source_Reason", "source_reason", "row"]
    assert list(changes) == [*OWN, "expected", "score", *others]
    assert changes[others[1:]].drop_duplicates().to_numpy().tolist() == [["a", "b", "c"]]
    assert list(frame.set_index("id")["rating"][changes["id"]]) == list(changes["original"])
    scores = changes[["user", "item"]].merge(latest(tmp_path / "out", "scores"))
    pd.testing.assert_frame_equal(changes[list(scores)], scores)


@pytest.mark.parametrize("method", ["luo", "omahony:predictor=baseline,threshold=0.2"])
def test_changes_carry_the_frames_index_and_its_own_types(method):
    frame = demo(600).sample(frac=1, random_state=0).rename(index=lambda row: f"r{row}")
    frame["big"] = pd.array([2**62 + 1, None] * 300, "Int64")
    frame["rating"] = frame["rating"].mask(np.arange(600) == 0)  # Set aside, so that rows shift.
    result = nnm.clean(frame.rename_axis("reason"), method=method, check=False)
    changes, source = result.changes, frame.loc[result.changes.index]
    assert len(changes) > 10
    assert list(changes["original"]) == list(source["rating"])
    pd.testing.assert_series_equal(changes["big"], source["big"])
    assert (changes["score"] > 0).all()
    assert changes.groupby("reason", observed=True).size().sum() == len(changes)


def test_the_result_as_arrow():
    polars = pytest.importorskip("polars")
    frame = demo(600).assign(tags=[["a"], None] * 300)
    source = pa.table(frame)
    result = pickle.loads(pickle.dumps(nnm.clean(frame, method="luo", check=False)))
    assert pa.table(result).drop_columns("rating") == source.drop_columns("rating")
    assert polars.DataFrame(result)["rating"].to_list() == list(result.ratings["rating"])
    assert result.to_arrow("changes")["corrected"].to_pylist() == list(result.changes["corrected"])
    with pytest.raises(nnm.InputError, match="Did you mean 'changes'"):
        result.to_arrow("change")
