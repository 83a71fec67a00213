"""Ranking metrics, and how well scores find known noise."""

import numpy as np

from nnm_core.ratings import Floats, Mask, Ratings

TOP = 10
# 3.5 on a scale from 1 to 5.
RELEVANT_FROM = 0.625


def ranking(test: Ratings, estimates: Floats) -> dict[str, float]:
    """Precision, recall and NDCG at 10 over each user's test items, averaged over users."""
    by_estimate = np.lexsort((-estimates, test.users))
    by_rating = np.lexsort((-test.values, test.users))
    _, starts, counts = np.unique(test.users[by_estimate], return_index=True, return_counts=True)
    rank = np.arange(len(test)) - np.repeat(starts, counts)

    def mean_ratio(part: Floats | Mask, whole: Floats | Mask) -> float:
        parts, wholes = (np.add.reduceat(each, starts, dtype=float) for each in (part, whole))
        return float(np.divide(parts, wholes, out=np.zeros(len(starts)), where=wholes > 0).mean())

    cut = test.scale.at(RELEVANT_FROM)
    relevant = test.values[by_estimate] >= cut
    recommended = (estimates[by_estimate] >= cut) & (rank < TOP)
    gains = test.values - min(test.scale.minimum, 0)
    discount = (rank < TOP) / np.log2(rank + 2)
    return {
        "precision": mean_ratio(relevant & recommended, recommended),
        "recall": mean_ratio(relevant & recommended, relevant),
        "ndcg": mean_ratio(gains[by_estimate] * discount, gains[by_rating] * discount),
    }


def average_precision(is_noise: Mask, scores: Floats) -> float:
    """The mean, over noisy ratings, of the precision among those that score at least as high."""
    _, rank = np.unique(-scores, return_inverse=True)
    precision = np.cumsum(np.bincount(rank, is_noise)) / np.cumsum(np.bincount(rank))
    return float(precision[rank[is_noise]].mean()) if is_noise.any() else np.nan
