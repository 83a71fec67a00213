"""A user's own test ratings, in the codes of their training ratings."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.ratings import Codes, Mask, Ratings
from nnm_core.spelling import as_text


def in_shared_codes(train: Ratings, test: Ratings) -> tuple[Ratings, Ratings]:
    """Ids match by their spelling. The scale is that of `train`, so the test has no say in it."""
    (users, user_codes), (items, item_codes) = map(_union, train.labels(), test.labels())
    train = replace(train, n_users=len(users), n_items=len(items), ids=(users, items))
    pairs = replace(train, users=user_codes[test.users], items=item_codes[test.items])
    return train, replace(pairs, values=test.values, times=test.times, protected=None)


def also_in(train: Ratings, test: Ratings) -> Mask:
    """The test ratings whose pair has a training rating."""
    trained, tested = (r.users.astype(np.int64) * r.n_items + r.items for r in (train, test))
    return np.isin(tested, trained)


def _union(first: pa.Array, second: pa.Array) -> tuple[pa.Array, Codes]:
    """The ids of both, and the place of each of `second` among them."""
    known, texts = _spelled(first), _spelled(second)
    is_new = pc.invert(pc.is_in(texts, known))
    ids = pa.concat_arrays([known, texts.filter(is_new)])
    codes = pc.index_in(texts, ids).to_numpy().astype(np.int32)
    # A user's own model gets the ids in the source's type, if that type can hold the new ones.
    with suppress(pa.ArrowException):
        typed = pa.concat_arrays([first, second.filter(is_new).cast(first.type)])
        ids = typed if _spelled(typed).equals(ids) else ids
    return ids, codes


def _spelled(ids: pa.Array) -> pa.Array:
    return as_text(pa.chunked_array([ids])).combine_chunks()
