"""Progress on standard error, and the summary on standard output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Self

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table
from rich.text import Text

from nnm_core import runtime
from nnm_flows import json_output
from nnm_flows.text import printable, say, warn, write

if TYPE_CHECKING:
    from nnm_core.outcome import Outcome

_FIRST_NOTE_SECONDS = 3
_NOTE_SECONDS = 30
# A longer table is written with tabs, since rich would take minutes to draw it.
_MOST_DRAWN_ROWS = 1000


class TerminalProgress(runtime.Progress):
    """Draws live bars on a terminal. Elsewhere, long work gets a line now and then."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bars = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=600,
            disable=not console.is_interactive,
        )

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    @contextmanager
    def bar(self, label: str, total: int | None) -> Iterator[Callable[[int], object]]:
        start, done = monotonic(), 0
        due = start + _FIRST_NOTE_SECONDS

        def advance(amount: int) -> None:
            nonlocal done, due
            self._bars.advance(row, amount)
            done += amount
            if (now := monotonic()) >= due and total and 0 < done < total:
                due = now + _NOTE_SECONDS
                left = timedelta(seconds=round((now - start) * (total - done) / done))
                self.note(f"{label}: {done:,} of {total:,}, about {left} left")

        row = self._bars.add_task(printable(label), total=total)
        try:
            yield advance
        finally:
            self._bars.remove_task(row)

    def note(self, text: str) -> None:
        """Tell whoever cannot see the bars."""
        if self._bars.disable:
            warn(text)


def show(outcome: "Outcome") -> None:
    if json_output.is_on():
        json_output.add(outcome.to_json())
        return
    if len(outcome.table) > _MOST_DRAWN_ROWS:
        rows = [outcome.table[0], *(row.values() for row in outcome.table)]
        write(
            "\n".join(
                "\t".join(printable(cell).replace("\n", "\\n") for cell in row) for row in rows
            ),
            sys.stdout,
        )
    elif outcome.table:
        names = list(outcome.table[0])
        columns = [Column(Text(printable(name)), overflow="fold") for name in names]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in outcome.table:
            table.add_row(*(Text(printable(row.get(name, ""))) for name in names))
        console = Console()
        if not console.is_terminal:
            console.width = 10_000  # A file or a pipe gets one line for each row.
        with console.capture() as drawn:
            console.print(table)
        write(drawn.get(), sys.stdout)
    say("\n".join(outcome.lines))
