"""What a method found: the one result shape that every method shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core import arrays
from nnm_core.ratings import Floats, Ints, Mask, Ratings


@dataclass(frozen=True, eq=False)
class Scores:
    """The ratings that a method examined, by ascending row. All others score 0."""

    #: `slice(None)` where it examined them all.
    rows: Ints | slice
    expected: NDArray[np.floating[Any]]
    score: NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Changes:
    """The ratings that differ from the source, by ascending row. NaN removes a rating."""

    rows: Ints
    corrected: Floats
    reasons: pd.Categorical
    #: The time-aware step that last changed each, or -1.
    sequences: Ints | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0), pd.Categorical([], pd.Index([], dtype=str)))

    def take(self, kept: Mask | Ints) -> "Changes":
        if kept.dtype == np.bool_ and kept.all():
            return self
        rows, corrected = arrays.take(self.rows, kept), arrays.take(self.corrected, kept)
        sequences = None if self.sequences is None else arrays.take(self.sequences, kept)
        return Changes(rows, corrected, self.reasons[kept], sequences)

    def without(self, rows: Ints) -> "Changes":
        return self.take(~np.isin(self.rows, rows)) if len(rows) else self

    def values(self, ratings: Ratings) -> Floats:
        """A value for each of `ratings`, corrected."""
        values = ratings.values.copy()
        values[self.rows] = self.corrected
        return values

    def applied_to(self, ratings: Ratings) -> Ratings:
        return ratings.with_values(self.values(ratings)) if len(self) else ratings


@dataclass(frozen=True)
class Position:
    """How far a time-aware mode has come. Times are in seconds since 1970."""

    origin: int
    newest_rating: int
    last_step: int | None
    #: The first sequence that has ratings but was still open.
    next_step: int | None


@dataclass(frozen=True, eq=False)
class Findings:
    scores: Scores
    changes: Changes
    #: Sentences for the summary.
    notes: list[str] = field(default_factory=list)
    #: Tables that the next run gets back, as `Previous.state`. A column `row` follows its rows.
    state: dict[str, pa.Table] = field(default_factory=dict)
    position: Position | None = None
    #: The rows that a reviewer decided on, in the method's place.
    decided: Ints = field(default_factory=lambda: np.empty(0, np.int64))


def phrase(template: str | Callable[..., str], *columns: NDArray[Any]) -> pd.Categorical:
    """Fill `template` from each row of `columns`, formatting each distinct row only once.

    Round floats first: millions of changes should share a few thousand sentences.
    """
    fill = cache(template.format if isinstance(template, str) else template)
    numbers: dict[str, int] = {}

    def number(block: slice) -> Ints:
        parts = [column[block] for column in columns]
        codes = np.zeros(len(parts[0]), np.int64)
        for part in parts:
            part_codes, distinct = pd.factorize(part, use_na_sentinel=False)
            codes, distinct = pd.factorize(codes * len(distinct) + part_codes)
        example = np.empty(len(distinct), np.int64)
        example[codes] = np.arange(len(codes))
        rows = zip(*(part[example].tolist() for part in parts), strict=True)
        return np.take([numbers.setdefault(fill(*row), len(numbers)) for row in rows], codes)

    size = len(columns[0])
    codes = arrays.joined(map(number, arrays.blocks(size)), np.int32, size)
    sentences = pd.CategoricalDtype(pd.Index(list(numbers), dtype=str))
    return pd.Categorical.from_codes(codes, dtype=sentences, validate=False)
