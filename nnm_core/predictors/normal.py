"""Random guesses: the floor that any recommender should beat."""

import numpy as np

from nnm_core.predictors.protocol import Predictor
from nnm_core.ratings import Floats, Pairs, Ratings


class Normal(Predictor):
    """Draws from the training ratings' normal distribution, as Surprise's `NormalPredictor`."""

    surprise_class = "NormalPredictor"
    quick_in_surprise = True

    def _fit(self, train: Ratings) -> None:
        self._deviation = float(train.values.std())

    def _estimate(self, pairs: Pairs) -> Floats:
        return np.random.RandomState(self.seed).normal(self.mean, self._deviation, len(pairs))
