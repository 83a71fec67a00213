"""A study's result, and its files in the output folder."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from nnm_core import runtime
from nnm_core.evaluation.table import over_all_folds
from nnm_core.outcome import Outcome
from nnm_core.settings.commands import MachineSettings
from nnm_core.sources import Table
from nnm_core.store.workspace import output_folder, sync, workspace
from nnm_core.studies import ownership


@dataclass(frozen=True, kw_only=True)
class Study(Outcome):
    """What `nnm evaluate` or `nnm reproduce` found."""

    #: The output folder.
    path: Path
    #: As in metrics.parquet: the rows over all folds, and then those of each fold.
    metrics: pd.DataFrame = field(repr=False)
    #: The gain of each method against each other.
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    #: Friedman's and Wilcoxon's tests.
    tests: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    #: For each source its name, its rows, and those set aside for each reason.
    sources: list[dict[str, Any]] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        tables = {"metrics": over_all_folds(self.metrics), "pairs": self.pairs, "tests": self.tests}
        return {"path": str(self.path.absolute()), "sources": self.sources} | {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in tables.items()
        }


def source_facts(table: Table) -> dict[str, Any]:
    return {"name": table.name, "rows": table.source_rows, "set_aside": table.set_aside_counts()}


def about(table: Table) -> list[str]:
    rejected = table.source_rows - len(table)
    first = f"Read {table.source_rows:,} rows from {table.name}, and set aside {rejected:,}."
    return [first, *table.notes]


@dataclass(frozen=True)
class StudyFolder:
    out: Path
    #: Files wait here until all are whole.
    staged: Path
    #: Finished cells wait here for a later attempt.
    cells: Path


@contextmanager
def opened(
    out: str | os.PathLike[str], settings: MachineSettings, names: tuple[str, ...]
) -> Iterator[StudyFolder]:
    """Refuses at once, and not after hours, if one of `names` is taken by a user's file."""
    folder = output_folder(out)
    with (
        workspace(folder) as scratch,
        runtime.using(None, settings.threads, settings.memory_limit, scratch),
    ):
        ownership.require_replaceable(folder, names)
        (scratch / "staged").mkdir()
        yield StudyFolder(folder, scratch / "staged", folder.absolute() / ".nnm-cells")


@runtime.stage
def publish(study: Study, folder: StudyFolder) -> Study:
    """Put the staged files and the metrics in place of those of any earlier study."""
    study.metrics.to_parquet(folder.staged / "metrics.parquet", index=False)
    written, earlier = sorted(folder.staged.iterdir()), ownership.recorded(folder.out)
    names = [path.name for path in written]
    ownership.require_replaceable(folder.out, names)
    # The record goes first and lists both, so that every file is still known after a crash.
    record = folder.staged / ownership.RECORD
    record.write_text("\n".join(map(ownership.entry, [*written, *earlier])) + "\n", "utf-8")
    sync(record, *written)
    for path in (record, *written):
        path.replace(folder.out / path.name)
    for path in earlier:
        if path.name not in names:
            path.unlink()
    shutil.rmtree(folder.cells, ignore_errors=True)
    return study
