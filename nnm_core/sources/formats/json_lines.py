"""JSON lines, and a JSON array of objects. Values are read as text, like those of a CSV file."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from nnm_core import database
from nnm_core.errors import InputError
from nnm_core.sources import values
from nnm_core.sources.columns import check_width
from nnm_core.sources.raw import Part, Raw, broken_lines, collect, distinct_names


def read_json_lines(blocks: Iterable[str], file: str) -> Raw:
    texts = (block.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") for block in blocks)
    pieces = (pa.record_batch({"text": pc.split_pattern([text], "\n").values}) for text in texts)
    with database.connect() as db:
        return _read(db, collect(pieces, pa.schema({"text": pa.string()})), file, "line")


def read_json_array(blocks: Iterable[str], file: str) -> Raw:
    with database.connect() as db:
        elements = db.sql(database.statement("source_json_elements"), params=["".join(blocks)])
        return _read(db, elements.to_arrow_table(), file, "element")


def _read(db: DuckDBPyConnection, texts: pa.Table, file: str, unit: str) -> Raw:
    db.register("lines", texts.append_column("line", [np.arange(len(texts))]))
    keys = [key for (key,) in db.execute(database.statement("source_json_keys")).fetchall()]
    if not keys:
        raise InputError(f"{file} starts like JSON, but no line of it is a whole JSON object.")
    check_width(len(keys), file)
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    found = db.sql(database.statement("source_json_values"), params=[pointers]).to_arrow_table()[0]
    rows = pa.table([pc.list_element(found, at) for at in range(len(keys))], distinct_names(keys))
    objects = values.mask(found.is_valid())
    faulty = np.flatnonzero(~objects & ~values.blank(texts["text"]))
    why = ["not a JSON object"] * len(faulty)
    broken = broken_lines(file, (faulty + 1).tolist(), texts["text"].take(faulty).to_pylist(), why)
    raw = Raw(rows, [Part(file, len(rows), unit=unit)], textual=True, broken=broken)
    return raw.subset(objects)
