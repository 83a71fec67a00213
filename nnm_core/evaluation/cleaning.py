"""A whole cleaning in one call, as checks and evaluations need it."""

from nnm_core.findings import Findings
from nnm_core.methods import batch
from nnm_core.methods.problem import Problem
from nnm_core.sequential.replay import Replay


def correct(problem: Problem) -> Findings:
    """Run the method that the settings name, in their mode."""
    if problem.settings.mode == "batch":
        return batch.correct(problem)
    return Replay(problem).run()
