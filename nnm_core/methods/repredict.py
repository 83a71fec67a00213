"""Predict ratings that the predictor was fitted on: here, or in blocks of users on a cluster."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core import predictors, runtime
from nnm_core.database import read_table
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Floats, Ints, Pairs, Ratings

# Every block loads and indexes all ratings, so blocks are few and large.
_ROWS_PER_BLOCK, _MOST_BLOCKS = 5_000, 32


def repredict(problem: Problem, rows: Ints, held_out: bool = False) -> Floats:
    """With `held_out`, the predictor is fitted on the other rows alone."""
    if not len(rows):
        return np.empty(0)
    settings, ratings, workers = problem.settings, problem.ratings, problem.workers
    engine = predictors.for_many_fits(settings.engine)
    predictor = predictors.build(settings.predictor, settings.seed, engine)
    blocks = min(len(rows) // _ROWS_PER_BLOCK, _MOST_BLOCKS)
    pairs = ratings.take(rows).pairs
    keys = predictor.shared_work(pairs)
    if held_out:
        ratings = ratings.take(~np.isin(np.arange(len(ratings)), rows, kind="table"))
    if not workers.remote or keys is None or blocks < 2:
        return predictor.fit(ratings).predict(pairs)

    block_of = keys % blocks
    expected = np.empty(len(rows))
    with TemporaryDirectory(dir=runtime.current().scratch, ignore_cleanup_errors=True) as name:
        folder = ratings.save(Path(name) / "table")
        pq.write_table(
            pa.table({"user": pairs.users, "item": pairs.items, "block": block_of}),
            folder / "queries.parquet",
        )
        predict = partial(_predict_block, folder, predictor)
        jobs = {f"predict block {block + 1}": partial(predict, block) for block in range(blocks)}
        for block, path in enumerate(workers.run(jobs)):
            expected[block_of == block] = read_table(path)["expected"]
    return expected


def _predict_block(folder: Path, predictor: predictors.Predictor, block: int) -> Path:
    ratings, queries = Ratings.load(folder), read_table(folder / "queries.parquet")
    own = queries.filter(queries["block"].to_numpy() == block)
    expected = predictor.fit(ratings).predict(Pairs(own["user"].to_numpy(), own["item"].to_numpy()))
    path = folder / f"expected-{block}.parquet"
    pq.write_table(pa.table({"expected": expected}), path)
    return path
