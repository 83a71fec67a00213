"""Models that take ratings as interactions. They rank items, and predict no ratings."""

from abc import abstractmethod

import numpy as np
from scipy.sparse import csr_array

from nnm_core.errors import InputError
from nnm_core.predictors.protocol import Options, Predictor, stars_unless_small
from nnm_core.predictors.ranking import ScoreArray, Scorer
from nnm_core.ratings import Codes, Floats, Pairs, Ratings


class InteractionOptions(Options):
    #: Ratings from this value up count as 1, and the others as 0. Without it they are weights.
    threshold: float | None = None


class InteractionModel(Predictor):
    """A user with no interaction gets the most popular items."""

    options_type = InteractionOptions
    options: InteractionOptions
    predicts_ratings = False

    def _fit(self, train: Ratings) -> None:
        dense, self._user_codes, self._item_codes = train.renumber()
        # Code -1, for whoever is unseen, is a last row and column with nothing in them.
        shape = dense.n_users + 1, dense.n_items + 1
        self._matrix = csr_array((self._weights(train), (dense.users, dense.items)), shape)
        self._matrix.eliminate_zeros()
        if not self._matrix.nnz:
            raise InputError(
                f"The model {self.name} has nothing to learn from: no rating counts as an "
                f"interaction, and the highest is {train.values.max():g}. Set a lower threshold."
            )
        self._popularity = self._matrix.sum(axis=0)
        self._is_cold = np.diff(self._matrix.indptr) == 0
        self._fit_interactions()

    def _weights(self, train: Ratings) -> ScoreArray:
        if self.options.threshold is not None:
            return (train.values >= self.options.threshold).astype(np.float32)
        unit, origin = stars_unless_small(train.scale)
        return ((train.values - origin) / unit).astype(np.float32)

    def _estimate(self, pairs: Pairs) -> Floats:
        users, items = self._user_codes[pairs.users], self._item_codes[pairs.items]
        scores = self._score_pairs(users, items)
        return np.where(self._is_cold[users], self._popularity[items], scores).astype(np.float64)

    def scorer(self, items: Codes) -> Scorer:
        items = self._item_codes[items]
        score_users, popularity = self._dense_scorer(items), self._popularity[items]

        def score(users: Codes) -> ScoreArray:
            users = self._user_codes[users]
            scores = score_users(users)
            scores[self._is_cold[users]] = popularity
            return scores

        return score

    @abstractmethod
    def _fit_interactions(self) -> None: ...

    @abstractmethod
    def _score_pairs(self, users: Codes, items: Codes) -> ScoreArray: ...

    @abstractmethod
    def _dense_scorer(self, items: Codes) -> Scorer: ...


class Popular(InteractionModel):
    """An item's score is the sum of its interactions, whoever asks."""

    def _fit_interactions(self) -> None:
        self._is_cold[:] = True

    def _score_pairs(self, users: Codes, items: Codes) -> ScoreArray:
        return np.zeros(len(users))

    def _dense_scorer(self, items: Codes) -> Scorer:
        return lambda users: np.empty((len(users), len(items)), np.float32)
