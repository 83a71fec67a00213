"""The jobs file of `nnm serve`."""

import os
import re
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Annotated, Any, Self

from prefect.schedules import Schedule
from pydantic import AfterValidator, Field, model_validator

from nnm_core import notices
from nnm_core.errors import InputError
from nnm_core.pipeline.stages import resolve_defaults
from nnm_core.secrets import is_address
from nnm_core.settings.base import parse
from nnm_core.settings.commands import JobSettings, with_shared
from nnm_core.settings.method import MethodOptions
from nnm_core.sources import DATASETS
from nnm_core.store.workspace import output_folder
from nnm_flows.server import schedules


class Job(JobSettings):
    """One [jobs.NAME] table."""

    source: str = Field(min_length=1)
    out: Annotated[
        str, Field(min_length=1), AfterValidator(lambda out: str(output_folder(out).absolute()))
    ]
    cron: str | None = None
    interval: str | int | None = None
    """A length such as 30m or 1d, or a number of seconds."""
    timezone: Annotated[str, AfterValidator(schedules.check_timezone)] = "UTC"

    @model_validator(mode="after")
    def _can_be_scheduled(self) -> Self:
        if not self.history:
            raise InputError("A scheduled job always has a history. Remove `history`.")
        if (self.cron is None) == (self.interval is None):
            raise InputError('Give one schedule: cron = "0 3 * * *" or interval = "6h".')
        self.schedule()
        return self

    def schedule(self) -> Schedule:
        if self.cron is not None:
            return schedules.from_cron(self.cron, self.timezone)
        length = f"{self.interval}s" if isinstance(self.interval, int) else self.interval
        try:
            seconds = parse(MethodOptions, {"period": length}).period_seconds
        except InputError:
            raise InputError(f"The interval {length!r} is not a length such as 6h or 1d.") from None
        return schedules.from_interval(seconds, self.timezone)


def read(file: Path) -> dict[str, Job]:
    """The file's jobs by name. Every mistake in it is reported at once."""
    try:
        shared = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    tables = shared.pop("jobs", None)
    if not isinstance(tables, dict) or {type(table) for table in tables.values()} != {dict}:
        raise InputError(f"{file} has no jobs. Give each one a table such as [jobs.nightly].")
    jobs, faults, writers = {}, [], dict[Path, str]()
    for name, table in tables.items():
        try:
            with chdir(file.parent):
                jobs[name] = job = _job(name, with_shared(table, shared))
            if (other := writers.setdefault(Path(job.out).resolve(), name)) != name:
                raise InputError(f"Job {other!r} writes to {job.out} too. Give each its own `out`.")
        except InputError as error:
            faults.append(f"{file}, job {name!r}: {error}")
    if faults:
        raise InputError("\n".join(faults))
    return jobs


def _job(name: str, values: dict[str, Any]) -> Job:
    if not re.fullmatch(r"\w[\w -]*", name):
        raise InputError("A job's name may hold letters, digits, spaces, - and _.")
    # Checked here, because pydantic's own message would repeat the table, password and all.
    if missing := [key for key in ("source", "out") if key not in values]:
        raise InputError(f"It needs `{'` and `'.join(missing)}`.")
    job = parse(Job, values)
    resolve_defaults(job)
    notices.check(job.notify, blocks=True)
    path = os.path.expanduser(job.source)  # noqa: PTH111
    is_named = is_address(job.source) or job.source in ("demo", *DATASETS)
    # A pattern may match nothing until the first export arrives.
    if not (is_named or re.search(r"[*?[]", path) or Path(path).exists()):
        raise InputError(f"There is no file or folder {Path(path).absolute()}.")
    return job
