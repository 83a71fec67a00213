"""Whether a batch of ratings looks like the past, or like the past after a known fault.

A night's ratings may come from a handful of users, so rows are no independent witnesses: users
are. Each past user in the sample gives a habit, P(level | item's band). A user in the batch has
the likelihood of their ratings averaged over all habits. A fault turns each habit into another,
and its evidence is the log-likelihood ratio, summed over users.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nnm_core.health.knowledge import Knowledge
from nnm_core.health.record import Fault
from nnm_core.ratings import Codes, Floats, Ints, Mask
from nnm_core.spelling import Hashes

#: No habit fits a person exactly, so a user's ratings together count for at most this many.
USER_RATINGS = 200
#: Nor does a bias fit an item, so only this many count: a disliked premiere is no fault.
ITEM_RATINGS = 30
#: A batch about fewer items says more about them than about the data.
LEAST_ITEMS = 5
#: The most evidence, for or against, that one user can give.
USER_EVIDENCE = 12
#: The evidence that an alarm needs. Randomising leaves the faintest trace, and may do with less.
STRONG_EVIDENCE, FAINT_EVIDENCE = 20, 5
#: In a large batch, slight misfits add up. So that much is needed for each so many ratings.
EVIDENCE_RATINGS = 2000
#: The share of random ratings in the fault, and what a sound user may add to a past user's habit.
RANDOM_SHARE, CARELESS_SHARE = 0.3, 0.07
#: A shift moves ratings by this share of the range.
SHIFT = 0.25
#: A batch is constant when all but its commonest value are this many times rarer than usual.
CONSTANT_RARITY = 20
#: A batch is off the scale when this share of it lies beyond the old one by more than a shift.
OFF_SCALE_SHARE = 0.05
# A habit starts from this many ratings of the average user.
_PRIOR_RATINGS = 4
_BAND_PRIOR_RATINGS = 50
# People follow an item's reputation more or less than the average user does.
_SLOPES = (0.5, 1.0, 1.5)


class Arrivals(NamedTuple):
    """New or changed ratings, each with the bias that the previous run knew for its item."""

    users: Hashes
    items: Codes
    item_bias: Floats
    values: Floats

    def take(self, rows: Ints | Mask) -> "Arrivals":
        return Arrivals(self.users[rows], self.items[rows], self.item_bias[rows], self.values[rows])


class Diagnosis(NamedTuple):
    fault: Fault
    evidence: float
    #: What each rating alone says for the fault. It serves to date the onset.
    by_rating: Callable[[Arrivals], Floats]


class Habits:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge, self.grid = knowledge, knowledge.grid
        self.usual = _shares(knowledge.sample.sum((0, 1)) + 1)
        #: P(level) by [habit, band, level].
        self.chances = _habits(knowledge, knowledge.sample, self.usual)
        # On average, the habits must give each band the shares of levels that it really had.
        average = self.chances.mean(0)
        seen = _shares(knowledge.sample.sum(0) + _BAND_PRIOR_RATINGS * average)
        self.chances = _shares(self.chances * seen / average)

    def diagnose(self, arrivals: Arrivals, is_strict: bool) -> Diagnosis | None:
        """The likeliest fault, if any is evident. If `is_strict`, faint evidence will not do."""
        if plain := self._constant(arrivals.values) or self._off_scale(arrivals.values):
            return plain
        if len(np.unique(arrivals.items)) < LEAST_ITEMS:
            return None
        heard = arrivals.take(_first_of_each_item(arrivals))
        counts = self.grid.count(heard.users, heard.item_bias, heard.values)
        counts *= np.minimum(1, USER_RATINGS / counts.sum((1, 2), keepdims=True))

        def needed(fault: Fault) -> float:
            least = FAINT_EVIDENCE if fault == "randomised" and not is_strict else STRONG_EVIDENCE
            return least * max(1, float(counts.sum()) / EVIDENCE_RATINGS)

        evident = (each for each in self._weigh(counts) if each.evidence >= needed(each.fault))
        return max(evident, key=lambda each: each.evidence, default=None)

    def _constant(self, values: Floats) -> Diagnosis | None:
        commonest = np.median(values)
        others = values != commonest
        usual_others = len(values) * (1 - np.interp(commonest, self.grid.levels, self.usual))
        if (others.sum() + 1) * CONSTANT_RARITY > usual_others:
            return None
        return Diagnosis(
            "constant", np.inf, lambda each: np.where(each.values == commonest, 1, -CONSTANT_RARITY)
        )

    def _off_scale(self, values: Floats) -> Diagnosis | None:
        levels = self.grid.levels

        def excess(values: Floats) -> Floats:
            distance = np.abs(values - np.clip(values, levels[0], levels[-1]))
            return np.asarray((distance > SHIFT * np.ptp(levels)) - OFF_SCALE_SHARE)

        if excess(values).sum() < 0:
            return None
        return Diagnosis("off-scale", np.inf, lambda each: excess(each.values))

    def _weigh(self, counts: Floats) -> Iterator[Diagnosis]:
        def cells(arrivals: Arrivals) -> tuple[Ints, Ints]:
            return self.grid.bands(arrivals.item_bias), self.grid.nearest(arrivals.values)

        def weigh(fault: Fault, faulty: Floats, sound: Floats, likelihood: Floats) -> Diagnosis:
            ratios = _log_likelihood(counts, faulty) - likelihood
            evidence = np.clip(ratios, -USER_EVIDENCE, USER_EVIDENCE).sum()
            by_cell = np.log(faulty.mean(0) / sound.mean(0))
            return Diagnosis(fault, float(evidence), lambda each: by_cell[cells(each)])

        likelihood = _log_likelihood(counts, self.chances)
        careless = _log_likelihood(counts, _randomised(self.chances, CARELESS_SHARE))
        either = np.logaddexp(likelihood, careless) - np.log(2)
        yield weigh("randomised", _randomised(self.chances, RANDOM_SHARE), self.chances, either)
        for fault, moves in self._moves().items():
            yield weigh(fault, self.chances @ moves, self.chances, likelihood)

        # Shuffling keeps the batch's shares of levels, so both sides are given those shares.
        shares = _shares(counts.sum((0, 1)) + self.usual)
        expected = _shares(counts.sum((0, 2)) @ self.chances.mean(0))
        # The batch's average user is one more habit, in case the past has none like its users.
        average = _habits(self.knowledge, counts.sum(0, keepdims=True), shares)
        sound = np.concatenate([_shares(self.chances * shares / expected), average])
        shuffled = np.broadcast_to(shares, (1, *sound.shape[1:]))
        yield weigh("shuffled", shuffled, sound, _log_likelihood(counts, sound))

    def _moves(self) -> dict[Fault, Floats]:
        """For each fault, the chance that a rating at [one level] ends at [another]."""
        levels = self.grid.levels
        stay = np.eye(len(levels))

        def shifted(share: float) -> Floats:
            moves = stay[self.grid.nearest(levels + share * np.ptp(levels))]
            return np.asarray(0.99 * moves + 0.01 * stay)  # No level becomes impossible.

        return {"reversed": stay[::-1], "raised": shifted(SHIFT), "lowered": shifted(-SHIFT)}


def _randomised(chances: Floats, share: float) -> Floats:
    return np.asarray((1 - share) * chances + share / chances.shape[-1])


def _first_of_each_item(arrivals: Arrivals) -> Ints:
    """At most ITEM_RATINGS rows of each item, from the same users as far as can be."""
    order = np.lexsort((arrivals.users, arrivals.items))
    items = arrivals.items[order]
    return order[np.arange(len(items)) - np.searchsorted(items, items) < ITEM_RATINGS]


def _habits(knowledge: Knowledge, sample: Floats, usual: Floats) -> Floats:
    """Each sampled user's shares of levels, tilted so that their mean follows the item's bias."""
    levels = knowledge.grid.levels
    weight = sample.sum((1, 2))[:, None] + _PRIOR_RATINGS
    shares = (sample.sum(1) + _PRIOR_RATINGS * usual) / weight
    deviations = levels - (shares @ levels)[:, None]
    variances = (shares * deviations**2).sum(1, keepdims=True)
    items = knowledge.band_bias - (sample.sum(2) @ knowledge.band_bias)[:, None] / weight
    tilts = items[:, :, None] * (deviations / np.sqrt(variances * variances.mean()))[:, None, :]
    tilted = [shares[:, None, :] * np.exp(np.clip(slope * tilts, -20, 20)) for slope in _SLOPES]
    return _shares(np.concatenate(tilted))


def _log_likelihood(counts: Floats, chances: Floats) -> Floats:
    """For each user, averaged over the habits."""
    logs = np.log(chances).astype(np.float32).reshape(len(chances), -1)
    each = counts.astype(np.float32).reshape(len(counts), -1) @ logs.T
    best = each.max(1, keepdims=True)
    return np.asarray(best[:, 0] + np.log(np.exp(np.maximum(each - best, -30)).mean(1)))


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True))
