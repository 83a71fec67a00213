"""A reviewer's decisions: reading them, and laying them over a method's changes."""

import hashlib
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from nnm_core.errors import InputError
from nnm_core.findings import Changes, Findings, phrase
from nnm_core.previous import Previous
from nnm_core.ratings import Floats, Ints, Mask, Ratings
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.formats.files import read_file
from nnm_core.spelling import Hashes, as_text
from nnm_core.store.keys import locate, row_keys

#: The state table that holds the key of each decision that was applied.
STATE = "decisions"
_NEEDED = ("key", "published", "decision")


def spelled(key: int) -> str:
    """With a letter in front, so that no spreadsheet takes it for a number."""
    return f"r{key:016x}"


@dataclass(frozen=True, eq=False)
class Decisions:
    #: Each stands for a user, an item and the rating that was reviewed.
    keys: Hashes
    #: The value to publish, or NaN to remove the rating, unless the decision is `keep`.
    values: Floats
    keeps: Mask
    #: Whether the reviewer typed the value, and where.
    is_typed: Mask
    places: list[str]

    @property
    def fingerprint(self) -> str:
        parts = self.keys, self.values, self.keeps
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


def read(name: str | None) -> Decisions | None:
    """Those in a file, or in a folder's files in name order. The last on a rating counts."""
    if name is None:
        return None
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if not path.exists():
        raise InputError(f"There is no file or folder {name} for --decisions.")
    files = [path]
    if path.is_dir():
        sheets = (file for file in path.iterdir() if file.suffix.lower() in (".csv", ".xlsx"))
        files = sorted(file for file in sheets if not file.name.startswith((".", "~$")))
    rows = [row for file in files for row in _read_file(file)]
    frame = pd.DataFrame(rows, columns=["key", "value", "word", "place"], dtype=object)
    frame = frame.drop_duplicates("key", keep="last").sort_values("key")
    return Decisions(
        keys=frame["key"].to_numpy(np.uint64),
        values=frame["value"].to_numpy(np.float64),
        keeps=(frame["word"] == "keep").to_numpy(),
        is_typed=~frame["word"].isin(["keep", "accept"]).to_numpy(),
        places=frame["place"].tolist(),
    )


def _read_file(path: Path) -> Iterator[tuple[int, float, str, str]]:
    raw = read_file(path, str(path), SourceSettings(header=True))
    names = [str(label).strip().lower() for label in raw.labels]
    if missing := [name for name in _NEEDED if name not in names]:
        raise InputError(
            f"{path} has no column {missing[0]!r}. --decisions takes a file from `nnm review`, "
            f"with its columns {', '.join(_NEEDED)}."
        )
    if len(raw.broken):
        broken = raw.broken.slice(0, 1).to_pylist()[0]
        raise InputError(f"{path}, line {broken['line']} cannot be read: {broken['reason']}.")
    columns = (as_text(raw.rows[names.index(name)]).fill_null("").to_pylist() for name in _NEEDED)
    lines = raw.locate(np.arange(len(raw.rows)))[1]
    for line, key, published, decision in zip(lines, *columns, strict=True):
        place, word = f"{path}, {raw.parts[0].unit} {line}", decision.strip().lower()
        if not word:
            continue
        if not (digits := re.fullmatch(r"\s*r([0-9a-f]{16})\s*", key)):
            raise InputError(f"{place}: the key {key!r} is not as `nnm review` wrote it.")
        number = int(digits[1], 16)
        if word == "keep" or (word == "accept" and not published.strip()):
            yield number, math.nan, word, place
        elif word == "accept":
            yield number, _number(published, f"{place}: `published` must be a number"), word, place
        else:
            yield (
                number,
                _number(word, f"{place}: a decision is keep, accept or a rating"),
                word,
                place,
            )


def _number(text: str, rule: str) -> float:
    number = float(pd.to_numeric(text.strip().replace(",", "."), errors="coerce"))
    if not math.isfinite(number):
        raise InputError(f"{rule}, not {text!r}.")
    return number


def apply(decisions: Decisions, ratings: Ratings, findings: Findings) -> Findings:
    """A decision holds for as long as the source has the rating that was reviewed."""
    places = _rows_of(decisions.keys, ratings)
    holding = np.flatnonzero(places >= 0)
    rows, scale = places[holding], ratings.scale
    values = np.where(decisions.keeps[holding], ratings.values[rows], decisions.values[holding])
    is_typed = decisions.is_typed[holding]
    allowed = np.where(is_typed, scale.snap(values), scale.clip(values))
    if len(faults := np.flatnonzero(~np.isclose(allowed, values, equal_nan=True))):
        fault = faults[0]
        raise InputError(
            f"{decisions.places[holding[fault]]}: {values[fault]:g} is not on the scale ({scale})."
        )
    reasons = phrase(lambda typed: f"{'Set' if typed else 'Accepted'} by a reviewer.", is_typed)
    decided = Changes(rows, allowed, reasons).take(allowed != ratings.values[rows])
    note = f"Decisions applied: {len(rows):,}."
    if lapsed := len(places) - len(rows):
        note += f" Lapsed, because the source's rating has changed or gone: {lapsed:,}."
    return replace(
        findings,
        changes=_merged(findings.changes.without(rows), decided),
        decided=rows,
        notes=[*findings.notes, note],
        state=findings.state | {STATE: pa.table({"key": decisions.keys[holding]})},
    )


def undone(previous: Previous, ratings: Ratings) -> Previous:
    """The previous run without its decided changes, which a method must not take for its own."""
    if STATE not in previous.state:
        return previous
    rows = _rows_of(previous.state[STATE]["key"].to_numpy(), ratings)
    return replace(previous, changes=previous.changes.without(rows))


def _rows_of(keys: Hashes, ratings: Ratings) -> Ints:
    return locate(keys, row_keys(replace(ratings, times=None))).astype(np.int64)


def _merged(changes: Changes, decided: Changes) -> Changes:
    sequences = changes.sequences
    if sequences is not None:
        sequences = np.append(sequences, np.full(len(decided), -1))
    rows = np.append(changes.rows, decided.rows)
    reasons = union_categoricals([changes.reasons, decided.reasons])
    merged = Changes(rows, np.append(changes.corrected, decided.corrected), reasons, sequences)
    return merged.take(np.argsort(rows))
