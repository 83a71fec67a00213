"""Did cleaning help? Train on raw and on cleaned ratings, and test both on untouched ones."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nnm_core.canonical import sample_users
from nnm_core.evaluation import cleaning, holdout
from nnm_core.evaluation.auto import NO_SIGNAL
from nnm_core.evaluation.holdout import REFERENCE, Gains, Holdout, Tested
from nnm_core.evaluation.table import pooled, to_table
from nnm_core.evaluation.verdicts import Gain
from nnm_core.findings import Changes
from nnm_core.methods.problem import Problem
from nnm_core.previous import Previous
from nnm_core.ratings import Ratings, RatingSet
from nnm_core.settings.method import MethodSettings
from nnm_core.settings.metric import ERRORS

_LEAST_RATINGS = 10
_NOT_TESTED = Gain(np.nan, np.nan, np.nan, "unclear")


class Check(NamedTuple):
    metrics: pd.DataFrame
    #: What they were measured on, and the main figures.
    basis: str


@dataclass(frozen=True, eq=False)
class Checker:
    """Holds out ratings that neither `auto`'s choice nor the checked cleaning sees."""

    data: RatingSet
    seed: int

    @cached_property
    def _sample(self) -> Ratings:
        return sample_users(self.data.arrays(), holdout.MOST_RATINGS, self.seed).ratings

    @cached_property
    def held(self) -> Holdout:
        return Holdout.of(self._sample, self.seed, "test")

    def judge(self, name: str, settings: MethodSettings) -> Check:
        held = self.held
        if len(self._sample) < _LEAST_RATINGS or not len(held.train) or not len(held.random):
            return _too_few()
        started, changes = time.perf_counter(), Changes.none()
        if settings.budget or not settings.aims_at_models:
            changes = cleaning.correct(Problem(held.train, settings)).changes
        seconds = time.perf_counter() - started
        has_reference = settings.metric in ERRORS and REFERENCE not in settings.models
        tables = [changes.applied_to(held.train)]
        raw, cleaned = held.trials(tables, settings, has_reference)
        metrics = _table(name, "holdout", settings, (raw, cleaned), len(changes), seconds)

        of_whom = " of a sample of users" if len(self._sample) < len(self.data) else ""
        later = "" if held.later is None else f", and on the newest {len(held.later):,}"
        sentences = [f"Tested on {len(held.random):,} untouched ratings{of_whom}{later}."]
        if len(changes):
            sentences += _gain_sentences(settings, raw, cleaned)
        if settings.metric in ERRORS and not held.has_signal(raw, settings):
            metrics["verdict"] = metrics["verdict"].replace("helped", "unclear")
            sentences.append(f"No gain counts, because {NO_SIGNAL}.")
        elif has_reference:
            sentences.append(_reference_sentence(settings, raw, cleaned))
        return Check(metrics, " ".join(sentences))


def on_arrivals(name: str, settings: MethodSettings, ratings: Ratings, previous: Previous) -> Check:
    """Judge the previous run's table by the ratings that have arrived since."""
    sample = sample_users(ratings, holdout.MOST_RATINGS, settings.seed)
    is_old = previous.known[sample.rows]
    raw, arrived = sample.ratings.take(is_old), sample.ratings.take(~is_old)
    if len(raw) < _LEAST_RATINGS or not len(arrived):
        return _too_few()
    corrected = previous.changes.values(ratings)[sample.rows[is_old]]
    before, after = Holdout(raw, arrived).trials([raw.with_values(corrected)], settings)
    changed = int((raw.values != corrected).sum())
    of_whom = " from a sample of users" if len(sample.rows) < len(ratings) else ""
    return Check(
        _table(name, "temporal", settings, (before, after), changed, 0),
        f"The previous table was tested on {len(arrived):,} newer ratings{of_whom}.",
    )


def _too_few() -> Check:
    return Check(to_table([]), "There are too few ratings to check whether cleaning helped.")


def _table(
    name: str,
    protocol: str,
    settings: MethodSettings,
    results: tuple[Mapping[str, Tested], Mapping[str, Tested]],
    changed: int,
    seconds: float,
) -> pd.DataFrame:
    raw, cleaned = results
    cases = [("none", model, raw[model], 0, 0.0) for model in settings.models]
    if name != "none":
        cases += [(name, model, cleaned[model], changed, seconds) for model in settings.models]
    cases += [("none", model, raw[model], 0, 0.0) for model in raw if model not in settings.models]
    return to_table(
        [
            {"method": str(method), "model": str(model), "protocol": protocol, "changed": count}
            | {"seconds": spent + tested.random.seconds, **_measures(raw[model], tested)}
            for method, model, tested, count, spent in cases
        ]
    )


def _measures(raw: Tested, cleaned: Tested) -> dict[str, Any]:
    gains, later = Gains.of(raw, cleaned), cleaned.later
    columns = pooled([raw.random], [cleaned.random]) | {"verdict": gains.verdict}
    for prefix, gain, trial in (
        ("later_", gains.later, later),
        ("returning_", gains.returning, later.returning if later else None),
    ):
        for name in cleaned.random.sums:
            columns[prefix + name] = trial.value(name) if trial else np.nan
        columns |= (gain or _NOT_TESTED).columns(prefix)
    return columns


def _gain_sentences(
    settings: MethodSettings, raw: Mapping[str, Tested], cleaned: Mapping[str, Tested]
) -> list[str]:
    sentences = []
    for model in settings.models:
        random, later, returning = Gains.of(raw[model], cleaned[model])
        figures = [f"{random.gain:+.2f}% on random ratings"]
        if later:
            figures.append(f"{later.gain:+.2f}% on later ratings")
        if returning and not np.isnan(returning.gain):
            figures.append(f"{returning.gain:+.2f}% on those of returning users")
        sentences.append(f"Gain for {model}: {', '.join(figures)}.")
    return sentences


def _reference_sentence(
    settings: MethodSettings, raw: Mapping[str, Tested], cleaned: Mapping[str, Tested]
) -> str:
    errors = {
        model: min(raw[model].random.value(), cleaned[model].random.value())
        for model in settings.models
    }
    best, own = min(errors, key=errors.__getitem__), raw[REFERENCE].random.value()
    opening = (
        f"nnm's own bayes predictor has {settings.metric.upper()} {own:.4g} on the raw ratings"
    )
    if own >= errors[best]:
        return f"{opening}, which is no better than {best}."
    return f"{opening}: {1 - own / errors[best]:.1%} better than {best}, cleaned or not."
