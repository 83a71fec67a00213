"""A fitted model that takes and returns DataFrames: what a user's code works with."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core.errors import InputError
from nnm_core.predictors.ids import codes_of
from nnm_core.predictors.protocol import Predictor
from nnm_core.ratings import Codes, Floats, Ints, Pairs, Ratings


class FittedModel:
    """`rated` is what users have rated, and so what `recommend` leaves out.

    Any other attribute is that of the fitted copy of the user's own model.
    """

    def __init__(self, predictor: Predictor, rated: Ratings | None = None) -> None:
        self._predictor, self._rated = predictor, rated

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_predictor" or self._predictor.algorithm is None:
            raise AttributeError(name)
        return getattr(self._predictor.algorithm, name)

    def predict(self, pairs: pd.DataFrame) -> Floats:
        """For each row of `user, item[, timestamp]`: a rating, or a ranking model's score."""
        from nnm_core.predictors.own import OwnModel

        predictor = self._predictor
        if pairs.empty:
            return np.empty(0)
        if isinstance(predictor, OwnModel):
            shown = pairs.filter(["user", "item", "timestamp"]).reset_index(drop=True)
            return predictor.scale.clip(predictor.score_frame(shown))
        users, items = predictor.train.labels()
        times: Ints | None = pairs["timestamp"].to_numpy(np.int64) if "timestamp" in pairs else None
        coded = Pairs(_codes(pairs["user"], users), _codes(pairs["item"], items), times)
        return predictor.predict(coded) if predictor.predicts_ratings else predictor.score(coded)

    def recommend(self, users: Iterable[Any], n: int = 10) -> pd.DataFrame:
        """`user, item, rank`: each user's n best items among those they have not rated."""
        if n < 1:
            raise InputError(f"n is {n}. Ask for at least one item.")
        user_ids, item_ids = self._predictor.train.labels()
        asked = pd.Series(
            [users] if isinstance(users, str | int) else list(users)
        ).drop_duplicates()
        top = self._predictor.recommend(_codes(asked, user_ids), min(n, len(item_ids)), self._rated)
        rows, places = np.nonzero(top >= 0)
        items = item_ids.take(top[rows, places]).to_pandas()
        return pd.DataFrame({"user": asked.to_numpy()[rows], "item": items, "rank": places + 1})


def _codes(ids: pd.Series, known: pa.Array) -> Codes:
    """A last code with no id, if there is one, stands for whoever is unknown."""
    codes = codes_of(ids, known)
    if (codes < 0).any() and known[-1].is_valid:
        raise InputError(f"The id {ids.tolist()[codes.argmin()]!r} is not in the source.")
    return codes % len(known)
