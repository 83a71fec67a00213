"""A whole cleaning in one call, as checks and evaluations need it."""

from dataclasses import replace

from nnm_core.canonical import sample_users
from nnm_core.evaluation import auto, holdout
from nnm_core.findings import Findings
from nnm_core.methods import batch
from nnm_core.methods.problem import Problem
from nnm_core.sequential.replay import replay
from nnm_core.sequential.windows import windows


def correct(problem: Problem) -> Findings:
    """Run the method that the settings name, in their mode."""
    settings = problem.settings
    if settings.method == "auto":
        sample = sample_users(problem.ratings, holdout.MOST_RATINGS, settings.seed).ratings
        problem = replace(problem, settings=auto.choose(sample, settings).applied_to(settings))
    if settings.mode == "batch":
        return batch.correct(problem)
    return replay(problem, windows(problem))
