"""The Markov chain: users, items and moods, each redrawn in turn given the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from nnm_core.predictors.bayes import copies
from nnm_core.predictors.bayes.checkpoint import Checkpoint
from nnm_core.predictors.bayes.copies import Numbering
from nnm_core.predictors.bayes.moods import Moods
from nnm_core.predictors.bayes.population import Population
from nnm_core.predictors.bayes.shards import Draw, sharded
from nnm_core.ratings import Ratings
from nnm_core.workers import Workers


class Chain:
    def __init__(
        self, ratings: Ratings, users: Numbering, items: Numbering, factors: int, seed: int
    ) -> None:
        self._seed, self.sweeps = seed, 0
        levels, self._lowest, self._step = copies.as_levels(ratings)
        self._copies = list(copies.sorted_copies(ratings, users, items, levels))
        mean, sd = copies.mean_and_sd(self._copies[0].levels)
        self.centre, self.spread = self._lowest + self._step * mean, self._step * sd
        self.moods = None
        if ratings.times is not None:
            self.moods = Moods(users.places[ratings.users], ratings.times)
            sittings = copies.sorted_copies(ratings, users, items, self.moods.sittings)
            for side, copy in enumerate(sittings):
                self._copies[side] = self._copies[side]._replace(sittings=copy.levels)
        self.populations = Population(users, factors, True), Population(items, factors, False)
        rng = np.random.default_rng(seed)
        for own, other in self.populations, self.populations[::-1]:
            own.scatter(other, rng)

    @contextmanager
    def sweeping(self, workers: Workers) -> Iterator[Callable[..., None]]:
        """Gives a function that makes one sweep. Meanwhile `workers` hold their shards."""
        by_user, by_item = self._copies
        with sharded(by_user, workers) as draw_users, sharded(by_item, workers) as draw_items:
            yield partial(self._sweep, (draw_users, draw_items))

    def resume(self, start: Checkpoint) -> None:
        self.centre, self.spread, self.sweeps = start.centre, start.spread, start.sweeps
        for side, estimates in enumerate((start.users, start.items)):
            self.populations[side].resume(estimates, start.priors[side])

    def _sweep(self, draws: tuple[Draw, Draw], keep: bool) -> None:
        self.sweeps += 1
        rng = np.random.default_rng([self._seed, self.sweeps])
        spread = self.spread or 1
        units = (self._lowest - self.centre) / spread, self._step / spread
        moods = self.moods.totals if self.moods else np.empty(0, np.float32)
        users, items = self.populations
        for own, other, draw in zip((users, items), (items, users), draws, strict=True):
            draw(own.owners, own.conditions(other, units, moods, rng))
            own.draw_prior(rng, keep)
        if self.moods:
            given = users.conditions(items, units, moods, rng)
            self.moods.draw(self._copies[0], users.owners, given, rng, keep)
