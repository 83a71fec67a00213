"""What every predictor offers, for re-prediction and for evaluation alike."""

from abc import ABC, abstractmethod
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from nnm_core.errors import InputError
from nnm_core.ratings import Codes, Floats, Pairs, Ratings
from nnm_core.scale import Scale

if TYPE_CHECKING:
    from nnm_core.predictors.ranking import Catalogue, Scorer

_MOST_STARS = 10


class Options(BaseModel):
    """The options that follow a predictor's name after a colon. Unknown ones are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Predictor(ABC):
    """Fit on ratings, then estimate pairs that use the same codes.

    A subclass writes `_fit` and `_estimate`. It takes a `seed`, and an instance of its
    `options_type`. It returns NaN where it has no estimate, and the training mean stands in.
    """

    options_type: ClassVar[type[Options]] = Options
    #: The class in Surprise that gives the same estimates, and whether it is quick on small tables.
    surprise_class: ClassVar[str | None] = None
    quick_in_surprise: ClassVar[bool] = False
    #: What fitted the model.
    engine = "compiled"
    #: False for a model that only ranks items.
    predicts_ratings = True
    #: For messages: the name as the user wrote it.
    name = "model"
    #: The fitted object, where another package or the user's own code does the work.
    algorithm: Any = None
    _unit, _origin = 1.0, 0.0

    def __init__(self, options: Options, seed: int) -> None:
        self.options = options
        self.seed = seed

    def fit(self, train: Ratings) -> Self:
        self.require_room(train)
        self.train, self.scale = train, train.scale
        self.mean = float(train.values.mean())
        self._unit, self._origin = self.units(train)
        if (self._unit, self._origin) != (1, 0):
            low, high = ((end - self._origin) / self._unit for end in astuple(self.scale)[:2])
            step = self.scale.step and self.scale.step / self._unit
            values = (train.values - self._origin) / self._unit
            train = replace(train, values=values, scale=Scale(low, high, step))
        self._fit(train)
        return self

    def units(self, train: Ratings) -> tuple[float, float]:
        """A unit and an origin: `_fit` and `_estimate` work in (rating - origin) / unit."""
        return 1, 0

    def predict(self, pairs: Pairs) -> Floats:
        """One finite estimate on the scale for each pair, seen in training or not."""
        self.require_ratings()
        return self.scale.clip(self.score(pairs))

    def score(self, pairs: Pairs) -> Floats:
        """The estimates before they are clipped to the scale."""
        scores = self._estimate(pairs)
        if (self._unit, self._origin) != (1, 0):
            scores = scores * self._unit + self._origin
        return np.nan_to_num(scores, copy=False, nan=self.mean)

    def recommend(self, users: Codes, n: int, rated: Ratings | None = None) -> Codes:
        """A row of n item codes for each user, best first, and -1 where no more are left.

        The choice is from the items of `rated`, less the user's own. Those are the training
        ratings by default. Ties go to the item with more ratings.
        """
        from nnm_core.predictors.ranking import Catalogue

        distinct, rows = np.unique(np.asarray(users, np.int32), return_inverse=True)
        return self._top_items(Catalogue.of(rated or self.train), distinct, n)[rows]

    def scorer(self, items: Codes) -> "Scorer":
        """A function that ranks `items` for a block of users, as `score` would."""

        def score(users: Codes) -> Floats:
            pairs = Pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
            return self.score(pairs).reshape(len(users), len(items))

        return score

    def _top_items(self, catalogue: "Catalogue", users: Codes, n: int) -> Codes:
        from nnm_core.predictors.ranking import top_items

        return top_items(self.scorer(catalogue.items), catalogue, users, n)

    def require_ratings(self) -> None:
        if not self.predicts_ratings:
            raise InputError(
                f"The model {self.name} ranks items, and predicts no ratings. It can judge a "
                "cleaning with --metric top-ndcg or top-recall, but cannot be a --predictor."
            )

    def require_room(self, train: Ratings) -> None:  # noqa: B027
        """Refuse a table that the model could not hold."""

    def shared_work(self, pairs: Pairs) -> Codes | None:
        """Where estimating costs far more than fitting: a key for each pair, equal for pairs that
        share their work. Blocks of these keys are worth sending to a cluster."""
        return None

    @abstractmethod
    def _fit(self, train: Ratings) -> None: ...

    @abstractmethod
    def _estimate(self, pairs: Pairs) -> Floats: ...


def star_units(scale: Scale) -> tuple[float, float]:
    """The unit and the origin that map a scale onto 1 to 5."""
    unit = scale.span / 4 or 1.0
    return unit, scale.minimum - unit


def stars_unless_small(scale: Scale) -> tuple[float, float]:
    """Step sizes and penalties suit stars, so a scale beyond 0 to 10 is mapped onto 1 to 5."""
    return (1, 0) if scale.minimum >= 0 and scale.maximum <= _MOST_STARS else star_units(scale)
