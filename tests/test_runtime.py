import threading
from concurrent.futures import CancelledError

import pytest

from nnm_core import runtime


def test_nested_work_keeps_its_order_and_does_not_wait_for_itself():
    def row(number):
        return list(runtime.in_threads(lambda column: number * column, range(3)))

    with runtime.using(threads=2):
        assert list(runtime.in_threads(row, range(4))) == [[0, n, 2 * n] for n in range(4)]


def test_running_work_gives_up_when_another_part_fails():
    started, ends = threading.Event(), []

    def work(fails):
        if fails:
            started.wait()
            raise KeyboardInterrupt
        with runtime.progress("Waiting", 1000) as advance:
            started.set()
            try:
                for _ in range(1000):
                    threading.Event().wait(0.01)
                    advance(1)
            except CancelledError:
                ends.append("gave up")

    with runtime.using(threads=2), pytest.raises(KeyboardInterrupt):
        list(runtime.in_threads(work, [True, False]))
    assert ends == ["gave up"]
