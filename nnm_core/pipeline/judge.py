"""The stages that train the user's models: `auto`'s choice before cleaning, and the check after."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import pyarrow as pa

from nnm_core import predictors
from nnm_core.evaluation import auto, holdout
from nnm_core.evaluation.check import Check as Check
from nnm_core.evaluation.check import Checker, on_arrivals
from nnm_core.evaluation.table import to_table
from nnm_core.evaluation.trial import require_judgeable
from nnm_core.findings import Findings
from nnm_core.methods.problem import Problem
from nnm_core.previous import Previous
from nnm_core.runtime import stage
from nnm_core.settings.commands import CleanSettings
from nnm_core.settings.method import MethodSettings
from nnm_core.settings.metric import METRICS
from nnm_core.settings.names import is_built_in
from nnm_core.sources import Table
from nnm_core.workers import Workers

_STATE = "judgement"
# A choice, and a large table's check, stand until this share of the ratings has changed.
_MOST_TURNOVER = 0.1


@dataclass(frozen=True, eq=False)
class Choice:
    """The cleaning to run. `auto` has become `bayes`, with the options that it chose."""

    problem: Problem
    checker: Checker
    #: Why `auto` chose so. None for any other method.
    reason: str | None = None
    #: Stored beside `Findings.state`.
    state: dict[str, pa.Table] = field(default_factory=dict)
    #: An earlier check that still stands.
    standing: Check | None = None


class _Judgement(NamedTuple):
    """What auto and bayes hand on about their choice and their check."""

    budget: float
    strength: float
    #: None for bayes, which chooses nothing.
    reason: str | None
    engine: str
    protected: int
    #: How many ratings have arrived, changed or gone since the choice.
    turnover: int = 0
    #: The basis of a check that is being reused, as its own run gave it.
    check: str | None = None

    @classmethod
    def of(cls, previous: Previous | None) -> Self | None:
        if previous is None or _STATE not in previous.state:
            return None
        stored = cls(**previous.state[_STATE].to_pylist()[0])
        return stored._replace(turnover=stored.turnover + previous.turnover)

    @property
    def selection(self) -> auto.Selection | None:
        extent = auto.Extent(self.budget, self.strength)
        return auto.Selection(extent, self.reason) if self.reason else None

    def stands(self, previous: Previous, method: MethodSettings, protected: int) -> bool:
        turnover = self.turnover + abs(protected - self.protected)
        return (
            turnover < _MOST_TURNOVER * len(previous.known)
            and self.engine == method.engine
            and self.selection != auto.TOO_FEW
            and not (previous.metrics["verdict"] == "hurt").any()
        )


@stage
def choose(
    table: Table,
    method: MethodSettings,
    previous: Previous | None,
    workers: Workers,
    is_checked: bool,
) -> Choice:
    previous = previous if previous and previous.is_continued else None
    if previous and previous.position and previous.scale != table.scale:
        table = replace(table, scale=previous.scale)
    problem, checker = Problem(table, method, previous, workers), Checker(table, method.seed)
    if is_checked or method.method == "auto":
        require_judgeable(method)
        for model in method.models:
            predictors.build(model, engine=method.engine).require_room(checker.held.train)
    if not method.aims_at_models:
        return Choice(problem, checker)

    last, standing = _Judgement.of(previous), None
    protected = 0 if table.protected is None else int(table.protected.sum())
    if previous and last and last.stands(previous, method, protected):
        judgement = last._replace(check=None)
        # Small tables are quickly checked again. The user's own code may have changed.
        is_own = method.metric not in METRICS or not all(map(is_built_in, method.models))
        if len(table) > holdout.MOST_RATINGS and len(previous.metrics) and not is_own:
            judgement = last._replace(check=last.check or previous.check)
            since = f"At most {last.turnover / len(table):.1%} of the ratings have changed since."
            basis = f"{judgement.check} This check is from an earlier run. {since}"
            standing = Check(previous.metrics, basis)
    else:
        selection = None
        if method.method == "auto":
            in_use = last.selection if last and last.selection != auto.TOO_FEW else None
            verdicts = set(previous.metrics["verdict"]) if previous else set()
            selection = auto.choose(
                checker.held.train,
                method,
                in_use.extent if in_use else None,
                passed_check=bool(verdicts) and "hurt" not in verdicts,
            )
        extent, reason = selection or (auto.NO_CHANGE, None)
        judgement = _Judgement(*extent, reason, method.engine, protected)
    if judgement.selection:
        problem = replace(problem, settings=judgement.selection.applied_to(method))
    state = {_STATE: pa.Table.from_pylist([judgement._asdict()])}
    return Choice(problem, checker, judgement.reason, state, standing)


@stage
def evaluate(choice: Choice, findings: Findings, settings: CleanSettings) -> Check:
    """Did cleaning help? A continued time-aware run is judged by the ratings that have arrived."""
    problem, previous, name = choice.problem, choice.problem.previous, settings.method_name
    if not settings.check:
        return Check(to_table([]), "")
    if previous and findings.position and not previous.known.all():
        return on_arrivals(name, problem.settings, problem.ratings, previous)
    return choice.standing or choice.checker.judge(name, problem.settings)
