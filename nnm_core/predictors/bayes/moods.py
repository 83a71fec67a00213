"""A bias for each user in each minute, ten minutes, day and 30 days in which they rated."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from nnm_core.kernel import kernel
from nnm_core.predictors.bayes.copies import Copy
from nnm_core.predictors.bayes.kernels import Conditions, Owners, multiply
from nnm_core.predictors.bayes.lanes import Singles, total
from nnm_core.predictors.bayes.population import START_PRECISION, draw_precisions
from nnm_core.ratings import Codes, Floats, Ints

# Each window lies whole within the next. The first is a sitting.
_SECONDS = (60, 600, 86400, 30 * 86400)
# Below a user's place in a key, there is room for any window of the years 1 to 9999.
_WINDOW_BITS = 34


class MeanMoods(NamedTuple):
    """The posterior mean for each window of `seconds`, under sorted keys."""

    seconds: int
    keys: Ints
    means: Floats

    def at(self, users: Codes, times: Ints) -> Floats:
        """0 in a window where the user rated nothing."""
        keys = _keys(users, times, self.seconds)
        found = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[found] == keys, self.means[found], 0)


class Moods:
    def __init__(self, users: Codes, times: Ints) -> None:
        """Takes each rating's user, by place, and time."""
        _, first, sittings = np.unique(
            _keys(users, times, _SECONDS[0]), return_index=True, return_inverse=True
        )
        self.sittings = sittings.astype(np.uint32)
        #: The sum of a sitting's moods.
        self.totals = np.zeros(len(first), np.float32)
        self.means, self._starts = [], []
        for seconds in _SECONDS:
            keys, starts = np.unique(_keys(users[first], times[first], seconds), return_index=True)
            self.means.append(MeanMoods(seconds, keys, np.zeros(len(keys))))
            self._starts.append(np.append(starts, len(first)))
        self._moods = [np.zeros(len(window.keys), np.float32) for window in self.means]
        self._precisions = np.full(len(_SECONDS), START_PRECISION)
        self._kept = 0

    def draw(
        self, by_user: Copy, users: Owners, given: Conditions, rng: Generator, keep: bool
    ) -> None:
        pulls, masses = np.zeros((2, len(self.totals)), np.float32)
        _sum_sittings(by_user, users, given, pulls, masses)
        self._kept += keep
        for size, (starts, moods) in enumerate(zip(self._starts, self._moods, strict=True)):
            normals = rng.standard_normal(len(moods), np.float32)
            precision = self._precisions[size]
            squares = _draw_moods(starts, moods, precision, normals, pulls, masses, self.totals)
            self._precisions[size] = draw_precisions(np.array(squares), len(moods), rng)
            if keep:
                means = self.means[size].means
                means += (moods - means) / self._kept


def _keys(users: Codes, times: Ints, seconds: int) -> Ints:
    return (users.astype(np.int64) << _WINDOW_BITS) + times // seconds


@kernel
def _sum_sittings(
    by_user: Copy, users: Owners, given: Conditions, pulls: Singles, masses: Singles
) -> None:
    """Each sitting's sum of weighted residuals, and of weights."""
    starts, items, levels, sittings = by_user
    user_rows, item_rows, moods = users.shared, given.partner_rows, given.moods
    for user in range(len(users.roots)):
        for row in range(starts[user], starts[user + 1]):
            item, sitting = items[row], sittings[row]
            fitted = total(multiply(user_rows, user, item_rows, item)) + moods[sitting]
            weight = (users.roots[user] * given.partner_roots[item]) ** 2
            pulls[sitting] += weight * (given.lowest + given.step * levels[row] - fitted)
            masses[sitting] += weight


@kernel
def _draw_moods(
    starts: Ints,
    moods: Singles,
    precision: float,
    normals: Singles,
    pulls: Singles,
    masses: Singles,
    totals: Singles,
) -> float:
    """Redraw one mood for each run of sittings. Returns the moods' sum of squares."""
    squares = 0.0
    for run in range(len(moods)):
        pull, mass = -precision * moods[run], precision
        for sitting in range(starts[run], starts[run + 1]):
            pull += pulls[sitting]
            mass += masses[sitting]
        move = np.float32(pull / mass + normals[run] / np.sqrt(mass))
        moods[run] += move
        squares += moods[run] ** 2
        for sitting in range(starts[run], starts[run + 1]):
            totals[sitting] += move
            pulls[sitting] -= move * masses[sitting]
    return squares
