"""Luo et al. 2023, equations 3 to 17: blend the thresholds by the classes' probabilities."""

import numpy as np
import pyarrow as pa

from nnm_core import arrays
from nnm_core.findings import Findings
from nnm_core.methods.class_based import ClassBased, reasons
from nnm_core.methods.classes import NAMES
from nnm_core.methods.problem import Problem
from nnm_core.methods.profiles import Candidates
from nnm_core.ratings import Floats


class Luo(ClassBased):
    def repredict(self, problem: Problem, candidates: Candidates) -> Floats:
        k, v = problem.rule.lower, problem.rule.upper
        of_users, of_items = _closeness(problem.profiles.users), _closeness(problem.profiles.items)

        def blend(block: slice) -> Floats:
            part = Candidates._make(column[block] for column in candidates)
            blended, total = np.zeros((2, len(part.rows)))
            for number, threshold in enumerate((k, (k + v) / 2, v)):
                weight = of_users[number].take(part.user_profile)
                weight *= of_items[number].take(part.item_profile)
                blended += weight * np.where(part.rating_class == number, part.values, threshold)
                total += weight
            return np.asarray(blended / total)

        return arrays.by_blocks(len(candidates.rows), np.float64, blend)

    def correct(self, problem: Problem, candidates: Candidates, expected: Floats) -> Findings:
        why = reasons(problem, candidates, "Moved towards what is usual for both")
        return problem.findings(candidates.rows, candidates.values, expected, expected, why)


def _closeness(profiles: pa.Table) -> Floats:
    """For each class, the inverse distances to its corner: its probability, up to a factor."""
    shares = np.array([profiles[name].to_numpy() for name in NAMES])
    distances = np.linalg.norm(shares - np.eye(3)[:, :, None], axis=1)
    in_corner = distances == 0
    return np.where(in_corner.any(axis=0), in_corner, 1 / np.where(in_corner, 1, distances))
