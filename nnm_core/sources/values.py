"""Turn columns into numbers and ids without changing what they say."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nnm_core import arrays, runtime
from nnm_core.ratings import Codes, Mask
from nnm_core.sources.raw import collect

_ENCODED_ROWS, _MOST_SLOTS = 2**21, 2**23
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values of a categorical column."""
    if not pa.types.is_dictionary(column.type):
        return column
    decoded = [chunk.dictionary_decode() for chunk in column.chunks]
    return pa.chunked_array(decoded, column.type.value_type)


def mask(flags: pa.ChunkedArray) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=bool)


def matching(text: pa.ChunkedArray, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, pattern))


def blank(column: pa.ChunkedArray) -> Mask:
    def of_block(rows: slice) -> Mask:
        if is_text(part := column[rows]):
            return ~mask(pc.and_not(pc.not_equal(part, ""), pc.utf8_is_space(part)))
        return mask(pc.is_null(part, nan_is_null=True))

    return arrays.by_blocks(len(column), np.bool_, of_block)


def all_blank(column: pa.ChunkedArray) -> bool:
    return bool(blank(column[:1]).all() and blank(column).all())


def numbers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats, null where the text is not a plain decimal number."""
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


def exact_integers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Integers if every value is spelled as its integer is; otherwise the text itself."""
    if not is_text(text) or text.null_count == len(text):
        return text
    try:
        text[:100].cast(pa.int64())  # A failing cast is slow, so try a few first.
        return _by_chunks(_integers, text, pa.int64())
    except ValueError:
        return text


def _integers(text: pa.Array) -> pa.Array:
    # Leading zeros, -0 and 0x10 all cast, and all sort below "1".
    doubtful = text.filter(pc.less(text, "1"))
    if not doubtful.cast(pa.int64()).cast(text.type).equals(doubtful):
        raise ValueError("The spelling would change.")
    return text.cast(pa.int64())


def encode(column: pa.ChunkedArray) -> tuple[Codes, pa.Array]:
    """A code for each value by first appearance, and the value of each code."""
    if isinstance(column.type, pa.BaseExtensionType):
        codes, stored = encode(column.cast(column.type.storage_type))
        return codes, column.type.wrap_array(stored)
    if pa.types.is_signed_integer(column.type) and len(column) and not column.null_count:
        least, most = (end.as_py() for end in pc.min_max(column).values())
        if least >= 0 and most < min(len(column), _MOST_SLOTS):
            return _encode_by_table(column, most + 1)
    codes, ids = arrays.zeros(len(column), np.int32), pa.nulls(0, column.type)
    for start in range(0, len(column), _ENCODED_ROWS):
        # The ids so far go first, so that they keep their codes.
        piece = pa.chunked_array([ids, *column[start : start + _ENCODED_ROWS].chunks])
        chunks = pc.dictionary_encode(piece, null_encoding="encode").chunks
        indices = pa.chunked_array([chunk.indices for chunk in chunks])[len(ids) :]
        codes[start : start + len(indices)], ids = indices.to_numpy(), chunks[-1].dictionary
    return codes, ids


def _encode_by_table(column: pa.ChunkedArray, slots: int) -> tuple[Codes, pa.Array]:
    """Small whole numbers index a table, which is several times as fast as hashing them."""
    codes, code_of = arrays.zeros(len(column), np.int32), np.full(slots, -1, np.int32)
    ids, count = [], 0
    for rows in arrays.blocks(len(column)):
        numbers = column[rows].to_numpy()
        found = code_of.take(numbers)
        unseen = np.flatnonzero(found < 0)
        ids.append(new := pd.unique(numbers[unseen]))
        code_of[new], count = np.arange(count, count + len(new)), count + len(new)
        found[unseen] = code_of[numbers[unseen]]
        codes[rows] = found
    return codes, pa.array(np.concatenate(ids))


def coded(codes: Codes, ids: pa.Array) -> pa.Array:
    """The id of each code, as a categorical view."""
    return pa.DictionaryArray.from_arrays(codes, ids, safe=False)


def gathered(
    column: pa.ChunkedArray, kind: type[np.generic], for_null: int | None = None
) -> NDArray[Any]:
    """A copy in one piece, which kernels can use. Null becomes NaN by default."""

    def copy(rows: slice) -> NDArray[Any]:
        return np.asarray(column[rows] if for_null is None else column[rows].fill_null(for_null))

    return arrays.by_blocks(len(column), kind, copy)


def lost_digits(ids: pa.ChunkedArray) -> Mask:
    """The floats that are too large to stand for one whole number."""
    exact = 2.0 ** (np.finfo(ids.type.to_pandas_dtype()).nmant + 1)
    return np.asarray(np.abs(np.asarray(ids), dtype=float) > exact)


def empty_as_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return _by_chunks(lambda part: pc.if_else(pc.equal(part, ""), None, part), text, text.type)


def _by_chunks(
    convert: Callable[[pa.Array], pa.Array], column: pa.ChunkedArray, kind: pa.DataType
) -> pa.ChunkedArray:
    schema = pa.schema({"converted": kind})
    parts = runtime.in_threads(convert, column.chunks)
    return collect((pa.record_batch([part], schema=schema) for part in parts), schema)[0]
