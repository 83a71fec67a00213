"""The Gibbs sampler, and what is kept of its draws."""

from dataclasses import dataclass

import numpy as np

from nnm_core import runtime
from nnm_core.predictors.bayes.kernels import Singles
from nnm_core.predictors.bayes.terms import Moods, Side
from nnm_core.ratings import Floats, Pairs, Ratings

_MOOD_SECONDS = (60, 600, 86400, 30 * 86400)
# Gamma shapes of the noise weights: users differ in how noisy they are far more than items do.
_USER_SHAPE, _ITEM_SHAPE = 8.0, 30.0
_BURN_IN = 0.2
_SNAPSHOTS = 10


class Chain:
    """The sampler's state.

    A user is [bias, scale, tastes...] and an item [1, bias, tastes...], so that one dot product
    gives user bias + user scale × item bias + tastes · tastes.
    """

    def __init__(self, pairs: Pairs, values: Floats, factors: int, seed: int) -> None:
        self._pairs = pairs
        self._rng, user_rng, item_rng = np.random.default_rng(seed).spawn(3)
        item_centre, user_centre = np.eye(2, factors + 2, dtype=np.float32)
        self.users = Side(pairs.users, pairs.items, user_centre, 0, user_rng)
        self.items = Side(pairs.items, pairs.users, item_centre, 1, item_rng)
        # The users' tastes start at zero, and so does every product.
        self.items.scatter_tastes()
        self.users.prepare()
        self.items.prepare()
        self.residuals = values.astype(np.float32)
        windows = () if pairs.times is None else _MOOD_SECONDS
        self.moods = [Moods(pairs, seconds, self._rng) for seconds in windows]
        self._typical_noise = 1.0

    def sweep(self) -> None:
        users, items, residuals = self.users, self.items, self.residuals
        users.draw(items, residuals, _USER_SHAPE, _USER_SHAPE * self._typical_noise)
        items.draw(users, residuals, _ITEM_SHAPE, _ITEM_SHAPE)
        weights = users.state.weights
        gamma = self._rng.standard_gamma(1 + _USER_SHAPE * len(weights))
        self._typical_noise = gamma / (1 + _USER_SHAPE * float(weights.sum()))
        if self.moods:
            precisions = weights[self._pairs.users] * items.state.weights[self._pairs.items]
            for moods in self.moods:
                moods.draw(precisions, residuals)
        sides = (users, items), (items, users)
        list(runtime.in_threads(lambda pair: Side.draw_prior(*pair), sides))


@dataclass(frozen=True, eq=False)
class Posterior:
    """What the draws say, in the units of the ratings."""

    #: For each training rating: the mean and the variance of its noise-free value, and the
    #: variance of its noise.
    mean: Floats
    variance: Floats
    noise: Floats
    #: A rating is `centre + spread * (users[u] · items[i] + moods)`. The last row of each table
    #: stands for whoever is unseen.
    centre: float
    spread: float
    users: Singles
    items: Singles
    moods: list[Moods]


def sample(ratings: Ratings, factors: int, sweeps: int, seed: int) -> Posterior:
    """Run one chain. The codes of `ratings` have no gaps."""
    keys = (ratings.users,) if ratings.times is None else (ratings.times, ratings.users)
    order = np.lexsort(keys)
    centre, spread = float(ratings.values.mean()), float(ratings.values.std())
    ordered = ratings.take(order)
    chain = Chain(ordered.pairs, (ordered.values - centre) / (spread or 1), factors, seed)
    del ordered

    burn_in = int(_BURN_IN * sweeps)
    kept = sweeps - burn_in
    snapshots = min(_SNAPSHOTS, kept)
    users, items = (_Record(side, snapshots) for side in (chain.users, chain.items))
    sums, squares = np.zeros((2, len(ratings)), np.float32)
    with runtime.progress("Sampling", sweeps) as advance:
        for draw in range(-burn_in, kept):
            chain.sweep()
            if draw >= 0:
                sums += chain.residuals
                squares += np.square(chain.residuals)
                users.add(draw * snapshots // kept)
                items.add(draw * snapshots // kept)
                for moods in chain.moods:
                    moods.means += moods.biases / kept
            advance(1)

    residual, variance = np.empty(len(ratings)), np.empty(len(ratings))
    residual[order] = sums / kept
    variance[order] = np.maximum(squares / kept - np.square(sums / kept), 0)
    return Posterior(
        mean=ratings.values - spread * residual,
        variance=spread**2 * variance,
        noise=spread**2 / (users.weights()[ratings.users] * items.weights()[ratings.items]),
        centre=centre,
        spread=spread,
        users=users.vectors() / np.float32(snapshots),
        items=items.vectors(),
        moods=chain.moods,
    )


class _Record:
    """One side's draws, averaged over a few stretches of the chain.

    One average would not do, because the tastes slowly rotate, and every draw would not fit.
    """

    def __init__(self, side: Side, snapshots: int) -> None:
        self._side = side
        count, width = side.state.vectors.shape
        self._vectors = np.zeros((snapshots, count + 1, width), np.float32)
        self._weights = np.zeros(count)
        self._draws = np.zeros(snapshots, np.float32)

    def add(self, snapshot: int) -> None:
        self._vectors[snapshot, :-1] += self._side.state.vectors
        self._weights += self._side.state.weights
        self._draws[snapshot] += 1

    def weights(self) -> Floats:
        return self._weights / float(self._draws.sum())

    def vectors(self) -> Singles:
        """All snapshots of a vector in one row. A newcomer is like the least active."""
        vectors, counts = self._vectors, self._side.counts
        vectors[:, -1] = vectors[:, np.flatnonzero(counts == counts.min())].mean(axis=1)
        return np.hstack(list(vectors / self._draws[:, None, None]))
