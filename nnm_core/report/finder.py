"""A run's changes as data in its page, so that the reader can look up any user or item."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow.compute as pc

from nnm_core.explain.lookup import StoredRun
from nnm_core.report.rendering import short, visible
from nnm_core.spelling import as_text

#: At about 20 bytes each, they keep the page small enough to open at once.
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
        found = run.table("report_changes")
        reasons = found["reason"].combine_chunks().dictionary_encode(null_encoding="encode")
        columns = {name: found[name].to_pylist() for name in ("original", "corrected")}
        columns["reason"] = reasons.indices.to_pylist()
        ids, example = {}, {}
        for role in ("user", "item"):
            profiles, rows = run.read(f"{role}s", [role, "ratings"]), found[role].to_numpy()
            if not (complete := len(profiles) <= _MOST_IDS):
                changed, rows = np.unique(rows, return_inverse=True)
                profiles = profiles.take(changed)
            spellings = pc.utf8_slice_codeunits(as_text(profiles[role]), 0, _LONGEST_ID)
            names = [visible(name)[:_LONGEST_ID] for name in spellings.to_pylist()]
            ratings = profiles["ratings"].to_pylist()
            ids[role] = {"names": names, "ratings": ratings, "complete": complete}
            columns[role] = rows.tolist()
            example[role] = f"such as {short(names[rows[0]], _LONGEST_EXAMPLE)}"
        sentences = [short(text or "", _LONGEST_REASON) for text in reasons.dictionary.to_pylist()]
        data = {"ids": ids, "changes": columns, "reasons": sentences, "longestId": _LONGEST_ID}
        return cls(data, example)
