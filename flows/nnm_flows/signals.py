"""How the processes that a command starts come to their end."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PARENT = "NNM_SERVE_PID"
_WATCH_SECONDS = 0.5


@contextmanager
def shielding_children() -> Iterator[None]:
    """Ctrl-C goes to every process of a terminal. Those started inside never see it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def bind_runs_to_this_process() -> None:
    os.environ[_PARENT] = str(os.getpid())


def exit_with_parent() -> None:
    """A run that outlived a killed `nnm serve` would be in the way of its own repeat."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    if parent := os.environ.pop(_PARENT, None):
        threading.Thread(target=watch, args=[int(parent)], daemon=True).start()
