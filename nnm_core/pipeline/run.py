"""What `nnm.run` and the `clean` flow return."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from nnm_core.database import read_table
from nnm_core.evaluation.table import readable
from nnm_core.evaluation.verdicts import Verdict
from nnm_core.health import Health
from nnm_core.outcome import Outcome
from nnm_core.report.picture import gains_svg
from nnm_core.store.folder import Folder
from nnm_core.store.manifest import Manifest
from nnm_core.summary import Counts


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run(Outcome):
    #: False where there was nothing to do. The rest then describes the run that stands.
    published: bool
    #: The run's own folder, which holds `ratings.parquet`.
    path: Path
    manifest: Manifest
    #: The check.
    metrics: pd.DataFrame

    @classmethod
    def stored(cls, folder: Folder, manifest: Manifest, published: bool) -> Self:
        path = folder.run(manifest.run).absolute()
        metrics = read_table(path / "metrics.parquet").to_pandas()
        lines = [
            *manifest.lines(metrics),
            *(f"Forced past a guard: {refusal}" for refusal in manifest.forced),
            f"Published run {manifest.run} in {folder.latest}",
        ]
        if not published:
            closed = ", and no new sequence has closed" if manifest.position else ""
            unchanged = "The source and the settings are unchanged"
            lines = [f"Nothing to do. {unchanged}{closed}. {folder.latest} stands."]
        table = readable(metrics) if published else []
        chart = partial(gains_svg, metrics) if table else None
        return cls(
            lines, table, chart, published=published, path=path, manifest=manifest, metrics=metrics
        )

    @property
    def verdict(self) -> Verdict | None:
        return self.manifest.verdict

    @property
    def counts(self) -> Counts:
        return self.manifest.counts

    @property
    def health(self) -> Health | None:
        """None only where a run of format 1 stands."""
        return self.manifest.health

    def to_json(self) -> dict[str, Any]:
        return {
            "published": self.published,
            "path": str(self.path),
            **self.manifest.model_dump(mode="json"),
            "metrics": json.loads(self.metrics.to_json(orient="records")),
            **super().to_json(),
        }

    def __repr__(self) -> str:
        return "\n".join(self.lines)
