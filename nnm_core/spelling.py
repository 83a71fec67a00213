"""Ids as text, and hashes of that text. 7 and "7" are one id, whichever way a source types it."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowException):  # Lists, structs and most bytes have no cast.
            return column.cast(pa.string())
    texts = [None if value is None else str(value) for value in column.to_pylist()]
    return pa.chunked_array([texts], pa.string())


def hashed(ids: pa.Array) -> Hashes:
    """64 bits for each id. Stored state depends on them, so they must never change."""
    hashes: Hashes = pd.util.hash_array(
        as_text(pa.chunked_array([ids])).to_numpy(), categorize=False
    )
    return hashes


def mixed(hashes: Hashes) -> Hashes:
    """SplitMix64's finaliser. In numpy, so that a run that needs no kernel never loads numba."""
    hashes = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> np.uint64(31))
