"""The run that a new one follows, as the methods and the guards see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa

from nnm_core.findings import Changes, Position
from nnm_core.ratings import Mask
from nnm_core.scale import Scale
from nnm_core.sources import Columns


@dataclass(frozen=True, eq=False)
class Previous:
    #: Today's rows that it had too, with the same value. The others have arrived or changed since.
    known: Mask
    #: Its corrections of the known rows.
    changes: Changes
    #: Its `Findings.state`.
    state: Mapping[str, pa.Table]
    position: Position | None
    #: Whether the method goes on from it. After --rebuild or with other options, it starts afresh.
    is_continued: bool
    #: Its check, and what that was measured on.
    metrics: pd.DataFrame
    check: str
    path: Path
    created: datetime
    columns: Columns
    scale: Scale
    #: How many ratings it accepted.
    accepted: int

    @property
    def turnover(self) -> int:
        """How many ratings have arrived, changed or gone since."""
        return max(len(self.known), self.accepted) - int(self.known.sum())
