"""What a method found: the one result shape that every method shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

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
        sequences = None if self.sequences is None else self.sequences[kept]
        return Changes(self.rows[kept], self.corrected[kept], self.reasons[kept], sequences)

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
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        column_codes, distinct = pd.factorize(column, use_na_sentinel=False)
        codes, _ = pd.factorize(codes * len(distinct) + column_codes)
    example = np.empty(codes.max(initial=-1) + 1, np.int64)
    example[codes] = np.arange(len(codes))
    rows = zip(*(column[example].tolist() for column in columns), strict=True)
    fill = template.format if isinstance(template, str) else template
    texts = pd.Index([fill(*row) for row in rows], dtype=str)
    text_codes, sentences = pd.factorize(texts)
    return pd.Categorical.from_codes(text_codes[codes], sentences)
