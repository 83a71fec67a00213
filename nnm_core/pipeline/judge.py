"""The stages that train the user's models: `auto`'s choice before cleaning, and the check after."""

from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from nnm_core.evaluation import auto, check
from nnm_core.evaluation.table import to_table
from nnm_core.findings import Findings
from nnm_core.methods.problem import Problem
from nnm_core.previous import Previous
from nnm_core.runtime import stage
from nnm_core.settings.commands import CleanSettings
from nnm_core.settings.method import MethodSettings
from nnm_core.sources import Table
from nnm_core.workers import Workers


@dataclass(frozen=True, eq=False)
class Choice:
    """The cleaning to run. `auto` has become `bayes`, with the options that it chose."""

    problem: Problem
    holdout: check.Holdout
    #: Why `auto` chose so. None for any other method.
    reason: str | None = None
    #: Stored beside `Findings.state`.
    state: dict[str, pa.Table] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Check:
    metrics: pd.DataFrame
    #: What they were measured on.
    basis: str


@stage
def choose(
    table: Table, method: MethodSettings, previous: Previous | None, workers: Workers
) -> Choice:
    continued = previous if previous and previous.is_continued else None
    if continued and continued.position and continued.scale != table.scale:
        table = replace(table, scale=continued.scale)
    holdout, reason = check.Holdout(table, method.seed), None
    if method.method == "auto":
        method, reason = auto.choose(holdout.train, method)
    return Choice(Problem(table, method, continued, workers), holdout, reason)


@stage
def evaluate(choice: Choice, findings: Findings, settings: CleanSettings) -> Check:
    """Did cleaning help? A continued time-aware run is judged by the ratings that have arrived."""
    problem, previous, name = choice.problem, choice.problem.previous, settings.method_name
    if not settings.check:
        return Check(to_table([]), "")
    if previous and findings.position and not previous.known.all():
        ratings, known = problem.ratings, previous.known
        raw, corrected = ratings.take(known), previous.changes.values(ratings)[known]
        return Check(
            *check.on_arrivals(name, problem.settings, raw, corrected, ratings.take(~known))
        )
    return Check(*choice.holdout.judge(name, problem.settings))
