import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnm_core import arrays, runtime
from nnm_core.scale import Scale
from nnm_core.sources import demo, raw, values

SMALL = pd.DataFrame({"user": ["b", "a", "b"], "item": [9, 9, 7], "rating": [1, 2, 3], "x": 0})


def test_arrays_sql_and_ids_agree(read):
    table = read(SMALL)
    ratings = table.arrays()
    assert (ratings.users.tolist(), table.arrays().ids[0].to_pylist()) == ([0, 1, 0], ["b", "a"])
    assert (ratings.items.tolist(), table.arrays().ids[1].to_pylist()) == ([0, 0, 1], [9, 7])
    assert all(array.flags.carray for array in (ratings.users, ratings.items, ratings.values))
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(table.sql().execute, "FROM ratings").result().fetchall()
    assert found == [(0, 0, 1, 0), (1, 0, 2, 1), (0, 1, 3, 2)]
    assert (table.rejected.column_names, len(table.rejected)) == (
        ["file", "line", "text", "reason"],
        0,
    )


def test_ids_keep_their_codes_from_slice_to_slice(read, monkeypatch):
    monkeypatch.setattr(values, "_ENCODED_ROWS", 7)
    frame = demo.generate(100).drop(columns="truth")
    assert read(frame).arrays().users.tolist() == pd.factorize(frame["user"])[0].tolist()


def test_a_frame_comes_back_as_it_was(read):
    frame = pd.DataFrame(
        {
            "user": pd.Categorical(["b", "a", "c", "b"]),
            "item": [1, "x", 2, 2**70],
            "Rating": pd.array([1, None, 3, 5], "Int8"),
            7: [{"a": 1}, object(), None, 1j],
            ("a", "b"): pd.period_range("2024-01", periods=4, freq="M"),
            "sparse": pd.arrays.SparseArray([0, 0, 1, 0]),
            "pair": pd.Categorical([(1, 2)] * 4),
            "complex": [1j] * 4,
        },
        index=["r", "r", "s", "r"],
    )
    before = frame.copy()
    table = read(frame, max_unreadable=0.5)
    pd.testing.assert_frame_equal(table.to_frame(), frame.iloc[[0, 2, 3]].astype({"Rating": float}))
    pd.testing.assert_frame_equal(frame, before)
    assert (table.rating_label, table.rejected["line"].to_pylist()) == ("Rating", [2])
    assert len(table.fingerprint) == 64


def test_a_frame_of_an_array_is_a_snapshot(read):
    array = np.array([[1.0, 1, 3], [1, 2, 4]])
    table = read(pd.DataFrame(array, copy=False))
    array[:] = 9
    assert (table.rating_label, table.columns.rating) == (2, "rating")
    assert table.to_frame().to_numpy().tolist() == [[1, 1, 3], [1, 2, 4]]
    assert table.arrays().values.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (pd.DataFrame(), "empty"),
        (SMALL[:0], "empty"),
        (SMALL.set_index("user"), "reset_index"),
        (SMALL.assign(user=[[1], [2], [3]]), "not ids"),
        (SMALL.assign(user=None), "the user is blank"),
        (SMALL.assign(user=2.0**60), "lost digits"),
        (SMALL.assign(rating=np.inf), "not a number"),
        (SMALL.assign(rating=pd.Timestamp(0)), "not a number"),
        (SMALL.assign(time=True), "--time-column"),
        (SMALL.set_axis(["user", "item", "rating", "rating"], axis=1), "--rating-column"),
        ([[1, 2, 3]], "not a list"),
        ("", "names no source"),
    ],
)
def test_bad_frames(source, cause, refusal):
    assert cause in refusal(source)


def test_parquet_keeps_its_types(read, tmp_path):
    source = pa.table(
        {
            "user": pa.array([uuid.UUID(int=n).bytes for n in (5, 6, 6)], pa.uuid()),
            "item": pa.array([2**64 - 1, 1, 1], pa.uint64()),
            "rating": [Decimal("3.5"), Decimal("1.0"), Decimal("2.0")],
            "tags": [["a"], [], None],
            "shop": pa.array(["x", "y", "x"]).dictionary_encode(),
            "view": pa.array(["x", "y", "z"], pa.string_view()),
        }
    )
    path = tmp_path / "u=9" / "a[1].parquet"
    path.parent.mkdir()
    pq.write_table(source, path)
    table = read(path, repeats="latest")
    path.write_bytes(b"gone")
    found = table.batches().read_all()
    assert found.schema.types[:2] == source.schema.types[:2]
    assert found.to_pylist() == [source.to_pylist()[row] for row in (0, 2)]
    assert table.arrays().ids[0].to_pylist() == [uuid.UUID(int=5), uuid.UUID(int=6)]


