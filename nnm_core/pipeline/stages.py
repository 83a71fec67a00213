"""The stages from a source to its findings. Each takes values and returns one; none publishes."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nnm_core import predictors, sources
from nnm_core.findings import Findings
from nnm_core.methods.batch import method_named, sparing
from nnm_core.methods.problem import Problem
from nnm_core.pipeline import memory
from nnm_core.pipeline.judge import Choice
from nnm_core.review import decisions
from nnm_core.runtime import stage
from nnm_core.sequential import replay as sequential
from nnm_core.sequential.windows import Windows, windows
from nnm_core.settings.commands import CleanSettings
from nnm_core.settings.method import MethodSettings
from nnm_core.settings.source import SourceSettings


def resolve_defaults(settings: CleanSettings) -> MethodSettings:
    """Fix the time, and refuse a model's bad options before any long work starts."""
    method = settings.method_settings()
    for name in [*method.fitted_models(), *(method.models if settings.check else ())]:
        predictors.build(name)
    memory.require_limit(settings.memory_limit, method, settings.check)
    return method.model_copy(update={"as_of": method.as_of or datetime.now(UTC)})


@stage
def download(source: sources.Source, settings: SourceSettings) -> sources.Fetched:
    """Fetch a web address or a named data set. Any other source is only located."""
    return sources.fetch(source, settings)


@stage
def read(fetched: sources.Fetched, settings: SourceSettings, out: Path | None) -> sources.Table:
    """Validate the rows. Nothing that nnm wrote into `out` is read back."""
    return sources.read(fetched, settings, out)


@stage
def profile(choice: Choice) -> Problem:
    """Count each user's and item's low, medium and high ratings, in sql/profiles.sql."""
    problem, ratings = choice.problem, choice.problem.ratings
    memory.require_room_for(ratings.n_users + ratings.n_items, problem.settings)
    _ = problem.profiles
    return problem


@stage
def window(problem: Problem) -> Windows:
    """Decide which ratings each time-aware step covers, in sql/windows.sql."""
    return windows(problem)


@stage
def classify(problem: Problem) -> Any:
    """Find the ratings that may be noise."""
    return method_named(problem.settings.method).classify(problem)


@stage
def repredict(problem: Problem, candidates: Any) -> Any:
    """Estimate what they should have been."""
    return method_named(problem.settings.method).repredict(problem, candidates)


@stage
def correct(problem: Problem, candidates: Any, expected: Any) -> Findings:
    """Decide which of them change, and to what."""
    findings = method_named(problem.settings.method).correct(problem, candidates, expected)
    return sparing(problem.data.protected, findings)


@stage
def replay(problem: Problem, windows: Windows) -> Findings:
    """Classify, re-predict and correct within each window in turn."""
    return sequential.replay(problem, windows)


@stage
def decide(problem: Problem, findings: Findings, answers: decisions.Decisions) -> Findings:
    """Let a reviewer's decisions overrule the method."""
    return decisions.apply(answers, problem.ratings, findings)
