"""Answer queries user by user, or item by item, on all threads."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from nnm_core import runtime
from nnm_core.predictors.groups import Groups, group
from nnm_core.ratings import Codes, Floats, Ratings

# A block is worth a thread from this many steps; at the upper bound it takes under a second, so
# progress moves and Ctrl-C is heard.
_LEAST_STEPS, _MOST_STEPS = 500_000, 300_000_000

#: Answers the queries of x from `first` up to `last`. A query's value is its column in the answers.
Answer = Callable[[Groups, int, int, Floats], None]


class Walk:
    """Ratings grouped both ways. x is the side whose neighbours are wanted, and y the other."""

    def __init__(self, train: Ratings, by_user: bool) -> None:
        self.by_user = by_user
        xs, ys = self.sides(train.users, train.items)
        self.n_x = train.n_users if by_user else train.n_items
        self.by_y = group(ys, train.n_items if by_user else train.n_users, xs, train.values)
        self.by_x = self.by_y.transposed(self.n_x)
        # Counted here, so that answering touches no ratings but those that its queries need.
        self._steps = np.add.reduceat(self.by_y.sizes[self.by_x.members], self.by_x.starts[:-1])

    def sides(self, users: Codes, items: Codes) -> tuple[Codes, Codes]:
        return (users, items) if self.by_user else (items, users)

    def answer(self, users: Codes, items: Codes, answer: Answer, width: int = 1) -> Floats:
        """`width` rows of answers, with NaN where none was given or the user or item is unseen."""
        seen = np.flatnonzero((users >= 0) & (items >= 0))
        xs, ys = self.sides(users[seen], items[seen])
        queries = group(xs, self.n_x, ys, seen.astype(np.float64))
        answers = np.full((width, len(users)), np.nan)

        lookups = np.bincount(xs, self.by_y.sizes[ys], self.n_x)
        steps = np.cumsum(self._steps * (queries.sizes > 0) + lookups)
        now = runtime.current()
        per_block = np.clip(steps[-1] / (8 * now.threads), _LEAST_STEPS, _MOST_STEPS)
        cuts = np.searchsorted(steps, np.arange(per_block, steps[-1], per_block))
        blocks = list(pairwise([0, *cuts.tolist(), self.n_x]))
        with runtime.progress("Predicting from neighbours", len(blocks)) as advance:
            for _ in runtime.in_threads(lambda block: answer(queries, *block, answers), blocks):
                advance(1)
        return answers
