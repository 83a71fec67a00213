"""The options of the time-aware modes."""

import re
from datetime import UTC, datetime
from typing import Literal, TypedDict

from pydantic import Field, field_validator

from nnm_core.errors import InputError
from nnm_core.settings.base import Settings

Mode = Literal["batch", "seq", "seq-p"]
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class TimingOptions(Settings):
    mode: Mode = "batch"
    """Clean once, or sequence by sequence: all ratings so far (seq) or the last few (seq-p)."""
    period: str = "7d"
    """The length of a sequence, such as 12h, 7d or 2w."""
    last: int = Field(default=7, ge=1)
    """How many sequences a seq-p step covers."""
    warmup: int = Field(default=0, ge=0)
    """The number of the first sequence that gets a step."""
    as_of: datetime | None = None
    """A sequence is closed once it ends at or before this time (UTC). Now by default."""

    @field_validator("period")
    @classmethod
    def _is_a_length_of_time(cls, period: str) -> str:
        if not re.fullmatch(r"[1-9]\d{0,8}[smhdw]", period):
            raise InputError(f"The period {period!r} is not a length such as 12h, 7d or 2w.")
        return period

    @field_validator("as_of")
    @classmethod
    def _in_utc(cls, time: datetime | None) -> datetime | None:
        return time.replace(tzinfo=UTC) if time and not time.tzinfo else time

    @property
    def period_seconds(self) -> int:
        return int(self.period[:-1]) * _SECONDS[self.period[-1]]

    def last_closed(self, origin: int) -> int:
        """The number of the newest closed sequence, where sequence 0 starts at `origin`."""
        as_of = self.as_of or datetime.now(UTC)
        return int((as_of.timestamp() - origin) // self.period_seconds) - 1

    def idle_timing_options(self) -> set[str]:
        """Those that mean nothing in this mode."""
        idle = {"batch": {"period", "last", "warmup", "as_of"}, "seq": {"last"}}
        return idle.get(self.mode, set())


class TimingKeywords(TypedDict, total=False):
    mode: Mode
    period: str
    last: int
    warmup: int
    as_of: datetime | str | float | None
