"""What is kept of a chain: enough to predict from, and for a later run to go on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Ints
from nnm_core.spelling import Hashes

Halves = NDArray[np.float16]


@dataclass(frozen=True, eq=False)
class Estimates:
    """For all users or all items, in the order of their `hashes`, on standardised ratings."""

    hashes: Hashes
    counts: Ints
    #: The mean vector in each stretch of the chain, oldest first. One mean would not do, because
    #: the tastes slowly rotate.
    stretches: Halves
    #: Earlier stretches than this were drawn before many of the owner's ratings came.
    first_stretch: NDArray[np.uint8]
    #: The mean variance of each coordinate given the others, and the mean precision of the noise.
    variances: Singles
    weights: Singles
    #: The last draw.
    traces: Halves

    def find(self, hashes: Hashes) -> tuple[Ints, Ints]:
        """The places, in `hashes` and here, of the owners that are in both."""
        there = np.searchsorted(self.hashes[:-1], hashes)
        found = np.flatnonzero(self.hashes[there] == hashes)
        return found, there[found]

    def to_table(self) -> pa.Table:
        return pa.table({field.name: _column(getattr(self, field.name)) for field in fields(self)})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        size, width = len(table), table["traces"].type.byte_width // np.float16().itemsize
        return cls(
            hashes=table["hashes"].to_numpy(),
            counts=table["counts"].to_numpy(),
            stretches=_rows(table["stretches"], np.float16).reshape(size, -1, width),
            first_stretch=table["first_stretch"].to_numpy(),
            variances=_rows(table["variances"], np.float32).reshape(size, width),
            weights=table["weights"].to_numpy(),
            traces=_rows(table["traces"], np.float16).reshape(size, width),
        )


@dataclass(frozen=True, eq=False)
class Checkpoint:
    users: Estimates
    items: Estimates
    #: The last draw of the users' and the items' `Population.priors`.
    priors: Singles
    factors: int
    #: A rating is `centre + spread * standardised`.
    centre: float
    spread: float
    #: The chain's length so far, which keys its next random numbers.
    sweeps: int

    def fits(self, factors: int, stretches: int) -> bool:
        """Whether a chain of this shape can go on from here. Equal ratings taught it nothing."""
        same_shape = self.factors == factors and self.users.stretches.shape[1] == stretches
        return same_shape and self.spread > 0

    def to_tables(self) -> dict[str, pa.Table]:
        chain = {name: [getattr(self, name)] for name in ("factors", "centre", "spread", "sweeps")}
        return {
            "sampler-users": self.users.to_table(),
            "sampler-items": self.items.to_table(),
            "sampler-priors": pa.table({**chain, "priors": [self.priors.tolist()]}),
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, pa.Table]) -> Self | None:
        """None where `tables` hold no chain."""
        if "sampler-priors" not in tables:
            return None
        (chain,) = tables["sampler-priors"].to_pylist()
        return cls(
            Estimates.from_table(tables["sampler-users"]),
            Estimates.from_table(tables["sampler-items"]),
            np.array(chain.pop("priors"), np.float32),
            **chain,
        )


def _column(values: NDArray[Any]) -> pa.Array:
    """Vectors go as bytes, which parquet writes many times faster than lists."""
    if values.ndim == 1:
        return pa.array(values)
    kind = pa.binary(values[0].nbytes)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values.ravel())])


def _rows(column: pa.ChunkedArray, dtype: type[np.floating[Any]]) -> NDArray[Any]:
    whole = column.combine_chunks()
    size = whole.type.byte_width
    return np.frombuffer(whole.buffers()[1].slice(whole.offset * size, len(whole) * size), dtype)