def test_the_fingerprint_follows_the_content(read):
    lines = ["user,item,rating,x", "1,1,3,a", "1,2,4,b", "2,1,?,c"]
    text = "\n".join(lines)
    edits = [(",x", ",y"), (",3,", ",5,"), (",a", ",z"), ("?", "!"), ("\n1,1", "\n01,1")]
    texts = [
        text,
        *(text.replace(*edit) for edit in edits),
        "\n".join(np.take(lines, [0, 2, 1, 3])),
    ]
    prints = [read(text, max_unreadable=1).fingerprint for text in [*texts, text]]
    assert (len(set(prints)), prints[0]) == (len(texts), prints[-1])
    one, other = (SMALL.assign(x=pd.Categorical([name] * 3)) for name in "ab")
    assert read(one).fingerprint != read(other).fingerprint


ids = st.sampled_from([0, 1, 2, -1, 2**32, 2**32 + 1])


@given(
    st.lists(st.tuples(ids, ids, st.integers(1, 5), st.integers(0, 3)), min_size=1), st.booleans()
)
def test_the_latest_rating_of_a_pair_counts(read, ratings, timed):
    frame = pd.DataFrame(ratings, columns=["user", "item", "rating", "time"])
    frame["time"] += 1_700_000_000_000  # Milliseconds within one second.
    order = frame.sort_values("time", kind="stable") if timed else frame
    expected = order.drop_duplicates(["user", "item"], keep="last").index.sort_values()
    table = read(frame, time_column="time" if timed else "none", repeats="latest")
    assert table.to_frame().index.tolist() == expected.tolist()
    assert table.rejected["line"].to_pylist() == list(frame.index.difference(expected) + 1)
    assert read(table.to_frame()).scale == table.scale


def test_a_bad_rating_replaces_no_good_one(rows):
    assert rows("1,1,3\n1,2,4\n1,1,99\n1,2,\n", max_unreadable=1) == [(1, 1, 3), (1, 2, 4)]


def test_a_memory_limit_changes_nothing(read, tmp_path, monkeypatch):
    frame = demo.generate(5000).drop(columns="truth")
    pd.concat([frame, frame[:10]]).to_parquet(tmp_path / "r.parquet", index=False)
    monkeypatch.setattr(raw, "SPILL_BYTES", 1000)
    (scratch := tmp_path / "scratch").mkdir()
    with runtime.using(scratch=scratch, memory_limit="100MB"):
        table = read(tmp_path / "r.parquet")
    scratch.rmdir()
    expected = pd.concat([frame[10:], frame[:10]], ignore_index=True)
    pd.testing.assert_frame_equal(table.to_frame(), expected)
    assert table.fingerprint == read(tmp_path / "r.parquet").fingerprint


def test_demo_hides_the_truth(read):
    pd.testing.assert_frame_equal(read("demo").to_frame(), demo.generate().drop(columns="truth"))


@pytest.mark.parametrize(
    ("file", "counts", "scale", "timed"),
    [
        ("ml-100k/u.data", (100_000, 943, 1682), (1, 5, 1), True),
        ("ml-1m/ratings.dat.gz", (1_000_209, 6040, 3706), (1, 5, 1), False),
        ("ml-latest-small/ratings.csv", (100_836, 610, 9724), (0.5, 5, 0.5), True),
        ("movietweetings/ratings.dat", (100_000, 16_554, 10_506), (0, 10, 1), True),
        ("epinions/ratings_data.txt.gz", (664_824, 40_163, 139_738), (1, 5, 1), False),
        ("rerating/ratings.parquet", (464_000, 1547, 300), (1, 7, 1), False),
    ],
)
def test_real_data_needs_no_options(file, counts, scale, timed, data, read):
    table = read(data / file)
    ratings = table.arrays()
    assert (len(ratings), ratings.n_users, ratings.n_items) == counts
    assert (table.scale, ratings.times is not None) == (Scale(*scale), timed)
    assert read(table.to_frame()).to_frame().equals(table.to_frame())


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.sampled_from([-1, 0, 10**9]))
def test_ids_are_numbered_by_first_appearance(numbers, shift):
    column = pa.chunked_array([numbers[:7], numbers[7:]], pa.int32())
    column = pc.add(column, pa.scalar(shift, pa.int32()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "BLOCK_ROWS", 5)
        codes, ids = values.encode(column)
    assert ids.type == column.type
    assert ids.to_pylist() == list(dict.fromkeys(column.to_pylist()))
    assert ids.take(codes).to_pylist() == column.to_pylist()
