"""Arrays in blocks and in scratch files, against plain numpy."""

import mmap
import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnm_core import arrays, machine, runtime
from nnm_core.sharing import shared
from nnm_core.store import keys


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


@given(st.lists(st.integers(0, 9), max_size=30), st.sampled_from([None, 64]))
def test_work_in_blocks_equals_numpy(numbers, limit):
    values = np.array(numbers, np.int32)
    odd, size = values % 2 == 1, len(values)
    with pytest.MonkeyPatch.context() as patch, runtime.using(threads=2, memory_limit=limit):
        patch.setattr(arrays, "BLOCK_ROWS", 4)
        assert list(arrays.by_blocks(size, np.int64, lambda at: 2 * values[at])) == list(2 * values)
        assert list(arrays.take(values, odd)) == list(values[odd])
        assert list(arrays.take(values, values.argsort())) == sorted(numbers)
        assert list(arrays.where(size, lambda at: odd[at])) == list(np.flatnonzero(odd))
        assert list(arrays.count(values, 10)) == list(np.bincount(values, minlength=10))


def test_only_large_arrays_go_to_files_and_leave_none_behind(tmp_path):
    assert not is_mapped(arrays.zeros(10**6, np.float64))
    for place in {"memory_limit": "100MB"}, {"on_disk": True}:
        with runtime.using(scratch=tmp_path, **place):
            small, large = arrays.zeros(100, np.float64), arrays.zeros((1000, 1000), np.float64)
        assert (is_mapped(small), is_mapped(large), large.any()) == (False, True, False)
    assert not list(tmp_path.iterdir())


def test_a_shared_value_is_sent_by_name_and_no_worker_can_change_it(tmp_path):
    value = {"values": np.arange(100_000.0), "codes": np.arange(7, dtype=np.int8), "name": "x"}
    with runtime.using(scratch=tmp_path), shared(value) as handle:
        sent = pickle.dumps(handle)
        assert len(sent) < 1000
        pickle.loads(sent).load()["values"][:] = 0
        loaded = handle.load()
        np.testing.assert_equal(loaded, value)
        assert is_mapped(loaded["values"])
    assert not list(tmp_path.iterdir())


def test_defaults_follow_a_containers_quota(monkeypatch):
    monkeypatch.setattr(machine, "_duckdb_defaults", lambda: (1, 800_000_000))
    assert (runtime.current().threads, runtime.current().memory_limit) == (1, 800_000_000)
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    monkeypatch.setattr(machine, "_duckdb_defaults", lambda: (10_000, int(0.79 * installed)))
    assert runtime.current().memory_limit is None
    with runtime.using(memory_limit="1.5 GiB"):
        assert runtime.current().memory_limit == 3 * 2**29


@given(st.lists(st.integers(0, 40), unique=True), st.lists(st.integers(0, 40), unique=True))
def test_keys_are_found_again_in_parts(old, new):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "BLOCK_ROWS", 4)
        patch.setattr(keys, "_KEYS_AT_ONCE", 3)
        places = keys.locate(np.array(old, np.uint64), np.array(new, np.uint64))
    assert list(places) == [new.index(key) if key in new else -1 for key in old]
