"""A run's changes as data in its page, so that the reader can look up any user or item."""

import base64
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.explain.lookup import StoredRun
from nnm_core.report.rendering import short, visible
from nnm_core.spelling import as_text

#: At 27 bytes each, they keep the page small enough to open at once.
MOST_CHANGES = 250_000
# With more users or items than this, the page holds only those that have a change.
_MOST_IDS = 100_000
_LONGEST_ID, _LONGEST_REASON, _LONGEST_EXAMPLE = 200, 300, 30


@dataclass(frozen=True)
class Finder:
    template: ClassVar = "finder.html"
    #: In ems, as for a `TextTable`.
    width: ClassVar = 44

    #: As finder.js reads it.
    changes: dict[str, Any]
    example: dict[str, str]

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        found = run.read("changes", ["user", "item", "original", "corrected", "reason"])
        reasons = pc.dictionary_encode(found["reason"]).combine_chunks()
        columns = {name: found[name] for name in ("original", "corrected")}
        columns["reason"], ids, example = reasons.indices, {}, {}
        for role in ("user", "item"):
            profiles, changed = run.read(f"{role}s", [role, "ratings"]), as_text(found[role])
            spellings, ratings = as_text(profiles[role]), profiles["ratings"]
            if not (complete := len(profiles) <= _MOST_IDS):
                has_change = pc.is_in(spellings, changed)
                spellings, ratings = spellings.filter(has_change), ratings.filter(has_change)
            names = [visible(name)[:_LONGEST_ID] for name in spellings.to_pylist()]
            ids[role] = {"names": names, "ratings": ratings.to_pylist(), "complete": complete}
            columns[role] = pc.index_in(changed, spellings)
            example[role] = f"such as {short(changed[0].as_py(), _LONGEST_EXAMPLE)}"
        data = {
            "ids": ids,
            "packed": {name: _packed(column) for name, column in columns.items()},
            "reasons": [short(text, _LONGEST_REASON) for text in reasons.dictionary.to_pylist()],
            "longestId": _LONGEST_ID,
        }
        return cls(data, example)


def _packed(column: pa.Array | pa.ChunkedArray) -> str:
    """As 32-bit floats, which are far quicker to write than JSON's numbers. Null becomes NaN."""
    return base64.b64encode(np.asarray(column).astype("<f4").tobytes()).decode()
