"""Gathers one side's `Estimates`: from the new draws, and from an earlier run's that still hold."""

import numpy as np

from nnm_core import arrays
from nnm_core.predictors.bayes.checkpoint import Estimates
from nnm_core.predictors.bayes.copies import Numbering
from nnm_core.predictors.bayes.population import Population, width_for
from nnm_core.ratings import Ints

# An owner's earlier draws are dropped once this share of its ratings has changed since.
_MOST_CHANGED = 0.1


class Record:
    def __init__(self, numbering: Numbering, stretches: int, factors: int) -> None:
        self._hashes, self._counts, self.places = numbering
        size, width = len(self._hashes), width_for(factors)
        self._stretches = arrays.zeros((size, stretches, width), np.float16)
        self._first_stretch = np.zeros(size, np.uint8)
        self._old_weights = np.zeros(size, np.float32)
        self._old_shares = np.zeros(size, np.float32)

    def carry_over(self, old: Estimates, known_by_code: Ints, replaced: int) -> None:
        """Keep all but the `replaced` oldest stretches, for owners with nearly the same ratings."""
        stretches = self._stretches.shape[1]
        kept = stretches - replaced
        here, there = old.find(self._hashes)
        known = np.bincount(self.places, known_by_code)[here]
        steady = known >= (1 - _MOST_CHANGED) * np.maximum(self._counts[here], old.counts[there])
        here, there = here[steady], there[steady]
        self._stretches[here, :kept] = old.stretches[there, replaced:]
        self._first_stretch[:] = kept
        self._first_stretch[here] = np.maximum(old.first_stretch[there], replaced) - replaced
        first = self._first_stretch[here]
        self._old_weights[here] = old.weights[there]
        self._old_shares[here] = (kept - first) / (stretches - first)

    def close_stretch(self, population: Population, stretch: int, draws: int) -> None:
        population.vector_sums /= draws
        self._stretches[:, stretch] = population.vector_sums
        population.vector_sums[:] = 0

    def estimates(self, population: Population, draws: int) -> Estimates:
        weights = population.weight_sums / np.float32(draws)
        return Estimates(
            hashes=self._hashes,
            counts=self._counts,
            stretches=self._stretches,
            first_stretch=self._first_stretch,
            variances=population.variance_sums / draws,
            weights=weights + self._old_shares * (self._old_weights - weights),
            traces=population.traces.astype(np.float16),
        )
