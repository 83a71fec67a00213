"""No cleaning: the control."""

import numpy as np

from nnm_core.findings import Changes, Findings, Scores
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method, UnchangedRating


class NoCleaning(Method[None, None]):
    def classify(self, problem: Problem) -> None:
        """No rating is suspect."""

    def repredict(self, problem: Problem, classified: None) -> None:
        """So there is nothing to predict."""

    def correct(self, problem: Problem, classified: None, expected: None) -> Findings:
        return Findings(Scores(np.empty(0, np.int64), np.empty(0), np.empty(0)), Changes.none())

    def why_unchanged(self, rating: UnchangedRating) -> str:
        return "The method none changes nothing."
