"""Any Surprise algorithm as a predictor."""

import copy
from collections import defaultdict
from itertools import pairwise

import surprise

from nnm_core.predictors.factors import Parameters, product_scorer
from nnm_core.predictors.groups import Groups, group
from nnm_core.predictors.own import blaming, checked
from nnm_core.predictors.protocol import Options, Predictor
from nnm_core.predictors.ranking import Scorer
from nnm_core.predictors.resources import seeded_globally
from nnm_core.ratings import Codes, Floats, Pairs, Ratings


class SurpriseAdapter(Predictor):
    """Fits a fresh copy of the algorithm, seeded unless it has a `random_state` of its own."""

    engine = "surprise"

    def __init__(self, template: surprise.AlgoBase, seed: int) -> None:
        super().__init__(Options(), seed)
        self._template = template

    def _fit(self, train: Ratings) -> None:
        dense, user_codes, item_codes = train.renumber()
        self._codes = user_codes, item_codes
        self._ids = [ids.to_pylist() for ids in train.labels()]
        inner_ids = [
            {ids[old]: new for old, new in enumerate(codes.tolist()) if new >= 0}
            for ids, codes in zip(self._ids, (user_codes, item_codes), strict=True)
        ]
        # Building it directly is several times faster than `Dataset.load_from_df`.
        trainset = surprise.Trainset(
            _lists(group(dense.users, dense.n_users, dense.items, dense.values)),
            _lists(group(dense.items, dense.n_items, dense.users, dense.values)),
            dense.n_users,
            dense.n_items,
            len(dense),
            (train.scale.minimum, train.scale.maximum),
            *inner_ids,
        )
        with seeded_globally(self.seed), blaming(self.name, "in fit"):
            self.algorithm = copy.deepcopy(self._template)
            self.algorithm.verbose = False
            if getattr(self.algorithm, "random_state", self.seed) is None:
                self.algorithm.random_state = self.seed
            self.algorithm.fit(trainset)

    def _estimate(self, pairs: Pairs) -> Floats:
        users, items = self._ids
        with seeded_globally(self.seed), blaming(self.name, "in predict"):
            estimates = [
                self.algorithm.predict(users[user], items[item], clip=False).est
                for user, item in zip(pairs.users.tolist(), pairs.items.tolist(), strict=True)
            ]
        return checked(self.name, estimates, len(pairs))

    def scorer(self, items: Codes) -> Scorer:
        """Surprise predicts pair by pair in Python, so use the fitted arrays where they suffice."""
        algorithm, by_pairs = self.algorithm, super().scorer(items)
        if type(algorithm) not in (surprise.SVD, surprise.NMF):
            return by_pairs
        of_items = Parameters(algorithm.bi, algorithm.qi)
        return product_scorer(algorithm.pu, of_items, self._codes, items, by_pairs)


def _lists(groups: Groups) -> dict[int, list[tuple[int, float]]]:
    entries = list(zip(groups.members.tolist(), groups.values.tolist(), strict=True))
    spans = pairwise(groups.starts.tolist())
    return defaultdict(list, {key: entries[first:last] for key, (first, last) in enumerate(spans)})
