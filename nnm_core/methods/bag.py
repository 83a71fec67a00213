"""Bag et al. 2019, Algorithm 3: give each candidate the threshold value of its user's class."""

import numpy as np

from nnm_core import arrays
from nnm_core.findings import Findings
from nnm_core.methods.class_based import ClassBased, reasons
from nnm_core.methods.problem import Problem
from nnm_core.methods.profiles import Candidates
from nnm_core.ratings import Floats


class Bag(ClassBased):
    def repredict(self, problem: Problem, candidates: Candidates) -> Floats:
        m, v = problem.rule.lower, problem.rule.upper
        return arrays.take(np.array([m, (m + v) / 2, v]), candidates.shared_class)

    def correct(self, problem: Problem, candidates: Candidates, expected: Floats) -> Findings:
        why = reasons(problem, candidates, "Set to the value that stands for such ratings")
        return problem.findings(candidates.rows, candidates.values, expected, expected, why)
