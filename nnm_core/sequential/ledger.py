"""What the steps of a time-aware mode have done to each rating so far."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core.findings import Changes, Findings, Scores
from nnm_core.ratings import Codes, Floats, Ints
from nnm_core.runtime import in_threads

_NONE = -1
_AGAIN = " A later step examined the new value, and changed it again."


class Ledger:
    """A row gets a slot when a step first examines it. Most rows of a large table never do."""

    def __init__(self, source_values: Floats) -> None:
        self._source_values = source_values
        self._slot = np.zeros(len(source_values), np.int32)
        # Slot 0 stands for none. Slots that are never used take no real memory.
        self._used, size = 1, len(source_values) + 1
        self._value, self._expected, self._score = np.zeros((3, size))
        self._sequence, self._reason = np.zeros(size, np.int64), np.zeros(size, np.int32)
        self._sentences: dict[str, int] = {}

    def values(self, rows: Ints) -> Floats:
        """These ratings as they stand now: NaN for those that were removed."""
        slots = self._slot[rows]
        return np.where(slots, self._value[slots], self._source_values[rows])

    def examined(self) -> Ints:
        rows = np.flatnonzero(self._slot != 0)
        blank = np.isnan(self._expected[: self._used])
        return rows[~blank[self._slot[rows]]] if blank.any() else rows

    def record(self, window: Ints, findings: Findings, sequence: int) -> None:
        """Enter one step's findings, whose rows count within `window`."""
        scores, changes = findings.scores, findings.changes
        changed, examined = self._slots(window[changes.rows]), self._slots(window[scores.rows])
        # A later step's reason and score would describe the corrected value, not the user's rating.
        fresh = self._value[examined] == self._source_values[window[scores.rows]]
        again = self._value[changed] != self._source_values[window[changes.rows]]
        self._reason[changed[again]] = self._moved_again(self._reason[changed[again]])
        self._reason[changed[~again]] = self._numbered(changes.reasons)[~again]
        self._value[changed] = changes.corrected
        self._sequence[changed] = sequence
        self._expected[examined[fresh]] = scores.expected[fresh]
        self._score[examined[fresh]] = scores.score[fresh]

    def entries(self, rows: Ints) -> pa.Table:
        """A copy of these rows' entries, which `restore` takes."""
        slots = self._slots(rows)
        columns = dict(
            zip(self._columns(), _gathered(slots, *self._columns().values()), strict=True)
        )
        return pa.table({"row": rows, **columns, "reason": self._reasons(slots)})

    def restore(self, entries: pa.Table) -> None:
        slots = self._slots(entries["row"].to_numpy())
        for name, column in self._columns().items():
            column[slots] = entries[name].to_numpy()
        self._reason[slots] = self._numbered(pd.Categorical(entries["reason"].to_pandas()))

    def findings(self) -> Findings:
        rows = self.examined()
        slots = self._slot[rows]
        values, expected, score = _gathered(slots, self._value, self._expected, self._score)
        differs = values != self._source_values[rows]
        changed = slots[differs]
        return Findings(
            Scores(rows, expected, score),
            Changes(
                rows[differs], values[differs], self._reasons(changed), self._sequence[changed]
            ),
        )

    def _columns(self) -> dict[str, Floats | Ints]:
        numbers = {"value": self._value, "expected": self._expected, "score": self._score}
        return {**numbers, "sequence": self._sequence}

    def _slots(self, rows: Ints) -> Codes:
        new = rows[self._slot[rows] == 0]
        fresh = slice(self._used, self._used + len(new))
        self._slot[new], self._used = np.arange(fresh.start, fresh.stop), fresh.stop
        self._value[fresh], self._expected[fresh] = self._source_values[new], np.nan
        self._sequence[fresh] = self._reason[fresh] = _NONE
        return self._slot[rows]

    def _numbered(self, reasons: pd.Categorical) -> Codes:
        known = self._sentences
        numbers = [known.setdefault(text, len(known)) for text in reasons.categories.tolist()]
        codes: Codes = np.array([*numbers, _NONE], np.int32)[reasons.codes]
        return codes

    def _moved_again(self, reasons: Codes) -> Codes:
        distinct, places = np.unique(reasons, return_inverse=True)
        known, sentences = self._sentences, list(self._sentences)
        texts = (sentences[each].removesuffix(_AGAIN) + _AGAIN for each in distinct)
        return np.array([known.setdefault(text, len(known)) for text in texts], np.int32)[places]

    def _reasons(self, slots: Codes) -> pd.Categorical:
        sentences = pd.Index(list(self._sentences), dtype=str)
        return pd.Categorical.from_codes(self._reason[slots], sentences)


def _gathered(slots: Codes, *columns: NDArray[Any]) -> list[NDArray[Any]]:
    return list(in_threads(lambda column: column[slots], columns))
