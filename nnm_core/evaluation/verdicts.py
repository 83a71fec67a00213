"""Gains, their 95% intervals, and the verdicts that follow from those."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from nnm_core.ratings import Floats

Verdict = Literal["helped", "hurt", "unclear"]
# With fewer users than this, an interval says nothing.
_LEAST_USERS = 5
_NO_DIFFERENCE = 1e-9


class Gain(NamedTuple):
    """The percentage by which the metric improved, with its 95% interval."""

    gain: float
    gain_low: float
    gain_high: float
    verdict: Verdict

    def columns(self, prefix: str = "") -> dict[str, Any]:
        return {prefix + name: value for name, value in self._asdict().items()}


def paired_gain(raw: Floats, cleaned: Floats) -> Gain:
    """Compare two `Trial.sums`. The interval is paired, and takes users as the independent units.

    It is the delta method on the logarithm of the ratio of mean squared errors, with Student's t.
    """
    from scipy.special import stdtrit

    totals = raw.sum(axis=1), cleaned.sum(axis=1)
    if not (totals[0][1] and totals[1][1]):
        return Gain(0.0 if totals[0][1] == totals[1][1] else np.nan, np.nan, np.nan, "unclear")
    ratio = np.log(totals[1][1] / totals[1][0]) - np.log(totals[0][1] / totals[0][0])
    users = np.count_nonzero(raw[0] + cleaned[0])
    margin = np.nan
    if users >= _LEAST_USERS:
        shares = cleaned / totals[1][:, None] - raw / totals[0][:, None]
        variance = np.square(shares[1] - shares[0]).sum() * users / (users - 1)
        margin = stdtrit(users - 1, 0.975) * np.sqrt(variance)
    best, low, high = (100 * (1 - np.exp(np.add(ratio, [0, margin, -margin]) / 2))).tolist()
    if low > _NO_DIFFERENCE:
        return Gain(best, low, high, "helped")
    return Gain(best, low, high, "hurt" if high < -_NO_DIFFERENCE else "unclear")


def overall(verdicts: Iterable[str]) -> Verdict:
    """Cleaning helped if it helped some model and hurt none."""
    found = set(verdicts)
    return "hurt" if "hurt" in found else "helped" if "helped" in found else "unclear"
