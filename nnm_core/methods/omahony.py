"""O'Mahony et al. 2006: remove each rating that is far from its prediction."""

import numpy as np

from nnm_core.errors import InputError
from nnm_core.findings import Findings, phrase
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method, UnchangedRating
from nnm_core.methods.repredict import repredict
from nnm_core.ratings import Floats, Ints


class Omahony(Method[Ints, Floats]):
    def classify(self, problem: Problem) -> Ints:
        """Every rating is examined."""
        if not problem.scale.span:
            raise InputError(
                f"Every rating is {problem.scale.minimum:g}, so omahony has no range to measure "
                "by. Check --rating-column, or give the scale with --scale."
            )
        return np.arange(len(problem.data))

    def repredict(self, problem: Problem, rows: Ints) -> Floats:
        return repredict(problem, rows)

    def correct(self, problem: Problem, rows: Ints, expected: Floats) -> Findings:
        values, scale, threshold = problem.ratings.values, problem.scale, problem.settings.threshold
        proposed = np.where(np.abs(expected - values) / scale.span > threshold, np.nan, values)
        reason = "Removed, as it is far from what the other ratings predict, about {:g}."
        reasons = phrase(reason, scale.rounded(expected))
        return problem.findings(rows, values, expected, proposed, reasons)

    def why_unchanged(self, rating: UnchangedRating) -> str:
        if rating.expected is None:
            return super().why_unchanged(rating)
        gap, allowed = rating.expected - rating.value, rating.settings.threshold * rating.scale.span
        return f"It is {abs(gap):.3g} from its prediction, and omahony allows {allowed:g}."
