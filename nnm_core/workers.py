"""Where independent jobs run. The flows record each job as a task, or send it to a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

from nnm_core import runtime

T = TypeVar("T")
R = TypeVar("R")


class Shards(Generic[T]):
    """Parts of a whole. Here they are views of it; on a cluster each is held by a worker."""

    def __init__(self, parts: Sequence[T]) -> None:
        self._parts = parts

    def map(self, work: Callable[..., R], *common: Any, each: Sequence[Any] = ()) -> Iterator[R]:
        """`work(part, *common)` for all parts in order, with its own entry of `each` last."""

        def apply(index: int) -> R:
            return work(self._parts[index], *common, *each[index : index + 1])

        return runtime.in_threads(apply, range(len(self._parts)))


class Workers:
    """The threads of this process."""

    #: True when jobs run in other processes. Jobs then name tables by path.
    remote = False

    @property
    def threads(self) -> int:
        """How many jobs run at once."""
        return runtime.current().threads

    def run(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[T]:
        """Run named jobs side by side, and yield their results in order."""
        return runtime.in_threads(lambda job: job(), jobs.values())

    def shards(
        self, whole: R, cut: Callable[[R, slice], T], spans: Sequence[slice]
    ) -> AbstractContextManager[Shards[T]]:
        """`cut(whole, span)` for each span, to be worked on any number of times."""
        return nullcontext(Shards([cut(whole, span) for span in spans]))
