"""What yera, luo and bag share: they examine the ratings that clash with a class."""

import pandas as pd

from nnm_core.findings import phrase
from nnm_core.methods import classes, profiles
from nnm_core.methods.classes import NAMES
from nnm_core.methods.problem import Problem
from nnm_core.methods.profiles import Candidates
from nnm_core.methods.protocol import Method, UnchangedRating
from nnm_core.ratings import Floats


class ClassBased(Method[Candidates, Floats]):
    def classify(self, problem: Problem) -> Candidates:
        classes.require_classes(problem.settings, problem.scale)
        return profiles.candidates(problem.ratings, problem.rule, problem.profiles, problem.workers)

    def why_unchanged(self, rating: UnchangedRating) -> str:
        user, item = rating.user_class, rating.item_class
        if rating.expected is not None:
            return super().why_unchanged(rating)
        if rating.settings.mode != "batch":
            return "At no step did it go against a tendency that its user and its item shared."
        if user is None or item is None:
            whose = "user" if user is None else "item"
            return f"This {whose}'s ratings do not clearly tend to be low, medium or high."
        if user != item:
            return (
                f"This user's ratings tend to be {user} and this item's {item}, so they disagree."
            )
        return f"It is {user}, as this user's and this item's ratings tend to be."


def reasons(
    problem: Problem, candidates: Candidates, remedy: str, *details: Floats
) -> pd.Categorical:
    """Why each is a candidate, followed by `remedy` filled from `details`."""
    ranges, side = problem.rule.ranges(), problem.rule.adapts_to
    tend = "tend" if problem.settings.mode == "batch" else "then tended"

    def sentence(own: int, shared: int, *values: float) -> str:
        standard = f"for this {side}" if side else f"({ranges[own]})"
        return (
            f"A {NAMES[own]} rating {standard}, though this user's and this item's ratings {tend} "
            f"to be {NAMES[shared]} ({ranges[shared]}). {remedy.format(*values)}."
        )

    return phrase(sentence, candidates.rating_class, candidates.shared_class, *details)
