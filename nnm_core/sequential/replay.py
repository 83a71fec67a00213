"""SeqNNM and SeqNNM-p (Baldán et al. 2024): a batch method, applied as each sequence closes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from nnm_core import runtime
from nnm_core.findings import Findings
from nnm_core.methods import batch
from nnm_core.methods.problem import Problem
from nnm_core.sequential.ledger import Ledger
from nnm_core.sequential.windows import WAITING, Windows


def replay(problem: Problem, windows: Windows) -> Findings:
    """Apply the method to each window's values as the earlier steps left them."""
    ratings, ledger = problem.ratings, Ledger(problem.ratings.values)
    undo = ledger.entries(np.empty(0, np.int64))
    if windows.previous:
        ledger.restore(windows.previous.state["entries"])
        undo = windows.previous.state["undo"]
        if windows.repeats_last_step:
            ledger.restore(undo)

    with runtime.progress("Sequences", len(windows.steps)) as advance:
        for step, rows in windows:
            values = ledger.values(rows)
            window, kept = ratings.take(rows).with_values(values), rows[~np.isnan(values)]
            # A step is too short to be worth its own progress bar, or a trip to a cluster.
            with runtime.using(runtime.Progress()):
                findings = batch.correct(Problem(window, problem.settings))
            if step == windows.position.last_step:
                undo = ledger.entries(kept[findings.scores.rows])
            ledger.record(kept, findings, step)
            advance(1)

    late = pa.table({"row": windows.late, "sequence": windows.sequences[windows.late]})
    state = {"entries": ledger.entries(ledger.examined()), "undo": undo, "late": late}
    findings = batch.sparing(ratings.protected, ledger.findings())
    return replace(
        findings, notes=[_note(problem, windows)], state=state, position=windows.position
    )


def _note(problem: Problem, windows: Windows) -> str:
    steps, last_closed = len(windows.steps), problem.settings.last_closed(windows.position.origin)
    closed = "1 closed sequence" if steps == 1 else f"{steps:,} closed sequences"
    note = f"Continued with {closed}." if windows.previous else f"Replayed {closed}."
    waiting = np.count_nonzero(windows.sequences[windows.late] == WAITING)
    if still_open := np.count_nonzero(windows.sequences > last_closed) - waiting:
        note += f" Ratings still in an open sequence: {still_open:,}."
    if waiting:
        note += f" Late ratings that wait for the next step: {waiting:,}."
    return note
