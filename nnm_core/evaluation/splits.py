"""Which ratings are tested on. No split looks at a rating's value."""

import zlib

import numpy as np

from nnm_core.errors import InputError
from nnm_core.ratings import Mask, Ratings

#: Above either size, choices and checks use a sample of the users.
MOST_RATINGS, MOST_CO_RATED = 1_500_000, 2_000_000_000


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one draw never lines up with another."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def at_random(size: int, share: float, seed: int, purpose: str = "test") -> Mask:
    return generator(seed, purpose).permutation(size) < round(share * size)


def fold(size: int, number: int, folds: int, seed: int) -> Mask:
    """The test ratings of Surprise's `KFold(folds, random_state=seed)`."""
    held = np.zeros(size, bool)
    held[np.array_split(np.random.RandomState(seed).permutation(size), folds)[number]] = True
    return held


def newest(ratings: Ratings, share: float) -> Mask:
    """The ratings from one cut-off on, the same for all users."""
    if ratings.times is None:
        raise InputError(
            "The temporal protocol needs the time of each rating, and the source has no time "
            "column. Name it with --time-column, or use --protocol kfold."
        )
    return ratings.times > np.quantile(ratings.times, 1 - share, method="lower")


def seen(train: Ratings, test: Ratings) -> Mask:
    """The test ratings whose user and item both have a training rating."""
    return np.isin(test.users, train.users) & np.isin(test.items, train.items)


def hold_out(ratings: Ratings, seed: int, purpose: str = "test") -> tuple[Ratings, Ratings]:
    """Four fifths to train on, and one fifth to test on."""
    held = at_random(len(ratings), 0.2, seed, purpose)
    return ratings.take(~held), ratings.take(held)


def sampled_users(ratings: Ratings, seed: int) -> Mask:
    """The rows of as many random users as keep the work within the stated sizes."""
    co_rated = np.square(np.bincount(ratings.items), dtype=np.float64).sum()
    share = min(MOST_RATINGS / len(ratings), (MOST_CO_RATED / co_rated) ** 0.5)
    if share >= 1:
        return np.ones(len(ratings), bool)
    dense = ratings.renumber()[0]
    return at_random(dense.n_users, max(share, 1 / dense.n_users), seed, "sample")[dense.users]


def sample_users(ratings: Ratings, seed: int) -> Ratings:
    return ratings.take(sampled_users(ratings, seed))
