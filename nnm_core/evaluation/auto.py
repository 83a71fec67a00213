"""The default: `bayes` at the budget that helps the user's models, or no change at all."""

from statistics import fmean

from nnm_core.evaluation import splits
from nnm_core.evaluation.trial import gain, trials
from nnm_core.ratings import Ratings
from nnm_core.settings.method import MethodSettings

LEAST_RATINGS = 500
_SHARES_OF_BUDGET = (0.25, 0.5, 1.0)


def choose(ratings: Ratings, settings: MethodSettings) -> tuple[MethodSettings, str]:
    """The settings to clean with, from a validation split of `ratings`, and the reason for them."""
    # With no budget nothing changes, and the ratings still get their scores.
    unchanged = settings.model_copy(update={"method": "bayes", "budget": 0.0})
    if len(ratings) < LEAST_RATINGS:
        return (
            unchanged,
            "Nothing was changed: there are too few ratings to tell if cleaning helps.",
        )

    from nnm_core.methods import bayes

    sample = splits.sample_users(ratings, settings.seed)
    train, validation = splits.hold_out(sample, settings.seed, purpose="validation")
    assessment = bayes.assess(train, settings.seed)
    budgets = [share * settings.budget for share in _SHARES_OF_BUDGET]
    repairs = [
        bayes.repair(train, assessment, budget, bayes.strength(settings), settings.snaps).changes
        for budget in budgets
    ]
    tables = [train, *(changes.applied_to(train) for changes in repairs)]
    raw, *cleaned = trials(tables, validation, settings.models, settings.seed)

    helpful = {}
    for budget, results in zip(budgets, cleaned, strict=True):
        gains = [gain(raw[model].errors, results[model].errors) for model in settings.models]
        if any(each.verdict == "helped" for each in gains) and all(g.gain >= 0 for g in gains):
            helpful[budget] = fmean(each.gain for each in gains)
    if not helpful:
        return unchanged, (
            f"Nothing was changed: on validation ratings, no budget up to {settings.budget:.3g} "
            f"clearly helped one of {', '.join(settings.models)} and left none worse."
        )
    best = max(helpful, key=helpful.__getitem__)
    chosen = settings.model_copy(update={"method": "bayes", "budget": best})
    return chosen, f"auto chose bayes with a budget of {best:.3g}, which did best in validation."
