"""Planted noise, whose truth is known."""

import numpy as np
import pandas as pd

from nnm_core.evaluation.splits import generator
from nnm_core.ratings import Floats, Ints, Ratings
from nnm_core.scale import Scale
from nnm_core.settings.evaluate import NoiseKind

_DAY = 86400
# Without times, this many of a user's consecutive rows stand for a day.
_SITTING = 10


def plant(ratings: Ratings, share: float, kind: NoiseKind, seed: int) -> Floats:
    """The values with `share` of them corrupted. `mixed` takes a third of each kind."""
    rng, values = generator(seed, "plant"), ratings.values.copy()
    makers = {"bad-day": _bad_days, "slip": _slips, "random": _random_values}
    chosen = list(makers.values()) if kind == "mixed" else [makers[kind]]
    for done, make in enumerate(chosen, 1):
        planted = values != ratings.values
        wanted = round(share * len(values) * done / len(chosen)) - planted.sum()
        order, corrupted = make(ratings, rng)
        rows = order[~planted[order] & (corrupted != ratings.values)[order]][:wanted]
        values[rows] = corrupted[rows]
    return values


def _shifted(values: Floats, shifts: Floats, scale: Scale) -> Floats:
    """Move each value by its shift, or the other way where it is already at that end."""
    moved = scale.clip(values + shifts)
    return np.where(moved == values, scale.clip(values - shifts), moved)


def _random_values(ratings: Ratings, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Any other value on the scale."""
    scale, size = ratings.scale, len(ratings)
    if not scale.step or scale.levels < 2:
        return rng.permutation(size), rng.uniform(scale.minimum, scale.maximum, size)
    level = np.rint((ratings.values - scale.minimum) / scale.step)
    other = (level + rng.integers(1, int(scale.levels), size)) % scale.levels
    return rng.permutation(size), scale.snap(scale.minimum + other * scale.step)


def _slips(ratings: Ratings, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """One step up or down: a tenth of the range on a continuous scale."""
    scale, size = ratings.scale, len(ratings)
    shifts = rng.choice([-1, 1], size) * (scale.step or scale.span / 10)
    return rng.permutation(size), scale.snap(_shifted(ratings.values, shifts, scale))


def _bad_days(ratings: Ratings, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """All that a user rated on one day falls by a quarter of the range."""
    users = pd.Series(ratings.users)
    day = (
        users.groupby(users).cumcount() // _SITTING
        if ratings.times is None
        else ratings.times // _DAY
    )
    days = users.groupby([users, day], sort=False).ngroup().to_numpy()
    order = np.argsort(rng.permutation(days.max() + 1)[days], kind="stable")
    return order, ratings.scale.snap(ratings.values - ratings.scale.delta)
