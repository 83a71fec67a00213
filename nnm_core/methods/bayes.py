"""Move ratings towards what a Bayesian model expects, where that helps recommenders most."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtr

from nnm_core.findings import Changes, Findings, Scores, phrase
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method, UnchangedRating
from nnm_core.predictors.bayes import sample
from nnm_core.ratings import Codes, Floats, Ints, Ratings
from nnm_core.settings.method import MethodSettings

# Above this, leaving a rating out would magnify the sampler's own error.
_MOST_LEVERAGE = 1 / 3
# Up to this many levels, a user's habit of using or avoiding each one can be learned.
_FEW_LEVELS = 21
# How much of a rating's lean counts when moves are ruled out, and when the rest are ranked.
_LEAN_TO_KEEP, _LEAN_TO_RANK = 1.5, 0.2
# How much the error left in a user's and an item's mean counts, beside a rating's own.
_USER_MEAN, _ITEM_MEAN = 1, 3
# How many ratings a user or item needs for each estimate to count half.
_HABIT_PRIOR, _TASTE_PRIOR, _COMPANY_PRIOR, _MEAN_PRIOR = 5, 10, 3, 10
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the model makes of each rating."""

    #: The value that the other ratings point to, and its standard deviation.
    expected: Floats
    doubt: Floats
    #: Minus the log of the chance of such a rating.
    score: Floats
    #: The best estimate of the noise-free rating, and the standard deviation of the noise.
    fitted: Floats
    noise: Floats
    #: The side of `fitted` on which recommenders learn most from this rating; see `_lean`.
    lean: Floats


class BayesMethod(Method[None, Assessment]):
    def classify(self, problem: Problem) -> None:
        """Any rating may be noise, so all are examined."""

    def repredict(self, problem: Problem, classified: None) -> Assessment:
        return assess(problem.ratings, problem.settings.seed)

    def correct(self, problem: Problem, classified: None, expected: Assessment) -> Findings:
        settings = problem.settings
        return repair(
            problem.ratings, expected, settings.budget, strength(settings), settings.snaps
        )

    def why_unchanged(self, rating: UnchangedRating) -> str:
        assert rating.expected is not None
        value, share = rating.value, strength(rating.settings)
        moved = np.array([value + share * (rating.expected - value)])
        if (rating.scale.snap(moved) if rating.settings.snaps else moved)[0] == value:
            return (
                f"Moving it {share:.0%} of the way to the expected value gives {moved[0]:.3g}, "
                f"which is still {value:g} on this scale."
            )
        return (
            "It is not among the ratings whose correction was expected to help recommenders "
            "most, within the budget."
        )


def strength(settings: MethodSettings) -> float:
    return 0.5 if settings.strength is None else settings.strength


def assess(ratings: Ratings, seed: int) -> Assessment:
    """Fit the model, once for any number of repairs."""
    values, scale = ratings.values, ratings.scale
    if not len(ratings) or values.min() == values.max():
        zeros = np.zeros(len(ratings))
        return Assessment(values, zeros, zeros, values, zeros, zeros)
    # Without times: a passing mood is noise to take out, not something to expect.
    posterior = sample(replace(ratings, times=None), seed)
    fit = posterior.moments(ratings.users, ratings.items)
    # A rating drew the fit towards itself by its leverage. Undoing that leaves it out.
    others = 1 - np.minimum(fit.variance / fit.noise, _MOST_LEVERAGE)
    expected = values + (fit.mean - values) / others
    score = _surprise(ratings, expected, np.sqrt(fit.noise / others))
    return Assessment(
        expected=scale.clip(expected),
        doubt=np.sqrt(fit.variance / others),
        score=score,
        fitted=scale.clip(fit.mean.astype(float)),
        noise=np.sqrt(fit.noise),
        lean=_lean(ratings, fit.mean.astype(float)),
    )


def repair(
    ratings: Ratings, assessment: Assessment, budget: float, strength: float, snap: bool
) -> Findings:
    """Move at most `budget` of the ratings, each `strength` of the way to its expected value."""
    values, scale = ratings.values, ratings.scale
    gaps = assessment.expected - values
    # A move that ends halfway between two steps stops at the nearer to the original.
    moved = scale.snap(values + strength * (1 - 1e-9) * gaps) if snap else values + strength * gaps
    moved = scale.clip(moved)
    rows = _choose(ratings, assessment, moved - values, math.floor(budget * len(ratings)))

    # Numbers are told to the first digit of the usual doubt.
    doubts = assessment.doubt[rows]
    decimals = -math.floor(math.log10(np.median(doubts) or 1)) if len(rows) else 0
    reasons = phrase(
        "Expected {:.12g} ± {:.12g} from the other ratings, so moved to {:.12g}.",
        assessment.expected[rows].round(decimals) + 0.0,  # adding zero turns -0 into 0
        doubts.round(decimals).clip(min=10.0**-decimals),
        moved[rows] if snap and scale.step else moved[rows].round(decimals + 1) + 0.0,
    )
    scores = Scores(np.arange(len(ratings)), assessment.expected, assessment.score)
    return Findings(scores, Changes(rows, moved[rows], reasons))


