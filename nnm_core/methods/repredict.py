"""Predict ratings that the predictor was fitted on: here, or in blocks of users on a cluster."""

from functools import partial

import numpy as np

from nnm_core import arrays, predictors
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Codes, Floats, Ints, Pairs
from nnm_core.sharing import Shared, shared

_ROWS_PER_BLOCK, _MOST_BLOCKS = 5_000, 256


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
        others = arrays.zeros(len(ratings), np.bool_)
        others[:], others[rows] = True, False
        ratings = ratings.take(others)
    predictor.fit(ratings)
    if not workers.remote or keys is None or blocks < 2:
        return predictor.predict(pairs)

    block_of = keys % blocks
    own_rows = np.split(np.argsort(block_of), np.bincount(block_of).cumsum()[:-1])
    expected = np.empty(len(rows))
    with shared(predictor) as fitted:
        jobs = {
            f"predict block {block}": partial(_predict, fitted, pairs.users[own], pairs.items[own])
            for block, own in enumerate(own_rows, 1)
        }
        for own, estimates in zip(own_rows, workers.run(jobs), strict=True):
            expected[own] = estimates
    return expected


def _predict(fitted: Shared[predictors.Predictor], users: Codes, items: Codes) -> Floats:
    """Of the fitted ratings, a worker reads only those of the items that its users rated."""
    return fitted.load().predict(Pairs(users, items))
