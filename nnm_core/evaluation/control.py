"""The random control: a method's own changes, moved to other ratings."""

import numpy as np

from nnm_core.evaluation.splits import generator
from nnm_core.findings import Changes
from nnm_core.kernel import kernel
from nnm_core.ratings import Floats, Ints, Ratings

# Each change is offered this many other ratings.
_SWEEPS = 20
_ROUNDING = 1e-9


def random_edit(ratings: Ratings, like: Changes, seed: int) -> Floats:
    """The values after the same shifts and removals as `like`, made to random ratings.

    A shift goes only to a rating that has room for it on the scale, so none is clipped.
    """
    rng, scale = generator(seed, "control"), ratings.scale
    editable = np.ones(len(ratings), bool) if ratings.protected is None else ~ratings.protected
    editable[like.rows] = True
    rows = np.flatnonzero(editable)
    rows = rows[np.argsort(ratings.values[rows], kind="stable")]
    change_at = np.full(len(ratings), -1)
    change_at[like.rows] = np.arange(len(like))
    change_at = change_at[rows]
    places = np.flatnonzero(change_at >= 0)
    places = places[np.argsort(change_at[places])]

    # Ratings are in order of value, so those with room for a shift lie side by side.
    shifts = like.corrected - ratings.values[like.rows]
    moves, slack = np.nan_to_num(shifts), _ROUNDING * scale.span
    first = np.searchsorted(ratings.values[rows], scale.minimum - moves - slack)
    end = np.searchsorted(ratings.values[rows], scale.maximum - moves + slack, side="right")
    for _ in range(_SWEEPS):
        _swap(places, change_at, rng.integers(first, end), first, end)

    values = ratings.values.copy()
    values[rows[places]] += shifts
    return scale.clip(values)


@kernel
def _swap(places: Ints, change_at: Ints, offers: Ints, first: Ints, end: Ints) -> None:
    """Move each change to the place on offer, if any change there fits the place that it leaves."""
    for change in range(len(places)):
        here, there = places[change], offers[change]
        other = change_at[there]
        if other >= 0:
            if not first[other] <= here < end[other]:
                continue
            places[other] = here
        places[change] = there
        change_at[here], change_at[there] = other, change