def _choose(ratings: Ratings, assessment: Assessment, moves: Floats, most: int) -> Ints:
    """The rows, at most `most`, whose moves are expected to do recommenders most good."""
    gaps = assessment.expected - ratings.values
    # A rating that errs a little on the side of its lean teaches more as it is.
    useful = _benefit(moves, gaps + _LEAN_TO_KEEP * assessment.lean) > 0
    waiting = np.flatnonzero(useful & (moves * gaps > 0))
    if len(waiting) <= most:
        return waiting

    errors = assessment.fitted - ratings.values
    chosen = np.zeros(len(ratings), np.bool_)
    # In rounds, so that later moves make up for what earlier ones did to a user's or item's mean.
    for quota in np.diff(np.arange(_ROUNDS + 1) * most // _ROUNDS):
        if quota:
            aims = errors + _LEAN_TO_RANK * assessment.lean
            aims += _USER_MEAN * _means(ratings.users, errors, _MEAN_PRIOR)
            aims += _ITEM_MEAN * _means(ratings.items, errors, _MEAN_PRIOR)
            benefits = _benefit(moves[waiting], aims[waiting]) / assessment.noise[waiting]
            best = waiting[np.argpartition(benefits, -quota)[-quota:]]
            chosen[best] = True
            errors[best] -= moves[best]
            waiting = waiting[~chosen[waiting]]
    return np.flatnonzero(chosen)


def _benefit(moves: Floats, aims: Floats) -> Floats:
    """How far a move cuts the squared distance to its aim. Both start at the rating."""
    return moves * (2 * aims - moves)


def _lean(ratings: Ratings, fitted: Floats) -> Floats:
    """What recommenders underrate in each rating, less what they overrate.

    They underrate taste, which is `fitted` without its user and item effects. They overrate
    company: a user who rated only a few good items looks generous, and likewise for an item.
    """
    sides = ratings.users, ratings.items
    taste, effects = fitted - fitted.mean(), np.zeros((2, len(ratings)))
    for _ in range(4):
        for codes, effect in zip(sides, effects, strict=True):
            means = _means(codes, taste, 0)
            effect += means
            taste -= means
    company = np.zeros(len(ratings))
    for codes, partner_effect in zip(sides, effects[::-1], strict=True):
        counts = np.bincount(codes)[codes]
        taste *= counts / (counts + _TASTE_PRIOR)
        company += _means(codes, partner_effect, _COMPANY_PRIOR) * _COMPANY_PRIOR / counts
    return np.asarray(taste - company)


def _surprise(ratings: Ratings, expected: Floats, spread: Floats) -> Floats:
    """Minus the log of the chance of each rating, given all the others."""
    scale, users = ratings.scale, ratings.users
    if not scale.step or scale.levels > _FEW_LEVELS:
        return np.asarray(-math.log(2) - log_ndtr(-np.abs(ratings.values - expected) / spread))
    levels = np.rint((ratings.values - scale.minimum) / scale.step).astype(np.int8)
    own, total, below = (np.zeros(len(ratings)) for _ in range(3))
    for level in range(int(scale.levels)):
        edge = scale.minimum + (level + 0.5) * scale.step if level < scale.levels - 1 else np.inf
        through = ndtr((edge - expected) / spread)
        chance, below, given = through - below + 1e-12, through, levels == level
        # People favour some levels, such as whole stars: first everyone, and then each user.
        chance *= (given.sum() + _HABIT_PRIOR) / (chance.sum() + _HABIT_PRIOR)
        seen = np.bincount(users, given)[users] - given + _HABIT_PRIOR
        chance *= seen / (np.bincount(users, chance)[users] - chance + _HABIT_PRIOR)
        total += chance
        own[given] = chance[given]
    return np.log(total / own)


def _means(codes: Codes, values: Floats, prior: float) -> Floats:
    """For each row, the mean over its user or item, as if that had `prior` more zeros."""
    means: Floats = np.bincount(codes, values) / np.maximum(np.bincount(codes) + prior, 1)
    return means[codes]
