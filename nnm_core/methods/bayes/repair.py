"""Chooses the corrections: first those of the previous run that still stand, then new ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core import arrays, runtime
from nnm_core.canonical import counts, pair_hashes
from nnm_core.kernel import kernel
from nnm_core.methods.bayes import limits
from nnm_core.methods.bayes.assessment import Assessment
from nnm_core.methods.bayes.course import Course, follow
from nnm_core.methods.bayes.ranking import Candidates, Ranking, rank
from nnm_core.methods.bayes.terms import Terms
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Codes, Floats, Ints, Mask, Ratings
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
        return rank(self.ratings, self.assessment, self._is_spared, self.settings)

    @cached_property
    def _hashes(self) -> tuple[Hashes, Hashes]:
        return self.ratings.id_hashes()

    def repair(self, budget: float, strength: float, earlier: Earlier | None = None) -> Corrections:
        """By ascending row."""
        ratings = self.ratings
        sizes = counts(ratings.users, ratings.n_users), counts(ratings.items, ratings.n_items)
        room = limits.room(ratings, *sizes, budget)
        kept = Corrections(np.empty(0, np.int64), np.empty(0))
        is_old = earlier.is_old if earlier else arrays.zeros(len(ratings), np.bool_)
        if earlier:
            kept = self._still_standing(earlier, room)
            room.old_changes[0] = (
                earlier.most_churn - len(earlier.corrections.rows) + len(kept.rows)
            )
        parts = [kept]
        if room.changes[0] and (room.old_changes[0] > 0 or not is_old.all()):
            parts += self._spend(room, strength, kept, is_old)
        rows, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(rows)
        return Corrections(rows[order], values[order])

    def _still_standing(self, earlier: Earlier, room: limits.Room) -> Corrections:
        """The evidence is against a correction once the source's value is the nearer one."""
        rows, values = earlier.corrections
        expected = self.assessment.expected[rows]
        support = np.abs(self.ratings.values[rows] - expected) - np.abs(values - expected)
        standing = np.flatnonzero((support > 0) & ~self._is_spared[rows])
        standing = standing[self._order(rows[standing], support[standing])]
        rows, values = rows[standing], values[standing]
        kept = limits.keep(room, self._moves(rows, values, earlier.is_old))
        return Corrections(rows[kept], values[kept])

    def _spend(
        self, room: limits.Room, strength: float, kept: Corrections, is_old: Mask
    ) -> list[Corrections]:
        ratings, candidates, aim = self.ratings, self.ranking.candidates, self.ranking.aim
        terms = Terms(ratings, self.ranking.structure)
        terms.move(kept.rows, kept.corrected - ratings.values[kept.rows])
        is_kept = arrays.zeros(len(ratings), np.bool_)
        is_kept[kept.rows] = True

        def move_of(block: slice) -> Floats:
            rows = candidates.rows[block]
            return np.where(
                is_kept[rows], 0, self._corrected(rows, strength) - ratings.values[rows]
            )

        moves = arrays.by_blocks(len(candidates.rows), np.float32, move_of)
        benefits = arrays.zeros(len(moves), np.float32)
        share = int(min(room.changes[0], np.count_nonzero(moves))) // _ROUNDS + 1
        made = []
        while room.changes[0]:
            of_users, of_items = terms.of_levels()
            user_aims = np.einsum("an,a->n", of_users, aim.user_weights)
            item_aims = np.einsum("an,a->n", of_items, aim.item_weights)
            table = _Table(ratings.users, ratings.items, is_old, user_aims, item_aims)
            best = _shortlist(table, candidates, moves, room, benefits, _SHORTLIST * share)
            best = best[self._order(candidates.rows[best], -benefits[best])]
            rows = candidates.rows[best].astype(np.int64)
            values = self._corrected(rows, strength)
            offered = self._moves(rows, values, is_old)
            taken = limits.take(room, offered, share)
            if not taken.any():
                break
            moves[best[taken]] = 0
            terms.move(rows[taken], offered.sizes[taken])
            made.append(Corrections(rows[taken], values[taken]))
        return made

    def _corrected(self, rows: NDArray[np.integer[Any]], strength: float) -> Floats:
        values, expected = self.ratings.values[rows], self.assessment.expected[rows].astype(float)
        return corrected(values, expected, self.ratings.scale, strength, self.settings.snaps)

    def _moves(self, rows: Ints, values: Floats, is_old: Mask) -> limits.Moves:
        ratings = self.ratings
        sizes = values - ratings.values[rows]
        return limits.Moves(ratings.users[rows], ratings.items[rows], sizes, is_old[rows])

    def _order(self, rows: NDArray[np.integer[Any]], keys: NDArray[np.floating[Any]]) -> Ints:
        """By ascending key. The ids break ties, so that the order of the rows plays no part."""
        hashes = pair_hashes(self._hashes, self.ratings.users[rows], self.ratings.items[rows])
        by_hash = np.argsort(hashes)
        return by_hash[np.argsort(keys[by_hash], kind="stable")]


class _Table(NamedTuple):
    users: Codes
    items: Codes
    is_old: Mask
    user_aims: Floats
    item_aims: Floats


def _shortlist(
    table: _Table,
    candidates: Candidates,
    moves: Singles,
    room: limits.Room,
    benefits: Singles,
    size: int,
) -> Ints:
    """Fill `benefits`, and give the places of the `size` best allowed moves in each direction."""
    blocks = arrays.blocks(len(moves))

    def fill(block: slice) -> None:
        rows, slopes, curvatures = candidates
        part = Candidates(rows[block], slopes[block], curvatures[block])
        _fill_benefits(table, part, moves[block], room, benefits[block])

    def best_of(side: int) -> Ints:
        is_open = arrays.by_blocks(
            len(moves), np.bool_, lambda at: (side * moves[at] > 0) & (benefits[at] > -np.inf)
        )
        offered, least = arrays.take(benefits, is_open), -np.inf
        if len(offered) > size:
            offered.partition(-size)
            least = offered[-size]
        for block in blocks:
            is_open[block] &= benefits[block] >= least
        return np.flatnonzero(is_open)

    list(runtime.in_threads(fill, blocks))
    return np.concatenate(list(runtime.in_threads(best_of, (1, -1))))


@kernel
def _fill_benefits(
    table: _Table, candidates: Candidates, moves: Singles, room: limits.Room, benefits: Singles
) -> None:
    for at in range(len(moves)):
        row, move = candidates.rows[at], moves[at]
        user, item = table.users[row], table.items[row]
        aim = candidates.slopes[at] + table.user_aims[user] + table.item_aims[item]
        benefit = move * (2 * aim - move * candidates.curvatures[at])
        benefits[at] = (
            benefit if limits.allows(room, user, item, move, table.is_old[row]) else -np.inf
        )
