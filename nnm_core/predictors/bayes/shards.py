"""One side's copy of the ratings in runs of whole owners, which threads or workers draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from nnm_core import runtime
from nnm_core.predictors.bayes.copies import Copy
from nnm_core.predictors.bayes.kernels import Conditions, Owners, draw_owners
from nnm_core.workers import Workers

# An owner's own draw takes as long as this many of its ratings.
_OWNER_COST = 10
_LEAST_SHARD_COST = 30_000
_SHARDS_PER_THREAD = 4


class LocalShards:
    def __init__(self, copy: Copy) -> None:
        threads = runtime.current().threads
        most = 1 if threads == 1 else _SHARDS_PER_THREAD * threads
        self._shards = [(owners, copy.part(owners)) for owners in split(copy, most)]

    def draw(self, owners: Owners, given: Conditions) -> None:
        def draw_shard(shard: tuple[slice, Copy]) -> None:
            draw_owners(shard[1], owners.part(shard[0]), given)

        list(runtime.in_threads(draw_shard, self._shards))


@contextmanager
def sharded(copy: Copy, workers: Workers) -> Iterator[LocalShards]:
    yield LocalShards(copy)


def split(copy: Copy, most: int) -> list[slice]:
    """At most `most` runs of owners, of about equal work."""
    work = copy.starts + _OWNER_COST * np.arange(len(copy.starts))
    count = max(1, min(most, work[-1] // _LEAST_SHARD_COST))
    cuts = np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count))
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]
