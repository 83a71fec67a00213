import duckdb
import pyarrow as pa
import pytest

import nnm_core as nnm
from nnm_core.sources import demo

FRAME = demo.generate(300).drop(columns="truth").astype({"user": str})
ARROW = pa.Table.from_pandas(FRAME)


def polars():
    pl = pytest.importorskip("polars")
    return pl.from_arrow(ARROW).with_columns(
        pl.col("user").cast(pl.Categorical),
        tags=pl.lit(["a"]),
        shop=pl.struct(name=pl.lit("b")),
        note=pl.lit("a text of more than twelve bytes"),
    )


KINDS = {
    "Arrow table": lambda: ARROW,
    "Arrow reader": ARROW.to_reader,
    "DuckDB": lambda: duckdb.connect().from_arrow(ARROW),
    "Polars": polars,
    "lazy Polars": lambda: polars().lazy(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_frames_are_cleaned_like_pandas(kind):
    expected, found = (
        nnm.clean(source, method="bag", check=False, missing=1) for source in (FRAME, KINDS[kind]())
    )
    assert len(expected.changes) > 0
    assert found.to_arrow().select(FRAME.columns).to_pydict() == expected.ratings.to_dict("list")


def test_a_text_source_declares_whole_ratings_by_their_spelling(read):
    assert read("1,1,3\n1,2,4\n").declared.field("rating").type == pa.int64()
    assert read("1,1,3.0\n1,2,4.0\n").declared.field("rating").type == pa.float64()
