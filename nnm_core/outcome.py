"""What a command has to say when it is done."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Outcome:
    #: The summary, as plain text.
    lines: list[str]
    table: list[dict[str, str]] = field(default_factory=list)
    #: Draws an SVG image (image/svg+xml).
    chart: Callable[[], bytes] | None = None

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"summary": self.lines}
