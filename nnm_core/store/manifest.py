"""manifest.json: what a run was, and the version of the stored format."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from nnm_core.errors import StoreError
from nnm_core.sequential.replay import Position
from nnm_core.summary import Summary

FORMAT_VERSION = 1
NAME = "manifest.json"


class Manifest(Summary):
    format_version: int
    nnm_version: str
    run: str
    created: datetime
    #: The run that `latest` pointed at when this one started.
    previous: str | None
    fingerprint: str
    settings: dict[str, Any]
    #: The method's own settings, options after its colon included.
    rules: dict[str, Any]
    #: Where a time-aware mode stands. None for a batch run.
    position: Position | None
    timings: dict[str, float]
    #: All that the run wrote. Pruning removes nothing else.
    files: list[str]

    @classmethod
    def read(cls, run: Path) -> Self:
        path = run / NAME
        try:
            fields = json.loads(path.read_bytes())
            version = fields["format_version"]
            if version <= FORMAT_VERSION:
                return cls.model_validate(fields)
        except (OSError, ValueError, KeyError, TypeError):
            raise StoreError(f"{path} is missing or damaged, and was left as it is.") from None
        raise StoreError(
            f"{path} has format version {version}, and this nnm reads up to {FORMAT_VERSION}. "
            "It was left as it is. Upgrade nnm."
        )

    def write(self, run: Path) -> None:
        (run / NAME).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
