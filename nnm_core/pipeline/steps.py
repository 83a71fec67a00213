"""The order of the steps, for the library and the flow alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from nnm_core import predictors, runtime
from nnm_core.evaluation import auto, check
from nnm_core.evaluation.table import to_table
from nnm_core.evaluation.trial import overall
from nnm_core.findings import Findings
from nnm_core.methods import batch
from nnm_core.methods.classes import Profiles
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Mask
from nnm_core.scale import Scale
from nnm_core.sequential.replay import Replay, State
from nnm_core.settings.commands import CleanSettings
from nnm_core.settings.method import MethodSettings
from nnm_core.sources import Table
from nnm_core.summary import Counts, Summary

T = TypeVar("T")


@dataclass
class Steps:
    """Hands each step to the runner, and times it."""

    seconds: dict[str, float] = field(default_factory=dict)

    def run(self, name: str, work: Callable[[], T]) -> T:
        started = time.perf_counter()
        result = runtime.current().runner.step(name, work)
        self.seconds[name] = round(time.perf_counter() - started, 3)
        return result


class Earlier(NamedTuple):
    """The run that this one continues, in the rows of today's source."""

    state: State
    scale: Scale
    #: The rows that it had too. The others have arrived since.
    known: Mask
    metrics: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Cleaned:
    table: Table
    profiles: Profiles
    findings: Findings
    metrics: pd.DataFrame
    summary: Summary
    #: The finished replay of a time-aware mode.
    replay: Replay | None


def settle(settings: CleanSettings) -> MethodSettings:
    """Fix the time, and refuse a model's bad options before any long work starts."""
    settled = settings.settled()
    used = list(settled.models) if settings.check or settled.method == "auto" else []
    for name in used + [settled.predictor] * (settled.method in ("yera", "omahony")):
        predictors.build(name)
    return settled.model_copy(update={"as_of": settled.as_of or datetime.now(UTC)})


def clean(
    table: Table,
    settings: CleanSettings,
    method: MethodSettings,
    steps: Steps,
    earlier: Earlier | None = None,
) -> Cleaned:
    """Choose, profile, correct and check. `method` comes from `settle`."""
    if earlier and earlier.scale != table.scale:
        table = replace(table, scale=earlier.scale)
    notes, holdout = list(table.notes), check.Holdout(table, method.seed)
    if method.method == "auto":
        method, reason = steps.run("choose budget", lambda: auto.choose(holdout.train, method))
        notes.append(reason)

    problem = Problem(table, method)
    profiles = steps.run("profile users and items", lambda: problem.profiles)

    replay = before = None
    if method.mode == "batch":
        findings = steps.run("detect and correct", lambda: batch.correct(problem))
    else:
        state = earlier.state if earlier else None
        replay = steps.run("assign sequences", lambda: Replay(problem, state))
        if earlier:
            before = replay.values(np.flatnonzero(earlier.known)) if settings.check else None
            replay.admit(np.flatnonzero(~earlier.known))
        findings = steps.run("detect and correct", replay.run)
        notes.append(replay.note())

    def judge() -> check.Checked:
        name = settings.method_name
        if earlier is None or before is None:
            return holdout.judge(name, method)
        if earlier.known.all():
            return earlier.metrics, "No ratings have arrived, so the check is the previous run's."
        ratings = table.arrays()
        raw, arrived = ratings.take(earlier.known), ratings.take(~earlier.known)
        return check.on_arrivals(name, method, raw, before, arrived)

    metrics, how = steps.run("check", judge) if settings.check else (to_table([]), "")
    removed = int(np.isnan(findings.changes.corrected).sum())
    summary = Summary(
        source=table.name,
        columns=table.columns,
        scale=table.scale,
        method=settings.method_name,
        thresholds=(problem.rule.lower, problem.rule.upper),
        counts=Counts(
            source=table.source_rows,
            published=len(table) - removed,
            rejected=len(table.rejected),
            removed=removed,
            changed=len(findings.changes),
            users=len(profiles.users),
            items=len(profiles.items),
        ),
        verdict=overall(metrics["verdict"]) if len(metrics) else None,
        check=how,
        notes=notes,
    )
    return Cleaned(table, profiles, findings, metrics, summary, replay)
