"""Yera Toledo et al. 2015: re-predict each candidate, and replace those that are far off."""

import numpy as np

from nnm_core.findings import Findings
from nnm_core.methods.class_based import ClassBased
from nnm_core.methods.classes import Candidates
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import UnchangedRating
from nnm_core.methods.repredict import repredict
from nnm_core.ratings import Floats
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings


class Yera(ClassBased):
    def repredict(self, problem: Problem, candidates: Candidates) -> Floats:
        return repredict(problem, candidates.rows)

    def correct(self, problem: Problem, candidates: Candidates, expected: Floats) -> Findings:
        values, delta = candidates.values, _delta(problem.settings, problem.scale)
        proposed = np.where(np.abs(expected - values) > delta, expected, values)
        reasons = candidates.reasons(
            f"the prediction, {{:g}}, is more than {delta:g} away", problem.scale.rounded(expected)
        )
        return problem.findings(candidates.rows, values, expected, proposed, reasons)

    def why_unchanged(self, rating: UnchangedRating) -> str:
        delta = _delta(rating.settings, rating.scale)
        if rating.expected is not None and (gap := abs(rating.expected - rating.value)) <= delta:
            return f"It is {gap:.3g} from its prediction, and yera allows {delta:g}."
        return super().why_unchanged(rating)


def _delta(settings: MethodSettings, scale: Scale) -> float:
    return scale.delta if settings.delta is None else settings.delta
