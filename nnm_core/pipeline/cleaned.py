"""All that one cleaning found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nnm_core.evaluation.verdicts import overall
from nnm_core.findings import Findings
from nnm_core.health import Watched
from nnm_core.methods.problem import Problem
from nnm_core.pipeline.judge import Check, Choice
from nnm_core.previous import Previous
from nnm_core.settings.commands import CleanSettings
from nnm_core.sources import Table
from nnm_core.summary import Counts, Summary

# In the state `exempt`, where 1 is a protected rating and 0 any other.
_DECIDED = 2


@dataclass(frozen=True, eq=False)
class Cleaned:
    table: Table
    settings: CleanSettings
    previous: Previous | None
    choice: Choice
    findings: Findings
    check: Check
    #: None for `nnm.clean`, which has no run before it or after it.
    watched: Watched | None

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
                protected=0 if table.protected is None else int(table.protected.sum()),
                decided=len(self.findings.decided),
                **self._against_previous(),
            ),
            choice=self.choice.reason,
            verdict=overall(metrics["verdict"]) if len(metrics) else None,
            check=self.check.basis,
            health=self.watched.health if self.watched else None,
            notes=[*table.notes, *reasons, *self.findings.notes],
        )

    @property
    def state(self) -> dict[str, pa.Table]:
        """What the next run, and `nnm explain`, need beyond the published tables."""
        state, protected = self.choice.state | self.findings.state, self.table.protected
        state |= self.watched.state if self.watched else {}
        changes, decided = self.findings.changes, self.findings.decided
        if protected is None and not len(decided):
            return state
        why = np.zeros(len(self.table), np.int8) if protected is None else protected.astype(np.int8)
        why[decided] = _DECIDED
        published = np.delete(why, changes.rows[np.isnan(changes.corrected)])
        return state | {"exempt": pa.table({"why": published})}

    def _against_previous(self) -> dict[str, int]:
        if self.previous is None:
            return {}
        sides = self.previous.changes, self.findings.changes
        before, now = (changes.without(self.findings.decided) for changes in sides)
        places = np.searchsorted(now.rows, before.rows)
        again = np.append(now.rows, -1)[places] == before.rows
        old, new = before.corrected[again], now.corrected[places[again]]
        kept = int(np.isclose(old, new, rtol=0, equal_nan=True).sum())
        return {"new": len(now) - kept, "kept": kept, "withdrawn": int((~again).sum())}
