"""The library's functions. They leave their input alone, and only `run` and `study` write."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import pandas as pd

from nnm_core import runtime, sources
from nnm_core.pipeline import order
from nnm_core.pipeline.run import Run
from nnm_core.pipeline.stages import resolve_defaults
from nnm_core.result import Result
from nnm_core.review import decisions
from nnm_core.settings.base import parse
from nnm_core.settings.commands import (
    CleanKeywords,
    CleanSettings,
    MachineSettings,
    RunKeywords,
    RunSettings,
)
from nnm_core.settings.evaluate import EvaluateKeywords, EvaluateSettings
from nnm_core.settings.source import SourceKeywords, SourceSettings
from nnm_core.sources import Source
from nnm_core.studies import evaluate as evaluation
from nnm_core.studies.output import Study
from nnm_core.studies.planning import Sources


def read(source: Source, **settings: Unpack[SourceKeywords]) -> pd.DataFrame:
    """The accepted rows of any source.

    Rows that had to be set aside are counted in a warning; `clean` lists them with their reasons.
    """
    with _machine(MachineSettings()):
        table = sources.load(source, parse(SourceSettings, settings))
        if rejected := len(table.rejected):
            first = table.rejected.slice(0, 1).to_pylist()[0]
            where = f"the first at line {first['line']}: {first['reason']}"
            warnings.warn(f"Rows set aside in {table.name}: {rejected:,}; {where}", stacklevel=2)
        return table.to_frame()


def clean(source: Source, **settings: Unpack[CleanKeywords]) -> Result:
    """Correct natural noise, and check whether that helped. The keywords are the flags' names."""
    parsed = parse(CleanSettings, settings)
    method = resolve_defaults(parsed)
    with _machine(parsed):
        answers = decisions.read(parsed.decisions)
        return Result.of(order.clean(sources.load(source, parsed), parsed, method, answers))


def run(source: Source, out: str | os.PathLike[str], **settings: Unpack[RunKeywords]) -> Run:
    """Clean, guard and publish into the folder `out`, as `nnm clean --no-history` does."""
    return order.run(source, out, parse(RunSettings, settings))


def evaluate(
    source: Sources, *, test: Sources | None = None, **settings: Unpack[EvaluateKeywords]
) -> pd.DataFrame:
    """Compare cleaning methods across models: one row for each method and model.

    `source` may be a list of sources, or a dict that names them. `test` is a split of your own.
    """
    parsed = parse(EvaluateSettings, settings)
    with _machine(parsed):
        return evaluation.compare(source, parsed, test)


def study(
    source: Sources,
    out: str | os.PathLike[str],
    *,
    test: Sources | None = None,
    **settings: Unpack[EvaluateKeywords],
) -> Study:
    """Evaluate, test the differences and write into `out`, as `nnm evaluate --no-history` does."""
    return evaluation.run(source, out, parse(EvaluateSettings, settings), test)


@contextmanager
def _machine(settings: MachineSettings) -> Iterator[None]:
    with (
        TemporaryDirectory(prefix="nnm-") as scratch,
        runtime.using(None, settings.threads, settings.memory_limit, Path(scratch)),
    ):
        yield
