"""Find the rating scale, and the values that do not belong on it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnm_core import arrays
from nnm_core.errors import InputError
from nnm_core.ratings import Floats, Ints, Mask
from nnm_core.scale import Scale
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.validate.rejections import Rejections

_STEPS = (1, 0.5, 0.25, 0.1)
_RARE_SHARE = 0.01
_RARE_OFF_STEP = 0.001
_LARGEST_RATING = 1000
_UNRATED_SHARE = 0.1
_STAR_LEVELS, _USUAL_TOPS, _LARGEST_SHORT_SCALE = 5, (5, 7, 10), 20
_LEAST_COUNTS = 20


def reject_non_ratings(
    rejections: Rejections, ratings: Floats, name: str, settings: SourceSettings
) -> None:
    """Set aside the `missing` value and strays. Stop at a rating that breaks a given scale."""
    if settings.missing is not None:
        rejections.add(ratings == settings.missing, f"{settings.missing:g} means not rated")
        if not rejections.kept.any():
            raise InputError(f"{name} holds no ratings but --missing {settings.missing:g}.")
    distinct, counts = tally(
        ratings if rejections.kept.all() else arrays.take(ratings, rejections.kept)
    )
    try:
        stray = find_strays(distinct, counts, settings)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    usual = distinct[~stray]
    low, high = settings.scale or (usual[0], usual[-1])
    faults = {f"outside --scale {low:g} {high:g}": (usual < low) | (usual > high)}
    if settings.step:
        faults[f"not a --step {settings.step:g} from {low:g}"] = ~on_steps(
            usual, low, settings.step
        )
    for fault, wrong in faults.items():
        if wrong.any():
            row = int(np.argmax(np.isin(ratings, usual[wrong]) & rejections.kept))
            raise InputError(
                f"{rejections.raw.place(row)}: the rating {ratings[row]:.12g} is {fault}. Change "
                f'that setting, or give --missing {ratings[row]:.12g} if it means "not rated".'
            )
    if stray.any():
        reason = f"the rating is a stray, off the scale of {infer_scale(usual, settings)}"
        rejections.add(np.isin(ratings, distinct[stray]), reason)


def tally(ratings: Floats) -> tuple[Floats, Ints]:
    """The distinct ratings in ascending order, and how often each occurs."""
    values, counts = (np.asarray(column) for column in pc.value_counts(pa.array(ratings)).flatten())
    # Arrow counts -0.0 apart from 0.0.
    distinct, slots = np.unique(values + 0.0, return_inverse=True)
    return distinct, np.bincount(slots, counts).astype(np.int64)


def on_steps(values: Floats, start: float, step: float) -> Mask:
    steps = (values - start) / step
    return np.asarray(np.abs(steps - np.rint(steps)) < 1e-6)


@np.errstate(over="ignore", invalid="ignore")
def find_strays(values: Floats, counts: Ints, settings: SourceSettings) -> Mask:
    """Which distinct values are slips. Asks where a value is too common to be one."""
    if settings.scale:
        return np.zeros(len(values), bool)
    stray = _above(values, counts) | _above(-values[::-1], counts[::-1], 0)[::-1]
    if _are_counts(values[~stray], counts[~stray]):
        raise InputError(
            f"The ratings run from {values[0]:.12g} to {values[-1]:.12g}, and look like counts of "
            "plays or purchases, which have no noise to correct. If they are ratings, give "
            "--scale, such as --scale 1 100; or choose another column with --rating-column."
        )
    if stray.all() or counts[stray].sum() > max(2, _RARE_SHARE * counts.sum()):
        raise _question(values, counts, int(np.argmax(counts * stray)), "is far from the others")
    usual, usual_counts = values[~stray], counts[~stray]
    if np.abs(usual).max() > _LARGEST_RATING:
        raise InputError(
            f"The ratings run from {usual[0]:.12g} to {usual[-1]:.12g}, which looks like times, "
            "ids or click counts. Choose another column with --rating-column, or confirm them "
            "with --scale."
        )
    if _means_unrated(usual, usual_counts):
        raise _question(values, counts, int(np.argmin(stray)), 'may mean "not rated"')
    if settings.step is None and not on_steps(usual, 0, 0.5).all():
        for step in _STEPS:
            between = ~on_steps(values, 0, step) & ~stray
            if counts[between].sum() <= _RARE_OFF_STEP * counts.sum():
                return stray | between
    return stray


def infer_scale(values: Floats, settings: SourceSettings) -> Scale:
    """The scale of these distinct, ascending ratings."""
    low, high = settings.scale or (float(values[0]), float(values[-1]))
    if settings.step is None:
        return Scale(low, high, _step(np.union1d(values, [low, high]), bool(settings.scale)))
    if settings.step and not on_steps(np.array([high]), low, settings.step).all():
        raise InputError(f"--step {settings.step:g} does not lead from {low:g} to {high:g}.")
    return Scale(low, high, settings.step or None)


def _step(values: Floats, given: bool) -> float | None:
    if len(values) == 2 and not given:
        return round(float(values[1] - values[0]), 10) or None
    if on_steps(values, 0, 1).all():
        # 1, 3, 5 may be a small sample of five stars; 20, 40, 60, 80, 100 is not a sample.
        common = np.gcd.reduce(np.rint(np.diff(values)).astype(np.int64))
        return float(common) if len(values) >= (3 if common >= 5 else 5) and common else 1.0
    gaps = np.diff(values)
    if len(values) >= 5 and np.allclose(gaps, gaps[0], rtol=1e-7, atol=0):
        return round(float(gaps[0]), 12)
    return next((step for step in _STEPS if on_steps(values, 0, step).all()), None)


def _above(values: Floats, counts: Ints, safe_up_to: float = -np.inf) -> Mask:
    """The values above the first gap that is too wide for a scale."""
    below, gaps = values[:-1], np.diff(values)
    share_below = np.cumsum(counts)[:-1] / counts.sum()
    size = np.maximum(np.maximum(np.abs(below), abs(values[0])), 5)
    is_scale = (share_below > 0.5) | (np.arange(len(below)) >= 2)
    far = is_scale & (gaps > 2 * size)
    usual_gap = np.maximum((below - values[0]) / np.maximum(np.arange(len(below)), 1), 1)
    apart = gaps > np.maximum(usual_gap, (below - values[0]) / 4)
    rare = (share_below >= 1 - _RARE_SHARE) & apart & (np.arange(len(below)) >= 2)
    return np.append(False, np.logical_or.accumulate((far | rare) & (values[1:] > safe_up_to)))


def _are_counts(values: Floats, counts: Ints) -> bool:
    """Counts crowd at the low end, or end at no round number."""
    if len(values) <= _STAR_LEVELS or counts.sum() < _LEAST_COUNTS or not 0 <= values[0] <= 2:
        return False
    top = values[-1]
    if (values % 1).any() or top in _USUAL_TOPS or _means_unrated(values, counts):
        return False
    median = values[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    is_crowded = median <= values[0] + (top - values[0]) / 4
    return bool(is_crowded or (top % 5 and median < top / 2 and top > _LARGEST_SHORT_SCALE))


def _means_unrated(values: Floats, counts: Ints) -> bool:
    if len(values) < 4:
        return False
    if values[0] == -1:
        return bool(values[1] > 0 or (values[1] == 0 and values[-1] >= 5))
    return bool(
        values[0] == 0 and counts[0] >= max(10, _UNRATED_SHARE * counts.sum(), 2 * counts[1])
    )


def _question(values: Floats, counts: Ints, odd: int, doubt: str) -> InputError:
    return InputError(
        f"The rating {values[odd]:g} fills {counts[odd] / counts.sum():.1%} of the rows, and "
        f"{doubt}. Give --missing {values[odd]:g} to set those rows aside, or "
        f"--scale {values[0]:g} {values[-1]:g} if it is a real rating."
    )
