"""The default: `bayes` at the budget and strength that help the user's models, or no change."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from nnm_core.evaluation.holdout import Gains, Holdout, Tested
from nnm_core.evaluation.trial import for_many_fits
from nnm_core.ratings import Ratings
from nnm_core.settings.method import STRENGTHS, MethodSettings
from nnm_core.settings.metric import TOP_N

LEAST_RATINGS = 500
NO_SIGNAL = "the ratings hold no signal: no model predicts them better than their plain mean"
_SHARES_OF_BUDGET = (1.0, 0.5, 0.25)
# In per cent. Later ratings come from few users, so a loss this small is within their chance.
_MOST_MEAN_LOSS, _MOST_LOSS = 0.1, 0.3
# In per cent: by how much another cleaning must beat the one in use, to replace it.
_LEAST_ADVANCE = 0.2
# In half-widths of its interval: how far above zero every model's gain must be to end a time
# without cleaning, and for top-N lists, which moves are not aimed at and seldom help.
_CAUTION_TO_START, _CAUTION_FOR_TOP_N = 1.0, 1.5


class Extent(NamedTuple):
    """How many ratings may change, and how far."""

    budget: float
    strength: float


NO_CHANGE = Extent(0.0, STRENGTHS[0])


class Selection(NamedTuple):
    extent: Extent
    reason: str

    def applied_to(self, settings: MethodSettings) -> MethodSettings:
        """With no budget nothing changes, and the ratings still get their scores."""
        return settings.model_copy(update={"method": "bayes", **self.extent._asdict()})


TOO_FEW = Selection(
    NO_CHANGE, "Nothing was changed: there are too few ratings to tell if cleaning helps."
)


def choose(
    ratings: Ratings,
    settings: MethodSettings,
    in_use: Extent | None = None,
    passed_check: bool = False,
) -> Selection:
    """Decide on a validation split of `ratings`. It takes clear evidence to leave `in_use`.

    `passed_check` says that the last check, on still newer ratings, found no harm in it.
    """
    if not settings.budget:
        return Selection(NO_CHANGE, "Nothing was changed: the budget is 0.")
    holdout = Holdout.of(ratings, settings.seed, "validation")
    if len(ratings) < LEAST_RATINGS:
        return TOO_FEW
    settings = for_many_fits(settings)
    raw, cleaned = _validate(holdout, settings)
    if not cleaned or not holdout.has_signal(raw, settings):
        return Selection(NO_CHANGE, f"Nothing was changed, because {NO_SIGNAL}.")

    gains = {extent: _gains(raw, results) for extent, results in cleaned.items()}
    caution = _CAUTION_TO_START if in_use == NO_CHANGE else 0
    if settings.metric in TOP_N:
        caution = _CAUTION_FOR_TOP_N
    helpful = [extent for extent in gains if _helps(gains[extent], caution)]
    excessive = [
        extent
        for extent in gains
        if any(
            _overshoots(gains[extent], _gains(cleaned[gentler], cleaned[extent]))
            for gentler in helpful
            if gentler < extent
        )
    ]
    allowed = [extent for extent in helpful if extent not in excessive]
    best = max(allowed, key=lambda extent: _mean(gains[extent]), default=None)
    may_stay = in_use in gains and (passed_check or in_use not in excessive)
    if in_use and may_stay and not any(_must_stop(each, passed_check) for each in gains[in_use]):
        advance = _gains(cleaned[in_use], cleaned[best or in_use])
        if not (_helps(advance) and _mean(advance) > _LEAST_ADVANCE):
            return Selection(in_use, f"auto kept {_named(in_use)}: nothing did clearly better.")
    if best is None:
        return Selection(
            NO_CHANGE,
            f"Nothing was changed: on validation ratings, no budget up to {settings.budget:.3g} "
            f"clearly helped one of {', '.join(settings.models)} and left none worse.",
        )
    return Selection(best, f"auto chose {_named(best)}, which did best in validation.")


def _validate(
    holdout: Holdout, settings: MethodSettings
) -> tuple[dict[str, Tested], dict[Extent, dict[str, Tested]]]:
    from nnm_core.methods.bayes.assessment import assess
    from nnm_core.methods.bayes.repair import Repairer

    train, assessment = holdout.train, assess(holdout.train, settings.seed)
    if assessment is None:
        return {}, {}
    strengths = STRENGTHS if settings.strength is None else (settings.strength,)
    extents = [Extent(settings.budget, strength) for strength in strengths[1:]]
    extents += [Extent(share * settings.budget, strengths[0]) for share in _SHARES_OF_BUDGET]
    repairer = Repairer(train, assessment, settings)
    tables = [repairer.repair(*extent).applied_to(train) for extent in extents]
    raw, *cleaned = holdout.trials(tables, settings)
    return raw, dict(zip(extents, cleaned, strict=True))


def _gains(before: Mapping[str, Tested], after: Mapping[str, Tested]) -> list[Gains]:
    return [Gains.of(before[model], after[model]) for model in after]


def _helps(gains: list[Gains], caution: float = 0) -> bool:
    """One model clearly gains and none loses, on random or on later ratings."""
    verdicts = {each.verdict for each in gains}
    if "helped" not in verdicts or "hurt" in verdicts:
        return False
    randoms = [each.random for each in gains]
    if any(gain < caution * (gain - low) for gain, low, *_ in randoms):
        return False
    later = [each.later.gain for each in gains if each.later]
    return not later or not (fmean(later) < -_MOST_MEAN_LOSS or min(later) < -_MOST_LOSS)


def _overshoots(gains: list[Gains], against_gentler: list[Gains]) -> bool:
    """A model's gain has passed its peak and gone. On the whole table that becomes a loss."""
    return any(
        own.random.verdict != "helped" and step.random.verdict == "hurt"
        for own, step in zip(gains, against_gentler, strict=True)
    )


def _must_stop(gains: Gains, passed_check: bool) -> bool:
    """One stretch of time can show a small loss that the next does not, as around a premiere."""
    if gains.verdict != "hurt":
        return False
    later = [each for each in (gains.later, gains.returning) if each]
    is_large = any(each.gain_high < -_MOST_LOSS for each in later)
    return gains.random.verdict == "hurt" or is_large or not passed_check


def _mean(gains: list[Gains]) -> float:
    return fmean(each.random.gain for each in gains)


def _named(extent: Extent) -> str:
    return f"bayes with a budget of {extent.budget:.3g} and a strength of {extent.strength:.3g}"
