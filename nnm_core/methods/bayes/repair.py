"""Chooses the corrections: first those of the previous run that still stand, then new ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core import arrays
from nnm_core.canonical import pair_hashes
from nnm_core.methods.bayes import limits
from nnm_core.methods.bayes.assessment import Assessment
from nnm_core.methods.bayes.course import Course, follow
from nnm_core.methods.bayes.ranking import Ranking, rank
from nnm_core.methods.bayes.shortlist import LevelAims, shortlist
from nnm_core.methods.bayes.terms import Terms
from nnm_core.ratings import Floats, Ints, Mask, Ratings
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings
from nnm_core.spelling import Hashes

# In rounds, so that later moves allow for what earlier ones did to a user's or an item's level.
_ROUNDS = 8
# A round sorts this many times its share in each direction, as the limits will refuse some.
_SHORTLIST = 2


class Corrections(NamedTuple):
    rows: Ints
    corrected: Floats

    def take(self, kept: Mask | Ints) -> "Corrections":
        return Corrections(self.rows[kept], self.corrected[kept])

    def applied_to(self, ratings: Ratings) -> Ratings:
        values = ratings.values.copy()
        values[self.rows] = self.corrected
        return ratings.with_values(values)


class Earlier(NamedTuple):
    """What the previous run hands on."""

    corrections: Corrections
    is_old: Mask
    #: How many of the old rows may get another value, unless the evidence or a limit demands more.
    most_churn: int


def corrected(
    values: Floats, expected: Floats, scale: Scale, strength: float, snap: bool
) -> Floats:
    if not snap:
        return scale.clip(values + strength * (expected - values))
    # A move that ends halfway between two steps stops at the nearer to the original.
    snapped = scale.snap(values + strength * (1 - 1e-9) * (expected - values))
    # A rating that lies between the steps may snap the wrong way.
    return np.where(np.abs(snapped - expected) < np.abs(values - expected), snapped, values)


@dataclass(frozen=True, eq=False)
class Repairer:
    """Repairs one table at any budget and strength, from one fit of each model."""

    ratings: Ratings
    assessment: Assessment
    settings: MethodSettings

    @cached_property
    def course(self) -> Course | None:
        return follow(self.ratings, self.assessment)

    @cached_property
    def _is_spared(self) -> Mask:
        spared = arrays.zeros(len(self.ratings), np.bool_)
        for mask in self.ratings.protected, self.course.is_real if self.course else None:
            if mask is not None:
                spared |= mask
        return spared

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.ratings, self.assessment, self._is_spared, None, self.settings)

    @cached_property
    def _hashes(self) -> tuple[Hashes, Hashes]:
        return self.ratings.id_hashes()

    def repair(self, budget: float, strength: float, earlier: Earlier | None = None) -> Corrections:
        """By ascending row."""
        ratings, room = self.ratings, limits.room(self.ratings, budget)
        kept = Corrections(np.empty(0, np.int64), np.empty(0))
        is_old = earlier.is_old if earlier else arrays.zeros(len(ratings), np.bool_)
        if earlier:
            kept = self._still_supported(earlier.corrections)
            kept = kept.take(limits.keep(room, self._moves(*kept, is_old)))
            withdrawn = len(earlier.corrections.rows) - len(kept.rows)
            room.old_changes[0] = earlier.most_churn - withdrawn
        parts = [kept]
        if room.changes[0] and (room.old_changes[0] > 0 or not is_old.all()):
            if earlier and earlier.most_churn < len(ratings):
                ranking = rank(ratings, self.assessment, self._is_spared, is_old, self.settings)
            else:
                ranking = self.ranking
            parts += self._spend(ranking, room, strength, kept, is_old)
        chosen = Corrections(*map(np.concatenate, zip(*parts, strict=True)))
        return chosen.take(np.argsort(chosen.rows))

    def _still_supported(self, corrections: Corrections) -> Corrections:
        """Least supported first. The evidence is against one once the source's value is nearer."""
        rows, values = corrections
        expected = self.assessment.expected[rows]
        support = np.abs(self.ratings.values[rows] - expected) - np.abs(values - expected)
        standing = np.flatnonzero((support > 0) & ~self._is_spared[rows])
        return corrections.take(standing[self._order(rows[standing], support[standing])])

    def _spend(
        self, ranking: Ranking, room: limits.Room, strength: float, kept: Corrections, is_old: Mask
    ) -> list[Corrections]:
        ratings, movable, terms = (
            self.ratings,
            ranking.movable,
            Terms(self.ratings, ranking.structure),
        )
        terms.move(kept.rows, kept.corrected - ratings.values[kept.rows])
        is_kept = arrays.zeros(len(ratings), np.bool_)
        is_kept[kept.rows] = True

        def move_of(block: slice) -> Floats:
            rows = movable.rows[block]
            return np.where(
                is_kept[rows], 0, self._corrected(rows, strength) - ratings.values[rows]
            )

        moves = arrays.by_blocks(len(movable.rows), np.float32, move_of)
        benefits = arrays.zeros(len(moves), np.float32)
        share = int(min(room.changes[0], np.count_nonzero(moves))) // _ROUNDS + 1
        made = []
        while room.changes[0]:
            aims = LevelAims(ratings.users, ratings.items, is_old, *ranking.level_aims(terms))
            best = shortlist(aims, movable, moves, room, benefits, _SHORTLIST * share)
            best = best[self._order(movable.rows[best], -benefits[best])]
            rows = movable.rows[best]
            values = self._corrected(rows, strength)
            offered = self._moves(rows, values, is_old)
            taken = limits.take(room, offered, share)
            if not taken.any():
                break
            moves[best[taken]] = 0
            terms.move(rows[taken], offered.sizes[taken])
            made.append(Corrections(rows[taken], values[taken]))
        return made

    def _corrected(self, rows: Ints, strength: float) -> Floats:
        values, expected = self.ratings.values[rows], self.assessment.expected[rows].astype(float)
        return corrected(values, expected, self.ratings.scale, strength, self.settings.snaps)

    def _moves(self, rows: Ints, values: Floats, is_old: Mask) -> limits.Moves:
        ratings = self.ratings
        sizes = values - ratings.values[rows]
        return limits.Moves(ratings.users[rows], ratings.items[rows], sizes, is_old[rows])

    def _order(self, rows: Ints, keys: NDArray[np.floating[Any]]) -> Ints:
        """By ascending key. The ids break ties, so that the order of the rows plays no part."""
        hashes = pair_hashes(self._hashes, self.ratings.users[rows], self.ratings.items[rows])
        by_hash = np.argsort(hashes)
        return by_hash[np.argsort(keys[by_hash], kind="stable")]
