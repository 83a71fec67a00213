"""Yera Toledo et al. 2015: re-predict each candidate, and replace those that are far off.

By default with the inequalities of Baldán et al. 2024, who restate the method.
"""

import numpy as np

from nnm_core.findings import Findings
from nnm_core.methods.class_based import ClassBased, reasons
from nnm_core.methods.problem import Problem
from nnm_core.methods.profiles import Candidates
from nnm_core.methods.protocol import UnchangedRating
from nnm_core.methods.repredict import repredict
from nnm_core.ratings import Floats
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings


class Yera(ClassBased):
    def repredict(self, problem: Problem, candidates: Candidates) -> Floats:
        return repredict(problem, candidates.rows)

    def correct(self, problem: Problem, candidates: Candidates, expected: Floats) -> Findings:
        values, delta = candidates.values, _deltas(problem, candidates)
        proposed = np.where(np.abs(expected - values) > delta, expected, values)
        remedy = "Replaced by what the other ratings predict, about {:g}"
        why = reasons(problem, candidates, remedy, problem.scale.rounded(expected))
        return problem.findings(candidates.rows, values, expected, proposed, why)

    def why_unchanged(self, rating: UnchangedRating) -> str:
        if rating.expected is None:
            return super().why_unchanged(rating)
        settings, gap = rating.settings, abs(rating.expected - rating.value)
        delta = _delta(settings, rating.scale)
        if delta is None:
            rounding = ", or the prediction rounds to the rating" if settings.snaps else ""
            return (
                f"It is {gap:.3g} from its prediction. That is within the standard deviation of "
                f"this {settings.cuts}'s ratings{rounding}."
            )
        if gap <= delta:
            return f"It is {gap:.3g} from its prediction, and yera allows {delta:g}."
        return super().why_unchanged(rating)


def _delta(settings: MethodSettings, scale: Scale) -> float | None:
    """None where it is each user's, or each item's, own standard deviation."""
    if settings.delta is not None or settings.cuts != "fixed":
        return settings.delta
    return scale.step if settings.follows_2015 and scale.step else scale.delta


def _deltas(problem: Problem, candidates: Candidates) -> float | Floats:
    if (delta := _delta(problem.settings, problem.scale)) is not None:
        return delta
    if problem.settings.cuts == "user":
        return np.asarray(problem.profiles.users["deviation"])[candidates.user_profile]
    return np.asarray(problem.profiles.items["deviation"])[candidates.item_profile]
