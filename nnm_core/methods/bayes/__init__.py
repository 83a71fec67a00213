"""Move ratings towards what a Bayesian model expects, where that helps recommenders most."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core import arrays
from nnm_core.findings import Changes, Findings, Scores, phrase
from nnm_core.methods.bayes.assessment import Assessment, assess, share_of_others
from nnm_core.methods.bayes.repair import Corrections, Earlier, Repairer, corrected
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method, UnchangedRating
from nnm_core.ratings import Floats
from nnm_core.settings.method import STRENGTHS

COURSE_CHANGES = "course-changes"
_SPENDING = "bayes-spending"
# How many old ratings may get another value, for each one that has arrived, changed or gone.
_CHURN_PER_ARRIVAL = 0.15


class BayesMethod(Method[None, Assessment | None]):
    def classify(self, problem: Problem) -> None:
        """Any rating may be noise, so all are examined."""

    def repredict(self, problem: Problem, classified: None) -> Assessment | None:
        return assess(problem.ratings, problem.settings.seed, problem.previous, problem.workers)

    def correct(self, problem: Problem, classified: None, expected: Assessment | None) -> Findings:
        ratings, settings = problem.ratings, problem.settings
        if expected is None:
            scores = Scores(slice(None), ratings.values, np.zeros(len(ratings), np.float32))
            return Findings(scores, Changes.none(), ["All ratings are the same, so none is noise."])
        strength = STRENGTHS[0] if settings.strength is None else settings.strength
        repairer = Repairer(ratings, expected, settings)
        corrections = repairer.repair(settings.budget, strength, _earlier(problem, strength))

        notes, state = [], expected.posterior.checkpoint.to_tables()
        state[_SPENDING] = pa.table({"budget": [settings.budget], "strength": [strength]})
        if repairer.course:
            state[COURSE_CHANGES] = stretches = repairer.course.stretches
            if len(stretches):
                items = "1 item" if len(stretches) == 1 else f"{len(stretches):,} items"
                notes.append(f"The ratings of {items} changed course. That is no noise, and stays.")
        scores = Scores(slice(None), expected.expected, expected.score)
        changes = Changes(*corrections, _reasons(repairer, corrections))
        return Findings(scores, changes, notes, state)

    def why_unchanged(self, rating: UnchangedRating) -> str:
        assert rating.expected is not None
        value, settings, strength = rating.value, rating.settings, rating.settings.strength
        if strength is None:
            strength = max(STRENGTHS) if settings.method == "auto" else STRENGTHS[0]
        pair = np.array([[value], [rating.expected]])
        if corrected(pair[0], pair[1], rating.scale, strength, settings.snaps)[0] == value:
            moved = value + strength * (rating.expected - value)
            return (
                f"Moving it {strength:.0%} of the way to the expected value gives {moved:.3g}, "
                f"which is still {value:g} on this scale."
            )
        return (
            "It is not among the ratings whose correction was expected to help recommenders most, "
            "within the budget and the limits. A rating also stays if it lies within the usual "
            "noise, or agrees with its item's other ratings of that time."
        )


def _earlier(problem: Problem, strength: float) -> Earlier | None:
    """Corrections of another strength start afresh, and another budget may change many ratings."""
    previous = problem.previous
    if previous is None:
        return None
    # Folders of format 1 do not say.
    spending = previous.state[_SPENDING].to_pylist()[0] if _SPENDING in previous.state else {}
    if spending.get("strength", strength) != strength:
        return None
    most_churn = len(previous.known)
    if spending.get("budget") == problem.settings.budget:
        most_churn = math.floor(_CHURN_PER_ARRIVAL * previous.turnover)
    corrections = Corrections(previous.changes.rows, previous.changes.corrected)
    return Earlier(corrections, previous.known, most_churn)


def _reasons(repairer: Repairer, corrections: Corrections) -> pd.Categorical:
    ratings, assessment, (rows, moved) = repairer.ratings, repairer.assessment, corrections

    def variance_of(block: slice) -> Floats:
        users, items = ratings.users[rows[block]], ratings.items[rows[block]]
        _, variance, noise = assessment.posterior.moments(users, items)
        return (variance / share_of_others(variance, noise)).astype(np.float64)

    deviations = np.sqrt(arrays.by_blocks(len(rows), np.float64, variance_of))
    # Numbers are told to the first digit of the usual deviation.
    decimals = -math.floor(math.log10(np.median(deviations) or 1)) if len(rows) else 0
    on_steps = repairer.settings.snaps and ratings.scale.step
    return phrase(
        "The other ratings of this user and this item suggest {:.12g} ± {:.12g}, "
        "so it was moved to {:.12g}.",
        assessment.expected[rows].astype(np.float64).round(decimals) + 0.0,  # no negative zero
        deviations.round(decimals).clip(min=10.0**-decimals),
        moved if on_steps else moved.round(decimals + 1) + 0.0,
    )
