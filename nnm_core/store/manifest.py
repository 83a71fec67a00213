"""manifest.json: what a run was, and the version of the stored format."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from nnm_core.errors import StoreError
from nnm_core.findings import Position
from nnm_core.summary import Summary

FORMAT_VERSION = 2
NAME = "manifest.json"


class Manifest(Summary):
    format_version: int
    nnm_version: str
    run: str
    created: datetime
    #: The run that `latest` pointed at when this one started.
    previous: str | None
    fingerprint: str
    #: The settings in force.
    settings: dict[str, Any]
    #: The options that decide what the method does, those after its colon included.
    rules: dict[str, Any]
    #: Where a time-aware mode stands. None for a batch run.
    position: Position | None
    #: The refusals that --force overrode.
    forced: list[str] = Field(default_factory=list)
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
                return cls.model_validate(_from_format_1(fields) if version == 1 else fields)
        except (OSError, ValueError, KeyError, TypeError):
            raise StoreError(f"{path} is missing or damaged, and was left as it is.") from None
        raise StoreError(
            f"{path} has format version {version}, and this nnm reads up to {FORMAT_VERSION}. "
            "It was left as it is. Upgrade nnm."
        )

    def write(self, run: Path) -> None:
        (run / NAME).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Its `rules` lacked the options of bayes, and it stored the default strength as 0.5."""
    settings = fields["settings"]
    strength = None if settings["strength"] == 0.5 else settings["strength"]
    of_bayes = {"budget": settings["budget"], "models": settings["models"], "strength": strength}
    return fields | {"rules": of_bayes | fields["rules"]}
