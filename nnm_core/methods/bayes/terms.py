"""Cheap terms for what recommenders get wrong about each user and item. They need no model fit."""

from typing import NamedTuple

import numpy as np

from nnm_core import arrays
from nnm_core.kernel import kernel
from nnm_core.methods.bayes.structure import Structure
from nnm_core.ratings import Codes, Floats, Ints, Ratings

#: A factor model shrinks a bias as if it had this many more ratings at the mean.
BIAS_PRIOR = 8
# How many ratings a user or an item needs for its tastes to count half.
_TASTE_PRIOR = 50


class Errors(NamedTuple):
    """By how much a kind of model puts each user's and each item's level too low."""

    users: Floats
    items: Floats


class Terms:
    """Follows a table as its ratings move."""

    def __init__(self, ratings: Ratings, structure: Structure) -> None:
        self.ratings, self.structure = ratings, structure
        users, items = ratings.users, ratings.items
        self.user_counts = arrays.count(users, ratings.n_users)
        self.item_counts = arrays.count(items, ratings.n_items)
        self._user_sums = _totals(users, ratings.values, ratings.n_users)
        self._item_sums = _totals(items, ratings.values, ratings.n_items)
        mean = self._user_sums.sum() / len(ratings)
        self._user_sums -= mean * self.user_counts
        self._item_sums -= mean * self.item_counts
        self._user_levels, self._item_levels = (
            levels - (levels * sizes).sum() / len(ratings)
            for levels, sizes in (
                (structure.user_levels, self.user_counts),
                (structure.item_levels, self.item_counts),
            )
        )
        self._levels_rated = self.over_users_items(self._item_levels)
        self._levels_of_raters = self.over_items_users(self._user_levels)

    def move(self, rows: Ints, moves: Floats) -> None:
        np.add.at(self._user_sums, self.ratings.users[rows], moves)
        np.add.at(self._item_sums, self.ratings.items[rows], moves)

    def over_users_items(self, of_items: Floats) -> Floats:
        """For each user, the sum over the items that they rated."""
        ratings = self.ratings
        return _partner_totals(ratings.users, ratings.items, of_items, ratings.n_users)

    def over_items_users(self, of_users: Floats) -> Floats:
        ratings = self.ratings
        return _partner_totals(ratings.items, ratings.users, of_users, ratings.n_items)

    def neighbour_errors(self) -> Errors:
        """Of the user's plain mean, plus the item's mean distance from its raters' means."""
        user_means = self._user_sums / np.maximum(self.user_counts, 1)
        distances = self._item_sums - self.over_items_users(user_means)
        return Errors(
            self._user_levels - user_means,
            self._item_levels - distances / np.maximum(self.item_counts, 1),
        )

    def factor_errors(self) -> Errors:
        """Of a shrunk bias for the user and one for the item."""
        user_biases = (self._user_sums - self._levels_rated) / (self.user_counts + BIAS_PRIOR)
        item_biases = (self._item_sums - self._levels_of_raters) / (self.item_counts + BIAS_PRIOR)
        return Errors(self._user_levels - user_biases, self._item_levels - item_biases)

    def of_levels(self) -> tuple[Floats, Floats]:
        """Three terms for each user and two for each item, in rows. They change with each move."""
        neighbours, factors = self.neighbour_errors(), self.factor_errors()
        user_counts, item_counts = self.user_counts, self.item_counts
        item_errors = neighbours.items * shrunk(item_counts, 1)
        of_users = [
            neighbours.users,
            self.over_users_items(item_errors) / np.maximum(user_counts, 1),
            factors.users * shrunk(user_counts, BIAS_PRIOR),
        ]
        of_items = [item_errors, factors.items * shrunk(item_counts, BIAS_PRIOR)]
        return np.array(of_users), np.array(of_items)

    def of_tastes(self, users: Codes, items: Codes, matches: Floats) -> Floats:
        """Four terms for each pair, in rows."""
        sides = self.user_counts[users], self.item_counts[items]
        return np.vstack([matches * shrunk(sizes, _TASTE_PRIOR) for sizes in sides])


def shrunk(sizes: Ints, prior: float) -> Floats:
    return sizes / (sizes + prior)


@kernel
def _totals(keys: Codes, values: Floats, size: int) -> Floats:
    totals = np.zeros(size)
    for row in range(len(keys)):
        totals[np.uint32(keys[row])] += values[row]
    return totals


@kernel
def _partner_totals(keys: Codes, partners: Codes, of_partners: Floats, size: int) -> Floats:
    totals = np.zeros(size)
    for row in range(len(keys)):
        totals[np.uint32(keys[row])] += of_partners[np.uint32(partners[row])]
    return totals
