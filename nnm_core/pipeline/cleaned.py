"""All that one cleaning found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnm_core.evaluation.verdicts import overall
from nnm_core.findings import Findings
from nnm_core.methods.problem import Problem
from nnm_core.pipeline.judge import Check, Choice
from nnm_core.settings.commands import CleanSettings
from nnm_core.sources import Table
from nnm_core.summary import Counts, Summary


@dataclass(frozen=True, eq=False)
class Cleaned:
    table: Table
    settings: CleanSettings
    choice: Choice
    findings: Findings
    check: Check

    @property
    def problem(self) -> Problem:
        return self.choice.problem

    @cached_property
    def summary(self) -> Summary:
        table, problem, metrics = self.table, self.problem, self.check.metrics
        removed = int(np.isnan(self.findings.changes.corrected).sum())
        reasons = [self.choice.reason] if self.choice.reason else []
        return Summary(
            source=table.name,
            columns=table.columns,
            scale=problem.scale,
            method=self.settings.method_name,
            thresholds=(problem.rule.lower, problem.rule.upper),
            counts=Counts(
                source=table.source_rows,
                published=len(table) - removed,
                rejected=len(table.rejected),
                removed=removed,
                changed=len(self.findings.changes),
                users=len(problem.profiles.users),
                items=len(problem.profiles.items),
            ),
            choice=self.choice.reason,
            verdict=overall(metrics["verdict"]) if len(metrics) else None,
            check=self.check.basis,
            notes=[*table.notes, *reasons, *self.findings.notes],
        )
