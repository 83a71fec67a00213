"""The library's functions. They leave their input alone and write nothing that lasts."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from nnm_core import runtime, sources
from nnm_core.evaluation import grid
from nnm_core.pipeline import steps
from nnm_core.result import Result
from nnm_core.settings.base import parse
from nnm_core.settings.commands import CleanSettings, EvaluateSettings, MachineSettings
from nnm_core.settings.source import SourceSettings

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read(source: Source, **settings: Any) -> pd.DataFrame:
    """The accepted rows of any source. The keywords are the fields of `SourceSettings`.

    Rows that had to be set aside are counted in a warning; `clean` lists them with their reasons.
    """
    with _machine(MachineSettings()):
        table = sources.load(source, parse(SourceSettings, settings))
        if rejected := len(table.rejected):
            first = table.rejected.slice(0, 1).to_pylist()[0]
            where = f"the first at line {first['line']}: {first['reason']}"
            warnings.warn(f"Rows set aside in {table.name}: {rejected:,}; {where}", stacklevel=2)
        return table.to_frame()


def clean(source: Source, **settings: Any) -> Result:
    """Correct natural noise, and check whether that helped.

    The keywords are the fields of `CleanSettings`, which are also the flags of `nnm clean`:
    `method`, `predictor`, `models`, `budget`, `check`, `seed` and so on.
    """
    parsed = parse(CleanSettings, settings)
    method = steps.settle(parsed)
    with _machine(parsed):
        return Result.of(steps.clean(sources.load(source, parsed), parsed, method, steps.Steps()))


def evaluate(source: Source, **settings: Any) -> pd.DataFrame:
    """Compare cleaning methods across models: one row for each method and model.

    The keywords are the fields of `EvaluateSettings`, which are also the flags of `nnm evaluate`:
    `methods`, `models`, `protocol`, `plant`, `min_ratings` and so on.
    """
    parsed = parse(EvaluateSettings, settings)
    grid.require_valid(parsed)
    if parsed.protocol == "paper":
        warnings.warn(grid.OVERSTATED, stacklevel=2)
    with _machine(parsed):
        return grid.overall(grid.evaluate(sources.load(source, parsed).arrays(), parsed))


@contextmanager
def _machine(settings: MachineSettings) -> Iterator[None]:
    with (
        TemporaryDirectory(prefix="nnm-") as scratch,
        runtime.using(None, settings.threads, settings.memory_limit, Path(scratch)),
    ):
        yield
