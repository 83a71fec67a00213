"""Where independent jobs run. The flows record each job as a task, or send it to a cluster."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from nnm_core.runtime import in_threads

T = TypeVar("T")


class Workers:
    """The threads of this process."""

    #: True when jobs run in other processes. Jobs then name tables by path.
    remote = False

    def run(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[T]:
        """Run named jobs side by side, and yield their results in order."""
        return in_threads(lambda job: job(), jobs.values())
