"""A user's own metric: `metric(model, train, test)` gives a value for each user."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from nnm_core import predictors
from nnm_core.errors import InputError, NnmError
from nnm_core.ratings import Floats, Ratings
from nnm_core.settings.names import resolve


def function(name: str) -> Callable[..., Any]:
    target: Callable[..., Any] = resolve(name, {})
    if not callable(target):
        raise InputError(f"The metric {name} is not a function of (model, train, test).")
    return target


def by_user(
    name: str, fitted: predictors.Predictor, raw: Ratings, train: Ratings, test: Ratings
) -> Floats:
    """As in `Trial.sums`. A user who is left out, or has NaN, does not count."""
    sums = np.zeros((2, test.n_users))
    if not len(test):
        return sums
    model = predictors.FittedModel(fitted, raw)
    try:
        answer = function(name)(model, train.to_frame(), test.to_frame())
    except NnmError:
        raise
    except Exception as error:
        raise InputError(f"The metric {name} failed: {error!r}") from error

    wanted = f"The metric {name} must return a Series with a number for each user id"
    if not isinstance(answer, pd.Series) or not pd.api.types.is_numeric_dtype(answer):
        kind = (
            f"Series of {answer.dtype}" if isinstance(answer, pd.Series) else type(answer).__name__
        )
        raise InputError(f"{wanted}, and it returned a {kind}.")
    values = answer.to_numpy(float, na_value=np.nan)
    users = pd.Index(test.labels()[0].to_pandas()).get_indexer(answer.index.to_flat_index())
    if (wrong := (users < 0) | answer.index.duplicated()).any():
        raise InputError(f"{wanted}, and {answer.index[wrong][0]} is unknown or repeated.")
    if np.isinf(values).any():
        raise InputError(f"{wanted}, and it returned an infinite one.")
    known = ~np.isnan(values)
    sums[0, users[known]], sums[1, users[known]] = 1, values[known]
    return sums
