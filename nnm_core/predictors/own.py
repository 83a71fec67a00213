"""A user's own model: any object with `fit`, and with `predict` or `recommend`."""

import copy
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nnm_core.errors import InputError
from nnm_core.predictors import ranking
from nnm_core.predictors.ids import codes_of
from nnm_core.predictors.protocol import Options, Predictor
from nnm_core.predictors.resources import seeded_globally
from nnm_core.ratings import Codes, Floats, Mask, Pairs, Ratings
from nnm_core.settings.names import literal

_ROWS_PER_CALL = 1 << 20
_NOT_THEIRS = (str(Path(__file__).parent), *map(sysconfig.get_path, ("stdlib", "platlib")))


@contextmanager
def blaming(name: str, action: str) -> Iterator[None]:
    """Turn a failure in the user's code into a message that names the model and the line."""
    try:
        yield
    except CancelledError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THEIRS)]
        where = f" ({Path(theirs[0].filename).name}, line {theirs[0].lineno})" if theirs else ""
        raise InputError(
            f"The model {name} failed {action}{where}: {type(error).__name__}: {error}"
        ) from error


def instance_of(name: str, target: Any, options: Mapping[str, str]) -> Any:
    """A class is called with the options that follow its name."""
    if not callable(getattr(target, "fit", None)) or not (
        hasattr(target, "predict") or hasattr(target, "recommend")
    ):
        raise InputError(f"{name} is not a model, which needs fit, and predict or recommend.")
    if isinstance(target, type):
        with blaming(name, "to start"):
            return target(**{key: literal(value) for key, value in options.items()})
    if options:
        raise InputError(f"{name} names an object, and only a class takes options.")
    return target


def checked(name: str, answer: Any, count: int) -> Floats:
    """One finite number for each of `count` pairs."""
    if isinstance(answer, pd.Series) and answer.index.sort_values().equals(pd.RangeIndex(count)):
        answer = answer.sort_index()
    with blaming(name, "to return numbers from predict"):
        estimates = np.array(answer, np.float64)
    if estimates.shape not in ((count,), (count, 1)):
        raise InputError(
            f"The model {name} must return one number for each of {count:,} pairs, but returned "
            f"the wrong length: {'a single value' if not estimates.ndim else estimates.shape}."
        )
    if faults := np.count_nonzero(~np.isfinite(estimates)):
        raise InputError(
            f"The model {name} returned NaN or infinity for {faults:,} of {count:,} pairs. It "
            "must give a number for every pair, also where the user or the item is new to it."
        )
    return estimates.ravel()


class OwnModel(Predictor):
    """Fits a fresh copy of the object, which sees frames with the source's ids."""

    engine = "own"

    def __init__(self, template: Any, seed: int) -> None:
        super().__init__(Options(), seed)
        self._template = template
        self.predicts_ratings = hasattr(template, "predict")

    def _fit(self, train: Ratings) -> None:
        frame = train.to_frame()
        with seeded_globally(self.seed):
            with blaming(self.name, "to be copied"):
                model = copy.deepcopy(self._template)
            with blaming(self.name, "in fit"):
                returned = model.fit(frame)
        # Some fit in place and return nothing, and some return a new, fitted object.
        self.algorithm = returned if isinstance(returned, type(model)) else model

    def _estimate(self, pairs: Pairs) -> Floats:
        users, items = self.train.labels()
        frame = pd.DataFrame(
            {
                "user": users.take(pairs.users).to_pandas(),
                "item": items.take(pairs.items).to_pandas(),
            }
        )
        return self.score_frame(
            frame if pairs.times is None else frame.assign(timestamp=pairs.times)
        )

    def score_frame(self, pairs: pd.DataFrame) -> Floats:
        self.require_ratings()
        if self.train.times is not None and "timestamp" not in pairs:
            pairs = pairs.assign(timestamp=self.train.times.max())
        with seeded_globally(self.seed), blaming(self.name, "in predict"):
            answer = self.algorithm.predict(pairs.copy())
        return checked(self.name, answer, len(pairs))

    def _top_items(self, catalogue: ranking.Catalogue, users: Codes, n: int) -> Codes:
        if not hasattr(self.algorithm, "recommend"):
            return super()._top_items(catalogue, users, n)
        top = np.full((len(users), n), -1, np.int32)
        seen = np.bincount(self.train.users, minlength=self.train.n_users)[users] > 0
        top[seen] = self._ask(catalogue, users[seen], n)
        top[~seen] = self._ask_about_new(catalogue, users[~seen], n)
        return top

    def _ask_about_new(self, catalogue: ranking.Catalogue, users: Codes, n: int) -> Codes:
        """Where the model cannot look these users up, they get the most rated items."""
        if not self.train.labels()[0].take(users).null_count:
            try:
                return self._ask(catalogue, users, n)
            except InputError as error:
                if not isinstance(error.__cause__, LookupError):
                    raise
        return ranking.by_popularity(catalogue, users, n)

    def _ask(self, catalogue: ranking.Catalogue, users: Codes, n: int) -> Codes:
        """Where the model recommends what a user has rated, ask again for enough to drop those."""
        if not len(users):
            return np.empty((0, n), np.int32)
        top, dropped = self._ask_once(catalogue, users, n, n)
        again = np.flatnonzero(dropped & (top[:, -1] < 0))
        needed = n + catalogue.rated.sizes[users[again]]
        # Users with similar needs are asked together.
        sizes = np.minimum(2 ** np.ceil(np.log2(needed)), len(catalogue.items)).astype(int)
        for size in np.unique(sizes).tolist():
            rows = again[sizes == size]
            for block in np.array_split(rows, -(-len(rows) // max(1, _ROWS_PER_CALL // size))):
                top[block] = self._ask_once(catalogue, users[block], size, n)[0]
        return top

    def _ask_once(
        self, catalogue: ranking.Catalogue, users: Codes, asked: int, n: int
    ) -> tuple[Codes, Mask]:
        """The first n valid items for each user, and whether any of the user's were not valid."""
        user_ids, item_ids = self.train.labels()
        user_ids = user_ids.take(users)
        with seeded_globally(self.seed), blaming(self.name, "in recommend"):
            answer = self.algorithm.recommend(user_ids.to_numpy(zero_copy_only=False).copy(), asked)
        with blaming(self.name, "to return a frame of user, item and rank from recommend"):
            lists = pd.DataFrame(answer if len(answer) else {"user": [], "item": [], "rank": []})
            lists = lists[["user", "item", "rank"]].astype({"rank": float})
        if lists.isna().any(axis=None):
            raise InputError(f"The model {self.name} returned NaN from recommend.")
        lists = lists.sort_values("rank", kind="stable").drop_duplicates(["user", "item"])
        rows, items = codes_of(lists["user"], user_ids), codes_of(lists["item"], item_ids)
        if (items < 0).any():
            raise InputError(
                f"The model {self.name} recommended {lists['item'].tolist()[items.argmin()]!r}, "
                "which is no item of the source. Return ids, and not positions."
            )
        rows, items = rows[rows >= 0], items[rows >= 0]
        valid = catalogue.offers(users[rows], items)
        places = pd.Series(valid).groupby(rows).cumsum().to_numpy() - 1
        top, kept = np.full((len(users), n), -1, np.int32), valid & (places < n)
        top[rows[kept], places[kept]] = items[kept]
        return top, np.bincount(rows[~valid], minlength=len(users)) > 0
