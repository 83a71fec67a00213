"""Luo et al. 2023, equations 3 to 17: blend the thresholds by the classes' probabilities."""

import numpy as np
import pyarrow as pa

from nnm_core.findings import Findings
from nnm_core.methods.class_based import ClassBased, reasons
from nnm_core.methods.classes import NAMES, Candidates
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Floats


class Luo(ClassBased):
    def repredict(self, problem: Problem, candidates: Candidates) -> Floats:
        k, v = problem.rule.lower, problem.rule.upper
        of_users, of_items = (_closeness(profiles) for profiles in problem.profiles)
        blend, total = np.zeros((2, len(candidates.rows)))
        for number, threshold in enumerate((k, (k + v) / 2, v)):
            weight = of_users[number][candidates.user_profile]
            weight *= of_items[number][candidates.item_profile]
            is_own = candidates.rating_class == number
            blend += weight * np.where(is_own, candidates.values, threshold)
            total += weight
        return np.asarray(blend / total)

    def correct(self, problem: Problem, candidates: Candidates, expected: Floats) -> Findings:
        why = reasons(problem, candidates, "Moved towards what is usual for both")
        return problem.findings(candidates.rows, candidates.values, expected, expected, why)


def _closeness(profiles: pa.Table) -> Floats:
    """For each class, the inverse distances to its corner: its probability, up to a factor."""
    shares = np.array([profiles[name].to_numpy() for name in NAMES])
    distances = np.linalg.norm(shares - np.eye(3)[:, :, None], axis=1)
    in_corner = distances == 0
    return np.where(in_corner.any(axis=0), in_corner, 1 / np.where(in_corner, 1, distances))
