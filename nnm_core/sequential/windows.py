"""Which steps of a time-aware mode are due, and which ratings each one covers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnm_core import database
from nnm_core.errors import InputError
from nnm_core.findings import Position
from nnm_core.methods.problem import Problem
from nnm_core.previous import Previous
from nnm_core.ratings import THREAD_ROWS, Ints

MOST_STEPS = 100_000
#: The sequence of a late row until a step takes it in.
WAITING = np.iinfo(np.int64).max
_DAY = 86400
_MOST_SEQUENCES_COVERED = 2**60


@dataclass(frozen=True, eq=False)
class Windows:
    #: Each row's own sequence or, for the `late` rows, the sequence whose step they joined.
    sequences: Ints
    late: Ints
    #: The steps that are due, and the first sequence that each covers.
    steps: Ints
    covers_from: Ints
    #: Where the replay will stand after them.
    position: Position
    #: The run whose steps are kept, and whether its last step is taken again.
    previous: Previous | None
    repeats_last_step: bool

    def __iter__(self) -> Iterator[tuple[int, Ints]]:
        """Each step, and the rows that it covers."""
        if not len(self.steps):
            return
        rows = np.flatnonzero(self.sequences >= self.covers_from[0])
        rows = rows[np.argsort(self.sequences[rows], kind="stable")]
        starts = np.searchsorted(self.sequences[rows], self.covers_from)
        stops = np.searchsorted(self.sequences[rows], self.steps, side="right")
        for step, start, stop in zip(self.steps.tolist(), starts, stops, strict=True):
            yield step, np.sort(rows[start:stop])


def windows(problem: Problem) -> Windows:
    """All the steps of a fresh replay, or those that follow the previous run's."""
    previous = problem.previous
    if previous and previous.position and previous.position.last_step is not None:
        origin, last_step = previous.position.origin, previous.position.last_step
        if continued := _continued(problem, previous, origin, last_step):
            return continued
    origin = int(_times(problem).min()) // _DAY * _DAY
    return _due(problem, origin, _sequences(problem, origin), np.empty(0, np.int64), None, False)


def _continued(problem: Problem, previous: Previous, origin: int, last_step: int) -> Windows | None:
    """None where the stored steps ran ahead of the table, as after a wrongly dated rating."""
    times, sequences, late = _times(problem), _sequences(problem, origin), previous.state["late"]
    sequences[late["row"].to_numpy()] = late["sequence"].to_numpy()
    is_past = sequences <= last_step
    stepped, overdue = is_past & previous.known, np.flatnonzero(is_past & ~previous.known)
    if not (stepped & (sequences == last_step)).any():
        return None
    newest = times.max(where=stepped, initial=np.iinfo(np.int64).min)
    in_order = (sequences[overdue] == last_step) & (times[overdue] >= newest)
    behind = overdue[~in_order]
    if len(behind) and np.count_nonzero(stepped & (times > np.median(times[behind]))) < len(behind):
        return None
    sequences[behind] = WAITING
    # Where the source was cut inside the last step's sequence, that step is taken again.
    return _due(
        problem, origin, sequences, np.append(late["row"], behind), previous, bool(in_order.any())
    )


def _due(
    problem: Problem,
    origin: int,
    sequences: Ints,
    late: Ints,
    previous: Previous | None,
    repeats_last_step: bool,
) -> Windows:
    settings, first_step, last_step = problem.settings, problem.settings.warmup, None
    if previous and previous.position and (last_step := previous.position.last_step) is not None:
        first_step = last_step if repeats_last_step else last_step + 1
    placed = pa.Table.from_batches(pa.table({"sequence": sequences}).to_batches(THREAD_ROWS))
    parameters = {
        "first_step": first_step,
        "last": min(settings.last, _MOST_SEQUENCES_COVERED) if settings.mode == "seq-p" else None,
        "last_closed": settings.last_closed(origin),
        "waiting": WAITING,
    }
    db = database.session().register("placed", placed)
    found = db.execute(database.statement("windows"), parameters).fetchnumpy()
    is_closed = np.asarray(found["is_closed"], bool)
    all_steps, covers_from = (np.asarray(found[name], np.int64) for name in ("step", "covers_from"))
    steps, still_open = all_steps[is_closed], all_steps[~is_closed]
    if len(steps) > MOST_STEPS:
        raise InputError(
            f"A period of {settings.period} gives {len(steps):,} sequences, and the limit is "
            f"{MOST_STEPS:,}. Choose a longer --period."
        )
    if len(steps):
        sequences[late[sequences[late] == WAITING]], last_step = steps[0], int(steps[-1])
    next_step = int(still_open[0]) if len(still_open) else None
    position = Position(origin, int(_times(problem).max()), last_step, next_step)
    return Windows(
        sequences, late, steps, covers_from[is_closed], position, previous, repeats_last_step
    )


def _sequences(problem: Problem, origin: int) -> Ints:
    parameters = {"origin": origin, "period": problem.settings.period_seconds}
    found = problem.data.sql().sql(database.statement("sequences"), params=parameters)
    return database.gather(found.to_arrow_reader(), len(problem.data), np.int64)


def _times(problem: Problem) -> Ints:
    if problem.ratings.times is None:
        raise InputError(
            f"The mode {problem.settings.mode} needs the time of each rating, and the source has "
            "no time column. Name it with --time-column, or use --mode batch."
        )
    return problem.ratings.times
