"""Gains, their 95% intervals, and the verdicts that follow from those."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from nnm_core.ratings import Floats
from nnm_core.settings.metric import lower_is_better

Verdict = Literal["helped", "hurt", "unclear"]
# Below either number, an interval says nothing.
_LEAST_USERS, _LEAST_EFFECTIVE_USERS = 5, 3
# Where a few users hold most ratings, a sample often lacks the heavy ones who differ most. The
# variance allows for this many of them; the allowance fades as the effective users grow.
_MISSING_HEAVY_USERS = 2
_NO_DIFFERENCE = 1e-9


class Gain(NamedTuple):
    """The percentage by which the metric improved, with its 95% interval."""

    gain: float
    gain_low: float
    gain_high: float
    verdict: Verdict

    def columns(self, prefix: str = "") -> dict[str, Any]:
        return {prefix + name: value for name, value in self._asdict().items()}


def paired_gain(raw: Floats, cleaned: Floats, metric: str = "rmse") -> Gain:
    """Compare two `Trial.sums`. The interval is paired, and takes users as the independent units.

    It is a jackknife over users: of the log ratio of the two means where those are positive, and
    otherwise of their difference.
    """
    tested = (raw[0] + cleaned[0]) > 0
    raw, cleaned = raw[:, tested], cleaned[:, tested]
    with np.errstate(divide="ignore", invalid="ignore"):
        before, after = _means(raw), _means(cleaned)
        if not (abs(before[0]) > 0 and np.isfinite(after[0])):
            return Gain(0.0 if before[0] == after[0] else np.nan, np.nan, np.nan, "unclear")
        as_ratio = before[0] > 0 and after[0] > 0 and not (np.minimum(before, after) <= 0).any()
        changes = np.log(after / before) if as_ratio else (after - before) / abs(before[0])
        margin = _margin(changes[1:] - changes[0], np.abs(raw) + np.abs(cleaned))

    relative = changes[0] + np.array([0, -margin, margin])
    if as_ratio:
        relative = np.expm1(relative)
    if metric == "rmse":
        relative = np.sqrt(np.maximum(1 + relative, 0)) - 1
    best, *ends = ((-100 if lower_is_better(metric) else 100) * relative + 0.0).tolist()
    low, high = sorted(ends)
    if low > _NO_DIFFERENCE:
        return Gain(best, low, high, "helped")
    return Gain(best, low, high, "hurt" if high < -_NO_DIFFERENCE else "unclear")


def overall(verdicts: Iterable[str]) -> Verdict:
    """Cleaning helped if it helped some model and hurt none."""
    found = set(verdicts)
    return "hurt" if "hurt" in found else "helped" if "helped" in found else "unclear"


def _means(sums: Floats) -> Floats:
    """The mean over all users, and then the mean without each user in turn."""
    weights, totals = sums.sum(axis=1, keepdims=True) - np.pad(sums, ((0, 0), (1, 0)))
    means: Floats = totals / weights
    return means


def _margin(influence: Floats, sums: Floats) -> float:
    """Half the width of the interval: Student's t, on Kish's effective number of users."""
    from scipy.special import stdtrit

    users, shares = len(influence), sums / sums.sum(axis=1, keepdims=True)
    effective = 1 / np.square(shares).sum(axis=1).max()
    if users < _LEAST_USERS or effective < _LEAST_EFFECTIVE_USERS:
        return np.nan
    jackknife = np.square(influence).sum() * (users - 1) / users
    of_heavy_user = (np.square(influence) / shares[0]).sum() / effective**2
    variance = jackknife + _MISSING_HEAVY_USERS * of_heavy_user
    return float(stdtrit(effective - 1, 0.975) * np.sqrt(variance))
