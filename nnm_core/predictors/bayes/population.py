"""All users or all items in the chain, and the prior that they share."""

import math

import numpy as np
from numpy.random import Generator

from nnm_core.kernel import kernel
from nnm_core.predictors.bayes.checkpoint import Estimates
from nnm_core.predictors.bayes.copies import Numbering
from nnm_core.predictors.bayes.kernels import GAP, PULL, TRACE, VARIANCE, VECTOR, Conditions, Owners
from nnm_core.predictors.bayes.lanes import LANES, Singles, aligned_zeros, filled, load, store
from nnm_core.ratings import Floats

#: A user is [bias, scale, tastes...] and an item [1, bias, tastes...], so that one dot product
#: gives user bias + user scale × item bias + tastes · tastes.
BIASES = 2
#: The rows of `Population.priors`.
INTERCEPTS, SLOPES, PRECISIONS, TRACE_PRECISIONS = range(4)
# The chain starts with roomy priors: a variance shrinks much faster than it grows back.
START_PRECISION = 25.0
_START_SD = 0.1
_PRECISION_RATE = 0.05
_SLOPE_PRECISION = 10.0
# Gamma shapes of the noise weights: users differ in how noisy they are far more than items do.
_USER_SHAPE, _ITEM_SHAPE = 8.0, 30.0
# The traces' Langevin steps are stable below 2, if the precisions hold still. Those of a few
# owners do not, so with this many, steps and momentum are halved.
_STRIDE, _MOMENTUM, _FEW_OWNERS = 1.9, 0.93, 10
# Sums move from single to double precision after this many owners.
_SUMMED_AT_ONCE = 256


def width_for(factors: int) -> int:
    """Vectors are padded to whole cache lines."""
    return math.ceil((BIASES + factors) / LANES) * LANES


class Population:
    """All users or all items: their current draw, their prior, and sums over the kept draws.

    A vector's prior mean is `intercepts + slopes * activity + sum of its partners' traces / √n`.
    """

    def __init__(self, numbering: Numbering, factors: int, of_users: bool) -> None:
        size, width = len(numbering.hashes), width_for(factors)
        logs = np.log(numbering.counts)
        self.of_users = of_users
        self.shares = (numbering.counts**-0.5).astype(np.float32)
        self.owners = Owners(
            numbering.hashes,
            activity=(logs - logs.mean()).astype(np.float32),
            roots=np.ones(size, np.float32),
            shared=aligned_zeros(size, 3, width),
            private=aligned_zeros(size, 3, width),
        )
        self.free, self.centre = np.zeros((2, width), np.float32)
        self.free[0 if of_users else 1 : BIASES + factors] = 1
        self.centre[1 if of_users else 0] = 1
        self.priors = np.zeros((4, width), np.float32)
        self.priors[INTERCEPTS] = self.vectors[:] = self.centre
        self.priors[[PRECISIONS, TRACE_PRECISIONS]] = START_PRECISION
        self.noise_rate = self.noise_shape = _USER_SHAPE if of_users else _ITEM_SHAPE
        self._activity_squares = float(np.square(logs - logs.mean()).sum())
        self.vector_sums, self.variance_sums = aligned_zeros(2, size, width)
        self.weight_sums = np.zeros(size, np.float32)

    @property
    def vectors(self) -> Singles:
        return self.owners.shared[:, VECTOR]

    @property
    def traces(self) -> Singles:
        return self.owners.shared[:, TRACE]

    def scatter(self, other: "Population", rng: Generator) -> None:
        """Start at random. Traces that started at zero would be taken to have no variance."""
        normals = rng.standard_normal(self.traces.shape, np.float32)
        self.traces[:] = other.free * START_PRECISION**-0.5 * normals
        # The users' tastes start at zero, and so does every product.
        if not self.of_users:
            tastes = self.vectors[:, BIASES:]
            tastes += _START_SD * self.free[BIASES:] * rng.standard_normal(tastes.shape, np.float32)

    def resume(self, old: Estimates, priors: Singles) -> None:
        here, there = old.find(self.owners.hashes)
        self.priors[:] = priors
        self.vectors[:] = priors[INTERCEPTS]
        self.vectors[here], self.traces[here] = old.stretches[there, -1], old.traces[there]
        typical = old.weights.mean()
        self.owners.roots[:] = np.sqrt(typical)
        self.owners.roots[here] = np.sqrt(old.weights[there])
        if self.of_users:
            self.noise_rate = self.noise_shape / float(typical)

    def conditions(
        self, other: "Population", units: tuple[float, float], moods: Singles, rng: Generator
    ) -> Conditions:
        fewest = min(len(self.shares), len(other.shares))
        steadiness = fewest / (fewest + _FEW_OWNERS)
        return Conditions(
            key=rng.integers(1 << 63, dtype=np.uint64),
            lowest=np.float32(units[0]),
            step=np.float32(units[1]),
            moods=moods,
            partner_roots=other.owners.roots,
            partner_rows=other.owners.shared,
            noise_shape=np.float32(self.noise_shape),
            noise_rate=np.float32(self.noise_rate),
            stride=np.float32(steadiness * _STRIDE),
            momentum=np.float32(steadiness * _MOMENTUM),
            free=self.free,
            intercepts=self.priors[INTERCEPTS],
            slopes=self.priors[SLOPES],
            precisions=self.priors[PRECISIONS],
            partner_free=other.free,
            partner_precisions=other.priors[PRECISIONS],
            trace_precisions=self.priors[TRACE_PRECISIONS],
        )

    def draw_prior(self, rng: Generator, keep: bool) -> None:
        """Redraw the prior given the vectors, and add the draw to the sums if it is to be kept."""
        priors, size = self.priors, len(self.shares)
        *moments, gap_squares, trace_squares = _sum_gaps(self.owners)
        # Activity has mean 0, so the intercepts and the slopes are independent.
        offsets = priors[INTERCEPTS] - self.centre, priors[SLOPES]
        sizes = np.array([[size], [self._activity_squares]])
        masses = _SLOPE_PRECISION + priors[PRECISIONS] * sizes
        moves = (priors[PRECISIONS] * moments - _SLOPE_PRECISION * np.array(offsets)) / masses
        moves = self.free * (moves + rng.standard_normal(moves.shape) / np.sqrt(masses))
        gap_squares += (moves * (moves * sizes - 2 * np.array(moments))).sum(axis=0)
        priors[:PRECISIONS] += moves
        priors[PRECISIONS:] = draw_precisions(np.array([gap_squares, trace_squares]), size, rng)

        weights = np.square(self.owners.roots)
        # Only the product of two weights counts, so the items' are held near 1.
        if self.of_users:
            shape = self.noise_shape
            gamma = rng.standard_gamma(1 + shape * size)
            self.noise_rate = shape * gamma / (1 + shape * weights.sum(dtype=np.float64))
        if keep:
            self.weight_sums += weights
        sums = self.vector_sums, self.variance_sums
        _close_draw(self.owners, self.shares, moves.astype(np.float32), keep, *sums)


