"""A study's result, and its files in the output folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.outcome import Outcome
from nnm_core.settings.commands import MachineSettings
from nnm_core.store.workspace import sync, workspace


@dataclass(frozen=True, kw_only=True)
class Study(Outcome):
    #: The output folder.
    path: Path
    #: As in metrics.parquet.
    metrics: pd.DataFrame


@dataclass(frozen=True)
class StudyFolder:
    out: Path
    #: Files wait here until all are whole.
    staged: Path
    #: Finished cells wait here for a later attempt.
    cells: Path


@contextmanager
def opened(out: Path, settings: MachineSettings) -> Iterator[StudyFolder]:
    with (
        workspace(out) as scratch,
        runtime.using(
            threads=settings.threads, memory_limit=settings.memory_limit, scratch=scratch
        ),
    ):
        (scratch / "staged").mkdir()
        yield StudyFolder(out, scratch / "staged", out.absolute() / ".nnm-cells")


def publish(study: Study, folder: StudyFolder, source: str) -> Study:
    study.metrics.to_parquet(folder.staged / "metrics.parquet", index=False)
    written = list(folder.staged.iterdir())
    if Path(source).resolve() in [(folder.out / path.name).resolve() for path in written]:
        raise InputError(f"The results would overwrite {source}. Choose another --out.")
    sync(*written)
    for path in written:
        path.replace(folder.out / path.name)
    shutil.rmtree(folder.cells, ignore_errors=True)
    return study
