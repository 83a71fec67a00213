"""Settings that say how to read a source."""

from typing import Literal, Self, TypedDict

from pydantic import Field, model_validator

from nnm_core.settings.base import Settings, Share


class SourceSettings(Settings):
    scale: tuple[float, float] | None = None
    """The lowest and the highest rating. Inferred by default."""
    step: float | None = Field(default=None, ge=0)
    """The distance between neighbouring ratings, or 0 for a continuous scale."""
    missing: float | None = None
    """A value that means "not rated"."""
    user_column: str | int | None = None
    """The user column: a name, or a position from 1. Inferred by default."""
    item_column: str | int | None = None
    """The item column."""
    rating_column: str | int | None = None
    """The rating column."""
    time_column: str | int | None = None
    """The time column, or `none` to use no times."""
    day_first: bool | None = None
    """Whether 01/02/2024 is 1 February. Decided from the whole column by default."""
    header: bool | None = None
    """Whether a text file or a sheet has a row of column names. Inferred by default."""
    delimiter: str | None = Field(default=None, pattern=r'^[^\r\n"]+$')
    """What separates the fields of a text file, such as ; or tab. Inferred by default."""
    quotes: bool | None = None
    """Whether double quotes enclose a field. They do by default, unless one is left open."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of ratings written as text. Either is accepted by default."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1251. Unicode and Windows-1252 need no telling."""
    sheet: str | None = None
    """The sheet to read, where a workbook has several with ratings."""
    table: str | None = None
    """The table to read, where the source is a database."""
    query: str | None = None
    """The query to read, where the source is a database."""
    wide: bool | None = None
    """Whether the source is a user × item matrix. Inferred by default, where it has a header."""
    repeats: Literal["latest"] | None = None
    """`latest` goes on although over 20% of the rows repeat a pair with another rating."""
    machine_role: bool = False
    """Let S3 use this machine's own cloud role when there are no other credentials."""
    protect: str | None = Field(default=None, pattern=r"\S")
    """A SQL condition on the source's columns. No method changes or removes those rows."""
    max_unreadable: Share = 0.01
    """Stop when more than this share of the rows is unreadable."""

    @model_validator(mode="after")
    def _source_settings_agree(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("--scale takes the lowest rating and then the highest: --scale 1 5.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"Unknown --encoding {self.encoding!r}. Try cp1252.") from None
        if self.table and self.query:
            raise ValueError("Give --table or --query, not both.")
        return self


class SourceKeywords(TypedDict, total=False):
    scale: tuple[float, float] | None
    step: float | None
    missing: float | None
    user_column: str | int | None
    item_column: str | int | None
    rating_column: str | int | None
    time_column: str | int | None
    day_first: bool | None
    header: bool | None
    delimiter: str | None
    quotes: bool | None
    decimal: Literal[".", ","] | None
    encoding: str | None
    sheet: str | None
    table: str | None
    query: str | None
    wide: bool | None
    repeats: Literal["latest"] | None
    machine_role: bool
    protect: str | None
    max_unreadable: float
