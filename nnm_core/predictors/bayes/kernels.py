"""The draw of one side's users or items, given the other side's, on standardised ratings.

An owner's draw depends only on its own ratings, its partners' rows and random numbers that are
keyed by its id. So any split into shards, on any threads or machines, gives the same result.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from nnm_core.kernel import kernel
from nnm_core.predictors.bayes.copies import Copy
from nnm_core.predictors.bayes.lanes import (
    LANES,
    Lanes,
    Singles,
    add_gram,
    filled,
    lane,
    load,
    prefetch,
    sqrt,
    store,
    total,
)
from nnm_core.spelling import Hashes, mixed

#: The rows that partners read. A trace is what an owner adds to its partners' prior means. A pull
#: is how far its own vector lies from its prior mean, which draws its partners' traces along.
VECTOR, TRACE, PULL = range(3)
#: The rows that only the owner needs: the speed of its trace, its vector less the prior mean, and
#: the variance of each coordinate given the others.
VELOCITY, GAP, VARIANCE = range(3)

# Adler's over-relaxation: stepping past the conditional mean, with less noise, keeps the
# posterior and explores it faster.
_OVERSHOOT = 1.5
_JITTER = _OVERSHOOT * (2 - _OVERSHOOT)
_CHUNK, _LOOK_AHEAD = 64, 32
_ABOVE_DIAGONAL = np.triu(np.ones((LANES, LANES), np.float32), 1)

# Sixteen normals are a run from a shuffled table of quantiles, at a place that a hash picks.
_TABLE_BITS = 14
_TABLE = 1 << _TABLE_BITS
_QUANTILES = np.vectorize(NormalDist().inv_cdf, "f")((np.arange(_TABLE) + 0.5) / _TABLE)
_NORMALS = np.resize(
    _QUANTILES[mixed(np.arange(_TABLE, dtype=np.uint64)).argsort()], _TABLE + LANES
)
_mixed: Callable[[Any], Any] = kernel(mixed)


class Owners(NamedTuple):
    """One draw of all users or all items, or of a shard of them."""

    hashes: Hashes
    #: The log of the number of ratings, less its mean.
    activity: Singles
    #: A rating's noise has the standard deviation 1 / (its user's root × its item's root).
    roots: Singles
    #: Indexed by owner, row and coordinate.
    shared: Singles
    private: Singles

    def part(self, owners: slice) -> "Owners":
        return Owners._make(column[owners] for column in self)


class Conditions(NamedTuple):
    """All else that a draw is conditioned on."""

    key: np.uint64
    #: A standardised rating is `lowest + step * level - moods[sitting]`.
    lowest: np.float32
    step: np.float32
    moods: Singles
    partner_roots: Singles
    partner_rows: Singles
    #: The Gamma prior of a root's square.
    noise_shape: np.float32
    noise_rate: np.float32
    #: The length of a trace's step, and the share of its speed that it keeps.
    stride: np.float32
    momentum: np.float32
    #: For each coordinate. `free` is 0 where the coordinate is a constant or only fills the line.
    free: Singles
    intercepts: Singles
    slopes: Singles
    precisions: Singles
    partner_free: Singles
    partner_precisions: Singles
    trace_precisions: Singles


@kernel
def draw_owners(copy: Copy, owners: Owners, given: Conditions) -> None:
    """Redraw each owner's noise, vector and trace, sixteen coordinates at a time."""
    starts, partners, levels, sittings = copy
    hashes, activity, roots, shared, private = owners
    partner_rows, partner_roots, moods = given.partner_rows, given.partner_roots, given.moods
    stride, momentum = given.stride, given.momentum
    agitation = np.sqrt(1 - momentum * momentum)
    width, last_row = shared.shape[2], len(partners) - 1
    design, gram = np.empty((_CHUNK, LANES), np.float32), np.empty((LANES, LANES), np.float32)
    for at in range(0, width, LANES):
        free, precisions = load(given.free, (at,)), load(given.precisions, (at,))
        intercepts, slopes = load(given.intercepts, (at,)), load(given.slopes, (at,))
        partner_free = load(given.partner_free, (at,))
        partner_precisions = load(given.partner_precisions, (at,))
        trace_precisions = load(given.trace_precisions, (at,))
        for owner in range(len(hashes)):
            start, stop = starts[owner], starts[owner + 1]
            vector = load(shared, (owner, VECTOR, at))
            gradient = diagonal = traces = pulls = filled(0)
            squares = np.float32(0)
            for k in range(LANES):
                store(gram, (k, 0), filled(0))
            for first in range(start, stop, _CHUNK):
                size = min(_CHUNK, stop - first)
                for j in range(size):
                    row = np.uint64(first + j)
                    coming = partners[np.uint64(min(first + j + _LOOK_AHEAD, last_row))]
                    for part in (VECTOR, TRACE, PULL):
                        prefetch(partner_rows, (coming, part, at))
                    partner = partners[row]
                    traces += load(partner_rows, (partner, TRACE, at))
                    pulls += load(partner_rows, (partner, PULL, at))
                    other = load(partner_rows, (partner, VECTOR, at))
                    products = vector * other
                    if width > LANES:
                        products = multiply(shared, owner, partner_rows, partner)
                    error = given.lowest + given.step * np.float32(levels[row]) - total(products)
                    if len(moods):
                        error -= moods[sittings[row]]
                    root = partner_roots[partner]
                    error, other = root * error, root * other
                    store(design, (j, 0), other)
                    squares += error * error
                    gradient += error * other
                    diagonal += other * other
                add_gram(gram, design, size)

            count = np.float32(stop - start)
            random = _mixed(hashes[owner] + given.key + np.uint64(at))
            if at == 0:
                gamma = _gamma(given.noise_shape + count / np.float32(2), _normals(random, 0))
                roots[owner] = np.sqrt(gamma / (given.noise_rate + squares / np.float32(2)))
            weight, share = roots[owner] * roots[owner], np.float32(1) / np.sqrt(count)

            gap = free * (vector - (intercepts + activity[owner] * slopes + share * traces))
            variance = free / (precisions + weight * diagonal)
            move = _OVERSHOOT * variance * (weight * gradient - precisions * gap)
            move += sqrt(_JITTER * variance) * _normals(random, 1)
            # Each coordinate's move changes the residuals that the later ones see.
            response = _OVERSHOOT * weight * variance
            for k in range(LANES - 1):
                move -= lane(move, k) * (
                    response * load(_ABOVE_DIAGONAL, (k, 0)) * load(gram, (k, 0))
                )
            store(shared, (owner, VECTOR, at), vector + move)
            store(shared, (owner, PULL, at), share * (gap + 0.5 * move))
            store(private, (owner, GAP, at), gap + move)
            store(private, (owner, VARIANCE, at), variance)

            # Traces depend on each other, so Gibbs could not draw them side by side. A BAOAB step
            # can, and is exact for a normal posterior. Its two half kicks come before and after the
            # partners' draw, which is why a pull is the mean of the gaps before and after.
            trace, velocity = load(shared, (owner, TRACE, at)), load(private, (owner, VELOCITY, at))
            reach = stride * partner_free / sqrt(trace_precisions + count * partner_precisions)
            velocity += reach * (partner_precisions * pulls - trace_precisions * trace)
            damped = momentum * velocity + agitation * _normals(random, 2)
            store(shared, (owner, TRACE, at), trace + 0.5 * reach * (velocity + damped))
            store(private, (owner, VELOCITY, at), damped)


@kernel
def multiply(left: Singles, owner: int, right: Singles, partner: int) -> Lanes:
    """Lanes that add up to the dot product of two vectors."""
    products = filled(0)
    for at in range(0, left.shape[2], LANES):
        products += load(left, (owner, VECTOR, at)) * load(right, (partner, VECTOR, at))
    return products


@kernel
def _normals(random: np.uint64, use: int) -> Lanes:
    return load(_NORMALS, ((random >> np.uint64(use * _TABLE_BITS)) % np.uint64(_TABLE),))


@kernel
def _gamma(shape: np.float32, normals: Lanes) -> np.float32:
    """Wilson and Hilferty's cube, which is close to exact for the shapes above 8 that occur."""
    ninth = np.float32(1 / 9) / shape
    root = np.float32(1) - ninth + lane(normals, 0) * np.sqrt(ninth)
    cube: np.float32 = shape * root * root * root
    return cube
