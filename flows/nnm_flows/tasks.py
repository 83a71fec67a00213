"""Runs the pipeline's stages as Prefect tasks."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.states import Failed

from nnm_core.errors import NnmError, UnreachableError
from nnm_core.runtime import in_threads
from nnm_core.workers import Workers
from nnm_flows.passwords import scrub
from nnm_flows.prefect_internals import deployment_name
from nnm_flows.text import printable, warn

P = ParamSpec("P")
T = TypeVar("T")

# Someone is waiting for a local run. A scheduled one can sit out a longer outage.
_LOCAL_PAUSES, _SCHEDULED_PAUSES = [2.0], [2.0, 15.0, 120.0]
_ROUTINE_LINES = ("Finished in state Completed", "Task run failed with state")
#: The names of the tasks that this flow run has started.
started: ContextVar[list[str]] = ContextVar("nnm_started_tasks")


def _is_worth_a_line(record: logging.LogRecord) -> bool:
    """The UI opens on the log, where a line for each task would push the summary out of sight."""
    is_ours = started.get(None) is not None
    return not (is_ours and record.getMessage().startswith(_ROUTINE_LINES))


logging.getLogger("prefect.task_runs").addFilter(_is_worth_a_line)


def task(stage: Callable[P, T], name: str = "", retry: bool = False) -> Callable[P, T]:
    """`stage` as a task. Prefect sees the values that pass, and never hashes or stores them.

    With `retry`, it is tried again when a database does not answer.
    """
    label = printable(name or stage.__name__.replace("_", " "))
    pauses = (_SCHEDULED_PAUSES if deployment_name() else _LOCAL_PAUSES) if retry else []
    errors: list[Exception] = []

    def attempt(*inputs: Any, **options: Any) -> T | State[Any]:
        try:
            return stage(*inputs, **options)
        except Exception as error:
            errors.append(error)
            return Failed(message=describe(error))

    def may_pass(*task_and_state: Any) -> bool:
        if is_outage := isinstance(errors[-1], UnreachableError):
            warn(f"{scrub(str(errors[-1]))}\nTrying again in {pauses[len(errors) - 1]:g} s.")
        return is_outage

    def run(*inputs: P.args, **options: P.kwargs) -> T:
        started.get([]).append(label)
        as_task: Any = Task(
            attempt,
            name=label,
            task_run_name=lambda: label,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(pauses),
            retry_delay_seconds=pauses or None,
            retry_condition_fn=may_pass if retry else None,
        )
        state = as_task(*inputs, **options, return_state=True)
        if state.is_failed() and errors:
            raise errors[-1]
        return cast(T, state.result())

    return run


def describe(error: Exception) -> str:
    """`error` without secrets. Prefect would log a raised one with its causes."""
    return printable(scrub(str(error) if isinstance(error, NnmError | OSError) else repr(error)))


class TaskWorkers(Workers):
    """Runs each job as a task of the current flow run."""

    def run(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[T]:
        return in_threads(lambda name: task(jobs[name], name)(), jobs)
