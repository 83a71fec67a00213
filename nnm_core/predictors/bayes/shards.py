"""One side's copy of the ratings in runs of whole owners, which threads or workers draw."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from nnm_core.predictors.bayes.copies import Copy
from nnm_core.predictors.bayes.kernels import Conditions, Owners, draw_owners
from nnm_core.workers import Workers

#: An owner's own draw takes as long as this many of its ratings.
OWNER_COST = 10
_LEAST_SHARD_COST, _MOST_SHARD_COST = 30_000, 10_000_000
_SHARDS_PER_THREAD = 2

Draw = Callable[[Owners, Conditions], None]


@contextmanager
def sharded(copy: Copy, workers: Workers) -> Iterator[Draw]:
    """Gives a function that redraws all owners in place."""
    spans = _split(copy, workers.threads)
    with workers.shards(copy, Copy.part, spans) as shards:

        def draw(owners: Owners, given: Conditions) -> None:
            parts = [owners.part(span) for span in spans]
            for part, drawn in zip(parts, shards.map(_draw, given, each=parts), strict=True):
                if drawn is not part:
                    part.roots[:], part.shared[:], part.private[:] = drawn[2:]

        yield draw


def _draw(copy: Copy, given: Conditions, owners: Owners) -> Owners:
    draw_owners(copy, owners, given)
    return owners


def _split(copy: Copy, threads: int) -> list[slice]:
    """Runs of about equal work."""
    work = copy.starts + OWNER_COST * np.arange(len(copy.starts))
    count = min(_SHARDS_PER_THREAD * threads, work[-1] // _LEAST_SHARD_COST) if threads > 1 else 1
    count = max(count, 1 + work[-1] // _MOST_SHARD_COST)
    cuts = np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count))
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]
