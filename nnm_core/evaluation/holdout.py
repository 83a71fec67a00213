"""The ratings that `auto`'s validation and the check test on: a random fifth, and the newest."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from nnm_core import runtime
from nnm_core.canonical import pair_hashes, salted
from nnm_core.evaluation import splits
from nnm_core.evaluation.trial import Trial, fit, gain, score
from nnm_core.evaluation.verdicts import Gain, Verdict
from nnm_core.ratings import Ratings
from nnm_core.settings.method import MethodSettings

#: Above this size, choices and checks use a sample of the users.
MOST_RATINGS = 600_000
#: The model that is shown beside the user's. On many ratings, a shorter chain is nearly as good.
REFERENCE, _QUICK_REFERENCE, _MANY_RATINGS = "bayes", "bayes:sweeps=50", 200_000
_RANDOM_SHARE, _LATER_SHARE = 0.2, 0.1
#: In per cent. Newcomers all get one estimate, so among them even a minute loss can be certain.
NEGLIGIBLE_LOSS = 0.05
# A model finds signal if it cuts the plain mean's squared error by this share, and by more than
# this many test ratings' worth. On random ratings, that happens once in a hundred times at most.
_LEAST_SIGNAL, _LUCKY_RATINGS = 0.01, 7


class Tested(NamedTuple):
    """One fit on both test sets. `later` is None without times."""

    random: Trial
    later: Trial | None


class Gains(NamedTuple):
    random: Gain
    #: On all later ratings, and on those whose user and item were in training.
    later: Gain | None = None
    returning: Gain | None = None

    @classmethod
    def of(cls, raw: Tested, cleaned: Tested) -> Self:
        random = gain(raw.random, cleaned.random)
        if raw.later is None or cleaned.later is None:
            return cls(random)
        returning = gain(raw.later.returning, cleaned.later.returning)
        return cls(random, gain(raw.later, cleaned.later), returning)

    @property
    def verdict(self) -> Verdict:
        for each in self.later, self.returning:
            if each and each.verdict == "hurt" and each.gain < -NEGLIGIBLE_LOSS:
                return "hurt"
        return self.random.verdict


@dataclass(frozen=True, eq=False)
class Holdout:
    train: Ratings
    #: From the same time as `train`.
    random: Ratings
    #: All ratings after one cut-off. None where there are no times, or no two differ.
    later: Ratings | None = None

    @classmethod
    def of(cls, ratings: Ratings, seed: int, purpose: str) -> Self:
        """Whether a rating is in the random fifth follows from its ids alone."""
        hashes = pair_hashes(ratings.id_hashes(), ratings.users, ratings.items)
        is_random = salted(hashes, seed, purpose) < np.uint64(_RANDOM_SHARE * 2**64)
        is_later = np.zeros(len(ratings), bool)
        if ratings.times is not None and len(ratings):
            is_later = splits.newest(ratings, _LATER_SHARE)
        later = ratings.take(is_later) if is_later.any() else None
        return cls(ratings.take(~is_random & ~is_later), ratings.take(is_random & ~is_later), later)

    def trials(
        self, tables: Sequence[Ratings], settings: MethodSettings, has_reference: bool = False
    ) -> list[dict[str, Tested]]:
        """Each model on `train` and then on each of `tables`; the reference on `train` alone."""
        tables = [self.train, *tables]
        cases = list(product(dict.fromkeys(tables), settings.models))
        if has_reference:
            cases.insert(0, (self.train, REFERENCE))
        results = {}
        with runtime.progress("Training models", len(cases)) as advance:
            done = runtime.in_threads(lambda case: self._trial(case[0], case[1], settings), cases)
            for case, result in zip(cases, done, strict=True):
                results[case] = result
                advance(1)
        return [
            {
                model: result
                for (trained_on, model), result in results.items()
                if trained_on is table
            }
            for table in tables
        ]

    def has_signal(self, raw: Mapping[str, Tested], settings: MethodSettings) -> bool:
        """Whether a model beats the plain mean: one of `raw`, or else the Bayesian model."""
        plain = np.mean(np.square(self.random.values - self.train.values.mean()))
        bar = np.sqrt(plain * max(0, 1 - max(_LEAST_SIGNAL, _LUCKY_RATINGS / len(self.random))))
        trials = [each.random for each in raw.values() if "rmse" in each.random.sums]
        if any(each.value("rmse") < bar for each in trials):
            return True
        if REFERENCE in raw:
            return False
        estimates = fit(self.train, self._reference, settings).predict(self.random.pairs)
        misses = estimates - self.random.values
        return bool(np.sqrt(np.mean(np.square(misses))) < bar)

    @property
    def _reference(self) -> str:
        return _QUICK_REFERENCE if len(self.train) > _MANY_RATINGS else REFERENCE

    def _trial(self, table: Ratings, model: str, settings: MethodSettings) -> Tested:
        started = time.perf_counter()
        fitted = fit(table, model if model in settings.models else self._reference, settings)
        random = score(fitted, table, self.random, settings, raw=self.train)
        random, later = replace(random, seconds=time.perf_counter() - started), None
        if self.later is not None:
            later = score(fitted, table, self.later, settings, returning=True, raw=self.train)
        return Tested(random, later)
