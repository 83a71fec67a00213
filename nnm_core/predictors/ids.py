"""From the ids in a user's frame back to codes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.ratings import Codes
from nnm_core.sources.formats.typed import to_arrow
from nnm_core.spelling import as_text


def codes_of(ids: pd.Series, known: pa.Array) -> Codes:
    """The position in `known` of each id, or -1. By spelling, so 7, 7.0 and "7" are one id."""
    asked = as_text(pa.table({"id": to_arrow(ids)})["id"])
    spelled = as_text(pa.chunked_array([known])).combine_chunks()
    return np.array(pc.index_in(asked, spelled).fill_null(-1), np.int32)
