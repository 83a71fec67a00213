"""What every predictor offers, for re-prediction and for evaluation alike."""

from abc import ABC, abstractmethod
from dataclasses import astuple, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from nnm_core.ratings import Codes, Floats, Pairs, Ratings
from nnm_core.scale import Scale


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
    _unit, _origin = 1.0, 0.0

    def __init__(self, options: Options, seed: int) -> None:
        self.options = options
        self.seed = seed

    def fit(self, train: Ratings) -> Self:
        self.scale = train.scale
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
        return self.scale.clip(self.score(pairs))

    def score(self, pairs: Pairs) -> Floats:
        """The estimates before they are clipped to the scale."""
        scores = self._estimate(pairs)
        if (self._unit, self._origin) != (1, 0):
            scores = scores * self._unit + self._origin
        return np.nan_to_num(scores, copy=False, nan=self.mean)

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