def draw_precisions(squares: Floats, count: int, rng: Generator) -> Floats:
    """The precision of `count` zero-mean normals, for each sum of squares, under a weak prior."""
    return rng.standard_gamma(1 + count / 2, squares.shape) / (_PRECISION_RATE + squares / 2)


@kernel
def _sum_gaps(owners: Owners) -> Floats:
    """For each coordinate, the sums of gap, activity × gap, gap² and trace²."""
    _, activity, _, shared, private = owners
    sums, part = np.zeros((4, shared.shape[2])), np.empty((4, LANES), np.float32)
    for at in range(0, shared.shape[2], LANES):
        for first in range(0, len(activity), _SUMMED_AT_ONCE):
            gaps = moments = squares = trace_squares = filled(0)
            for owner in range(first, min(first + _SUMMED_AT_ONCE, len(activity))):
                gap, trace = load(private, (owner, GAP, at)), load(shared, (owner, TRACE, at))
                gaps += gap
                moments += activity[owner] * gap
                squares += gap * gap
                trace_squares += trace * trace
            for row, value in enumerate((gaps, moments, squares, trace_squares)):
                store(part, (row, 0), value)
                for k in range(LANES):
                    sums[row, at + k] += part[row, k]
    return sums


@kernel
def _close_draw(
    owners: Owners,
    shares: Singles,
    moves: Singles,
    keep: bool,
    vectors: Singles,
    variances: Singles,
) -> None:
    _, activity, _, shared, private = owners
    for at in range(0, shared.shape[2], LANES):
        intercepts, slopes = load(moves, (INTERCEPTS, at)), load(moves, (SLOPES, at))
        for owner in range(len(shares)):
            # A pull is the mean of two gaps, and the prior's move changed the later one.
            change = 0.5 * shares[owner] * (intercepts + activity[owner] * slopes)
            store(shared, (owner, PULL, at), load(shared, (owner, PULL, at)) - change)
            if keep:
                here = owner, at
                store(vectors, here, load(vectors, here) + load(shared, (owner, VECTOR, at)))
                store(variances, here, load(variances, here) + load(private, (owner, VARIANCE, at)))
