"""Which ratings are tested on. No split looks at a rating's value."""

import zlib
from typing import NamedTuple

import numpy as np

from nnm_core.errors import InputError
from nnm_core.ratings import Mask, Ratings
from nnm_core.settings.evaluate import EvaluateSettings

#: Where each test of `rolling` starts, as a quantile of time. It ends where the next one starts.
_ROLLING = (0.7, 0.8, 0.9, 1.0)
_VALIDATION_SHARE = 0.2


class Split(NamedTuple):
    train: Mask
    test: Mask


def count_folds(settings: EvaluateSettings) -> int:
    counts = {"kfold": settings.folds, "paper": settings.folds, "rolling": len(_ROLLING) - 1}
    return counts.get(settings.protocol, 1)


def of_protocol(ratings: Ratings, settings: EvaluateSettings, number: int) -> Split:
    if settings.protocol == "rolling":
        later, too_late = (_after(ratings, each) for each in _ROLLING[number : number + 2])
        return Split(~later, later & ~too_late)
    if settings.protocol == "temporal":
        test = newest(ratings, settings.test_share)
    elif settings.protocol == "holdout":
        test = at_random(len(ratings), settings.test_share, settings.seed)
    else:
        test = fold(len(ratings), number, settings.folds, settings.seed)
    return Split(~test, test)


def for_validation(train: Ratings, settings: EvaluateSettings) -> Split:
    """A fifth of the training ratings: the newest where the test looks ahead too."""
    if settings.protocol in ("temporal", "rolling"):
        held = newest(train, _VALIDATION_SHARE)
    else:
        held = at_random(len(train), _VALIDATION_SHARE, settings.seed, "tuning")
    return Split(~held, held)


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
    return _after(ratings, 1 - share)


def _after(ratings: Ratings, quantile: float) -> Mask:
    if ratings.times is None:
        raise InputError(
            "A split by time needs the time of each rating, and the source has no time "
            "column. Name it with --time-column, or use --protocol kfold."
        )
    return ratings.times > np.quantile(ratings.times, quantile, method="lower")


def seen(train: Ratings, test: Ratings) -> Mask:
    """The test ratings whose user and item both have a training rating."""
    return np.isin(test.users, train.users) & np.isin(test.items, train.items)
