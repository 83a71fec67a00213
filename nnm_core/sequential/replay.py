"""SeqNNM and SeqNNM-p (Baldán et al. 2024): a batch method, applied as each sequence closes."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from nnm_core import runtime
from nnm_core.database import gather, statement
from nnm_core.errors import InputError
from nnm_core.findings import Findings
from nnm_core.methods import batch
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Floats, Ints
from nnm_core.sequential.ledger import Ledger
from nnm_core.settings.method import MethodSettings

MOST_STEPS = 100_000
_DAY = 86400
# The sequence of a late row until a step takes it in.
_WAITING = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Position:
    """How far a replay has come. Times are in seconds since 1970."""

    origin: int
    newest_rating: int
    last_step: int | None
    #: The first sequence that has ratings but was still open.
    next_step: int | None

    def last_closed(self, settings: MethodSettings) -> int:
        as_of = settings.as_of or datetime.now(UTC)
        return int((as_of.timestamp() - self.origin) // settings.period_seconds) - 1


@dataclass(frozen=True, eq=False)
class State:
    """All that a later run needs in order to continue. Each table has a column `row`."""

    position: Position
    #: The ledger's entries, and what those that the last step touched were before it.
    entries: pd.DataFrame
    before_last_step: pd.DataFrame
    #: The `sequence` that each late row joined.
    late: pd.DataFrame


class Replay:
    """Runs the steps that are due: all of them, or those after an earlier `State`."""

    def __init__(self, problem: Problem, earlier: State | None = None) -> None:
        self._settings, self._ratings = problem.settings, problem.ratings
        if self._ratings.times is None:
            raise InputError(
                f"The mode {self._settings.mode} needs the time of each rating, and the source has "
                "no time column. Name it with --time-column, or use --mode batch."
            )
        self._times = self._ratings.times
        self._origin = int(self._times.min()) // _DAY * _DAY
        if earlier and earlier.position.last_step is not None:
            self._origin = earlier.position.origin
        window = {"origin": self._origin, "period": self._settings.period_seconds}
        found = problem.data.sql().sql(statement("sequences"), params=window).to_arrow_reader()
        #: Each row's own sequence or, for the late ones, the sequence whose step they joined.
        self._joined: Ints = gather(found, len(self._times), np.int64)
        self._late = np.empty(0, np.int64)
        self._ledger = Ledger(self._ratings.values)
        self._before_last_step = self._ledger.entries(np.empty(0, np.int64))
        self._earlier = earlier
        self._last_step: int | None = None
        self._next_step: int | None = None
        self._first_step = self._settings.warmup
        self._steps = 0
        if earlier and earlier.position.last_step is not None:
            self._ledger.restore(earlier.entries)
            self._late = earlier.late["row"].to_numpy()
            self._joined[self._late] = earlier.late["sequence"]
            self._before_last_step = earlier.before_last_step
            self._last_step = earlier.position.last_step
            self._first_step = self._last_step + 1

    def values(self, rows: Ints) -> Floats:
        return self._ledger.values(rows)

    def admit(self, arrived: Ints) -> None:
        """Place the rows that are new since the earlier state, where their sequence is done."""
        if self._earlier is None or self._last_step is None:
            return
        overdue = arrived[self._joined[arrived] <= self._last_step]
        in_order = (self._joined[overdue] == self._last_step) & (
            self._times[overdue] >= self._earlier.position.newest_rating
        )
        self._joined[overdue[~in_order]] = _WAITING
        self._late = np.append(self._late, overdue[~in_order])
        if in_order.any():
            # The source was cut inside the last step's sequence. Taking that step again keeps the
            # result equal to one replay.
            self._ledger.restore(self._before_last_step)
            self._first_step = self._last_step

    def run(self) -> Findings:
        steps = self._steps_due()
        if steps:
            self._joined[self._waiting()] = steps[0]
            self._take(steps)
        return self._ledger.findings()

    def note(self) -> str:
        late, last_closed = len(self._waiting()), self.position().last_closed(self._settings)
        still_open = int(np.count_nonzero(self._joined > last_closed)) - late
        closed = f"{self._steps:,} closed sequence{'s' * (self._steps != 1)}"
        return (
            f"{'Continued with' if self._earlier else 'Replayed'} {closed}."
            + f" Ratings still in an open sequence: {still_open:,}." * bool(still_open)
            + f" Late ratings that wait for the next step: {late:,}." * bool(late)
        )

    def state(self) -> State:
        return State(
            self.position(),
            self._ledger.entries(self._ledger.examined()),
            self._before_last_step,
            pd.DataFrame({"row": self._late, "sequence": self._joined[self._late]}),
        )

    def position(self) -> Position:
        return Position(self._origin, int(self._times.max()), self._last_step, self._next_step)

    def _waiting(self) -> Ints:
        return self._late[self._joined[self._late] == _WAITING]  # type: ignore[no-any-return]

    def _steps_due(self) -> list[int]:
        last_closed = self.position().last_closed(self._settings)
        ahead = np.sort(pd.unique(self._joined[self._joined >= self._first_step]))
        ahead = ahead[ahead != _WAITING]
        steps: list[int] = ahead[ahead <= last_closed].tolist()
        self._next_step = int(ahead[len(steps)]) if len(ahead) > len(steps) else None
        if len(steps) > MOST_STEPS:
            raise InputError(
                f"A period of {self._settings.period} gives {len(steps):,} sequences, and the "
                f"limit is {MOST_STEPS:,}. Choose a longer --period."
            )
        return steps

    def _take(self, steps: list[int]) -> None:
        settings, ledger = self._settings, self._ledger
        # For seq, reach back further than any rating.
        reach = min(settings.last, 2**60) if settings.mode == "seq-p" else 2**60
        rows = np.flatnonzero(self._joined > steps[0] - reach)
        rows = rows[np.argsort(self._joined[rows], kind="stable")]
        sequences = self._joined[rows]
        with runtime.progress("Sequences", len(steps)) as advance:
            for step in steps:
                first, last = np.searchsorted(sequences, (step - reach, step), side="right")
                window = np.sort(rows[first:last])
                values = ledger.values(window)
                ratings = self._ratings.take(window).with_values(values)
                window = window[~np.isnan(values)]
                # A step is too short to be worth its own progress bar, or a trip to a cluster.
                with runtime.using(runner=runtime.Runner()):
                    findings = batch.correct(Problem(ratings, settings))
                if step == steps[-1]:
                    self._before_last_step = ledger.entries(window[findings.scores.rows])
                ledger.record(window, findings, step)
                advance(1)
        self._last_step, self._steps = steps[-1], len(steps)
