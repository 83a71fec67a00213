"""What the Bayesian model makes of each rating."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nnm_core import arrays, runtime
from nnm_core.methods.bayes.scores import to_scores
from nnm_core.predictors.bayes import Checkpoint, Posterior, sample
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.previous import Previous
from nnm_core.ratings import Floats, Ratings
from nnm_core.workers import Workers

# Above this, leaving a rating out would magnify the sampler's own error.
_MOST_LEVERAGE = 1 / 3
# A continued chain runs only a part of its sweeps, and newcomers have no others. A small table can
# afford to make that part as long as a whole first chain.
_SMALL, _SWEEPS_TO_CONTINUE = 150_000, 600


class Noise(NamedTuple):
    """A rating's noise has the standard deviation `users[user] * items[item]`."""

    users: Floats
    items: Floats


@dataclass(frozen=True, eq=False)
class Assessment:
    posterior: Posterior
    noise: Noise
    #: For each row, the value that the other ratings point to.
    expected: Singles
    #: For each row, minus the log of the chance of such a rating.
    score: Singles


def assess(
    ratings: Ratings, seed: int, previous: Previous | None = None, workers: Workers | None = None
) -> Assessment | None:
    """Fit the model, once for any number of repairs. None where all ratings are the same."""
    values = ratings.values
    if not len(ratings) or values.min() == values.max():
        return None
    start = Checkpoint.from_tables(previous.state) if previous else None
    known = previous.known if previous else None
    sweeps = _SWEEPS_TO_CONTINUE if start and len(ratings) <= _SMALL else None
    # Without times: a passing mood is noise to take out, not something to expect.
    posterior = sample(replace(ratings, times=None), seed, start, known, sweeps, workers=workers)
    expected, spread = (arrays.zeros(len(ratings), np.float32) for _ in range(2))

    def leave_out(rows: slice) -> None:
        mean, variance, noise = posterior.moments(ratings.users[rows], ratings.items[rows])
        others = share_of_others(variance, noise)
        expected[rows] = values[rows] + (mean - values[rows]) / others
        spread[rows] = np.sqrt(noise / others)

    list(runtime.in_threads(leave_out, arrays.blocks(len(ratings))))
    score = to_scores(ratings, expected, spread)
    np.clip(expected, ratings.scale.minimum, ratings.scale.maximum, out=expected)
    noise = Noise(*(np.sqrt(side, dtype=np.float64) for side in posterior.noise()))
    return Assessment(posterior, noise, expected, score)


def share_of_others(variance: Singles, noise: Singles) -> Singles:
    """A rating drew the fit towards itself by its leverage. The rest is the other ratings' say."""
    share: Singles = 1 - np.minimum(variance / noise, np.float32(_MOST_LEVERAGE))
    return share
