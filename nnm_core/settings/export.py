"""Settings that say where else the cleaned table goes."""

from collections.abc import Sequence
from typing import Any, TypedDict

from pydantic import Field, field_validator

from nnm_core.settings.base import Settings


class ExportSettings(Settings):
    exports: list[str] = Field(default=[], repr=False)
    """Where else to deliver the cleaned table: table.parquet, table.csv, either under s3://,
    delta:PATH, delta:s3://bucket/path, or a database address."""
    export_table: str | None = Field(default=None, min_length=1)
    """The table to deliver to, where an export is a database."""

    @field_validator("exports", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        many = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return [str(address) for address in many]


class ExportKeywords(TypedDict, total=False):
    exports: Sequence[str]
    export_table: str | None
