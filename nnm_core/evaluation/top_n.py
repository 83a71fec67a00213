"""NDCG and recall of the ten items that a model ranks first in the whole catalogue."""

import numpy as np

from nnm_core.evaluation.metrics import RELEVANT_FROM, TOP
from nnm_core.predictors import Predictor
from nnm_core.ratings import Floats, Ints, Mask, Ratings

# By rank. An item that is not listed has the rank TOP.
_DISCOUNTS = np.append(1 / np.log2(np.arange(TOP) + 2), 0)


def by_user(fitted: Predictor, rated: Ratings, test: Ratings) -> dict[str, Floats]:
    return sums(test, ranks(fitted, rated, test))


def ranks(fitted: Predictor, rated: Ratings, test: Ratings) -> Ints:
    """Each relevant test item's place in its user's list, which leaves out what they `rated`."""
    found, relevant = np.full(len(test), TOP), _relevant(test)
    users, positions = np.unique(test.users[relevant], return_inverse=True)
    if len(users):
        is_item = fitted.recommend(users, TOP, rated)[positions] == test.items[relevant, None]
        found[relevant] = np.where(is_item.any(axis=1), is_item.argmax(axis=1), TOP)
    return found


def sums(test: Ratings, ranks: Ints) -> dict[str, Floats]:
    """As in `Trial.sums`. Each user with a relevant test item counts once."""
    possible = np.bincount(test.users[_relevant(test)], minlength=test.n_users).clip(max=TOP)
    counted, at_least_one = possible > 0, possible.clip(min=1)
    hits = np.bincount(test.users, ranks < TOP, test.n_users)
    discounted = np.bincount(test.users, _DISCOUNTS[ranks], test.n_users)
    return {
        "top-ndcg": np.array([counted, discounted / _DISCOUNTS.cumsum()[at_least_one - 1]]),
        "top-recall": np.array([counted, hits / at_least_one]),
    }


def _relevant(test: Ratings) -> Mask:
    return test.values >= test.scale.at(RELEVANT_FROM)
