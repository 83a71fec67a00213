"""What the draws say about any pair of a user and an item, in the units of the ratings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core import arrays
from nnm_core.kernel import kernel
from nnm_core.predictors.bayes.checkpoint import Checkpoint, Estimates
from nnm_core.predictors.bayes.lanes import (
    LANES,
    Singles,
    aligned_zeros,
    filled,
    least,
    load,
    prefetch,
    total,
)
from nnm_core.predictors.bayes.moods import MeanMoods
from nnm_core.ratings import Codes, Pairs

# One rating gives at most this share of what is known about a coordinate. Only the sampler's own
# error could make it more.
_MOST_SHARE = 0.9
_LOOK_AHEAD = 8


class Moments(NamedTuple):
    """The mean and the variance of a rating's noise-free value, and the variance of its noise."""

    mean: Singles
    variance: Singles
    noise: Singles


class _Lookup(NamedTuple):
    """`Estimates` for kernels. The last place stands for whoever is unseen."""

    places: Codes
    #: For each place, the stretches and then the variances.
    rows: Singles
    first_stretch: NDArray[np.uint8]
    weights: Singles


class Posterior:
    """Users and items go by the codes of the sampled ratings. One that has no rating there, or
    the code -1, is taken to be like the least active."""

    def __init__(
        self, checkpoint: Checkpoint, places: tuple[Codes, Codes], moods: list[MeanMoods]
    ) -> None:
        self.checkpoint = checkpoint
        self.centre, self.spread = checkpoint.centre, checkpoint.spread
        self._users = _lookup(checkpoint.users, places[0])
        self._items = _lookup(checkpoint.items, places[1])
        self._moods = moods

    def predict(self, pairs: Pairs) -> Singles:
        """The posterior mean, which may lie outside the scale."""

        def predict_block(rows: slice) -> Singles:
            users, items = pairs.users[rows], pairs.items[rows]
            means = _moments(self._users, self._items, users, items, False)[0]
            if pairs.times is not None:
                for moods in self._moods:
                    means += moods.at(self._users.places[users], pairs.times[rows])
            return self._in_units(means)

        return arrays.by_blocks(len(pairs), np.float32, predict_block)

    def moments(self, users: Codes, items: Codes) -> Moments:
        """Without moods. For a sampled rating, `variance / noise` is its leverage."""
        means, variances, noises = _moments(self._users, self._items, users, items, True)
        return Moments(self._in_units(means), variances * self.spread**2, noises * self.spread**2)

    def user_vectors(self, users: Codes) -> Singles:
        """A pair's mean is `centre` plus the dot product of these and `item_vectors`: exactly
        in a first run, and nearly for those whose earlier draws were dropped."""
        return np.float32(self.spread) * _side_by_side(self._users, users)

    def item_vectors(self, items: Codes) -> Singles:
        vectors = _side_by_side(self._items, items)
        return vectors / np.float32(self.checkpoint.items.stretches.shape[1])

    def noise(self) -> tuple[Singles, Singles]:
        """For each user code and each item code: two factors of a rating's noise variance."""
        users, items = (side.weights[side.places[:-1]] for side in (self._users, self._items))
        return np.float32(self.spread**2) / users, np.reciprocal(items)

    def _in_units(self, standardised: Singles) -> Singles:
        return np.float32(self.centre) + np.float32(self.spread) * standardised


def _lookup(estimates: Estimates, places: Codes) -> _Lookup:
    size, stretches, width = estimates.stretches.shape
    rows = aligned_zeros(size + 1, stretches + 1, width)
    rows[:-1, :-1], rows[:-1, -1] = estimates.stretches, estimates.variances
    first = estimates.first_stretch
    least_active = np.flatnonzero(estimates.counts == estimates.counts.min())
    least_active = least_active[first[least_active] == first[least_active].min()]
    rows[-1] = rows[least_active].mean(axis=0)
    weights = np.append(estimates.weights, estimates.weights[least_active].mean())
    return _Lookup(places, rows, np.append(first, first[least_active[0]]), weights)


def _side_by_side(side: _Lookup, codes: Codes) -> Singles:
    places, stretches = side.places[codes, None], np.arange(side.rows.shape[1] - 1)
    rows = side.rows[places, np.maximum(stretches, side.first_stretch[places])]
    return rows.reshape(len(codes), len(stretches) * side.rows.shape[2])


@kernel
def _moments(
    user_side: _Lookup, item_side: _Lookup, users: Codes, items: Codes, with_variances: bool
) -> Singles:
    user_places, user_rows, user_first, user_weights = user_side
    item_places, item_rows, item_first, item_weights = item_side
    out = np.empty((3 if with_variances else 1, len(users)), np.float32)
    stretches, width = user_rows.shape[1] - 1, user_rows.shape[2]
    for row in range(len(users)):
        coming = min(row + _LOOK_AHEAD, len(users) - 1)
        for stretch in range(stretches + with_variances):
            prefetch(user_rows, (user_places[users[coming]], stretch, 0))
            prefetch(item_rows, (item_places[items[coming]], stretch, 0))
        user, item = user_places[users[row]], item_places[items[row]]
        first = max(user_first[user], item_first[item])
        share, weight = np.float32(1 / (stretches - first)), user_weights[user] * item_weights[item]
        products = left_out = filled(0)
        for at in range(0, width, LANES):
            user_squares = item_squares = filled(0)
            for stretch in range(first, stretches):
                p, q = load(user_rows, (user, stretch, at)), load(item_rows, (item, stretch, at))
                products += p * q
                user_squares += p * p
                item_squares += q * q
            if with_variances:
                # Sherman-Morrison, a coordinate at a time: the variance without this rating.
                of_user = share * item_squares * load(user_rows, (user, stretches, at))
                of_item = share * user_squares * load(item_rows, (item, stretches, at))
                left_out += of_user / (1 - least(weight * of_user, _MOST_SHARE))
                left_out += of_item / (1 - least(weight * of_item, _MOST_SHARE))
        out[0, row] = share * total(products)
        if with_variances:
            out[1, row] = total(left_out) / (1 + weight * total(left_out))
            out[2, row] = 1 / weight
    return out
