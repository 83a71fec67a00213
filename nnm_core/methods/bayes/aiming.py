"""Measures which moves would help the user's models, and learns that from cheap terms.

A rating's aim is minus half the slope, in that rating, of a model's squared error on unrated pairs.
So a move cuts the error by `2 · move · aim - move² · curvature`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nnm_core import predictors, runtime
from nnm_core.canonical import Sample
from nnm_core.methods.bayes.structure import Structure
from nnm_core.methods.bayes.terms import BIAS_PRIOR, Errors, Terms, shrunk
from nnm_core.predictors.bayes import Posterior
from nnm_core.ratings import Codes, Floats, Ints, Pairs, Ratings
from nnm_core.settings.method import MethodSettings

#: Models are fitted on at most this many ratings.
MOST_RATINGS = 150_000
_SHUFFLES, _WALKS = 2, 2
_TASTE_POWER = 0.7
#: With fewer ratings than this, a user's or an item's tastes hardly reach a model.
FEW_RATINGS = 10
# Keeps the weights modest where two terms are nearly the same.
_RIDGE = 1e-3


class Response(NamedTuple):
    """How a kind of model's predictions follow one rating.

    The user's level follows by `level` / (ratings + `user_prior`), and the item's likewise. The
    user's level then takes back `user_share` of the move from the items that they rated, and the
    item's `item_share` from its users. Tastes follow by `taste` / (ratings + `taste_prior`).
    """

    level: float
    user_prior: float
    item_prior: float
    user_share: float
    item_share: float
    taste: float
    taste_prior: float

    def curvature(self, user_counts: Ints, item_counts: Ints) -> Floats:
        of_user = user_counts / np.square(user_counts + self.user_prior)
        of_item = item_counts / np.square(item_counts + self.item_prior)
        left = 1 - self.user_share / (user_counts + self.user_prior)
        curvature: Floats = of_user + of_item * np.square(left)
        return curvature


NEIGHBOURS = Response(1.4, 0.1, 1, 1, 0, 3, 40)
FACTORS = Response(1, BIAS_PRIOR, BIAS_PRIOR, 0.2, 0.7, 9, 100)


@dataclass(frozen=True, eq=False)
class Aim:
    """The mean aim of the user's models, as weights of `Terms`."""

    responses: list[Response]
    user_weights: Floats
    item_weights: Floats
    taste_weights: Floats
    #: The share of the probes that nobody had rated: 0 where there is nothing left to predict.
    unrated: float
    #: What the terms leave unexplained, for each row of the sample.
    rest: Floats


def learn(
    sample: Sample,
    rows: Ints,
    posterior: Posterior,
    structure: Structure,
    settings: MethodSettings,
) -> Aim:
    """Fit each model once on `sample`, and regress the aims of its `rows` on their terms."""
    ratings, terms = sample.ratings, Terms(sample.ratings, structure.within(sample))
    users, items = ratings.users[rows], ratings.items[rows]
    probes = _probes(ratings, settings.seed)
    goal = posterior.predict(Pairs(sample.users[probes.users], sample.items[probes.items]))
    kinds = {NEIGHBOURS: terms.neighbour_errors(), FACTORS: terms.factor_errors()}
    # Not the check's seed: moves that suit one random start would flatter it.
    seed, engine = (settings.seed + 1) % 2**32, predictors.for_many_fits(settings.engine)
    models = [predictors.build(name, seed, engine) for name in settings.models]

    def measure(model: predictors.Predictor) -> tuple[Response, Floats]:
        errors = ratings.scale.clip(goal.astype(np.float64)) - model.fit(ratings).predict(probes)
        response = min(kinds, key=lambda kind: _unexplained(errors, kinds[kind], probes))
        # The table's mean is held still, so an error that all pairs share is out of reach.
        errors = (errors - errors.mean()) / (_SHUFFLES + _WALKS)
        return response, _aims(response, terms, probes, errors, users, items)

    aimed = [model for model in models if model.predicts_ratings and len(probes) and len(rows)]
    measured = list(runtime.in_threads(measure, aimed))
    aims = sum((each / len(measured) for _, each in measured), np.zeros(len(rows)))

    of_users, of_items = terms.of_levels()
    of_tastes = terms.of_tastes(users, items, terms.structure.matches(users, items))
    design = np.vstack([of_users[:, users], of_items[:, items], of_tastes])
    # einsum and not a matrix product, whose sums may depend on the number of threads.
    gram = np.einsum("an,bn->ab", design, design)
    gram += _RIDGE * np.diag(gram.diagonal())
    weights = np.linalg.lstsq(gram, np.einsum("an,n->a", design, aims), rcond=None)[0]
    rest = np.zeros(len(ratings))
    rest[rows] = aims - np.einsum("an,a->n", design, weights)
    parts = np.split(weights, np.cumsum([len(of_users), len(of_items)]))
    responses = [response for response, _ in measured]
    unrated = len(probes) / (_SHUFFLES + _WALKS) / len(ratings)
    return Aim(responses, parts[0], parts[1], parts[2], unrated, rest)


def _probes(ratings: Ratings, seed: int) -> Pairs:
    """Unrated pairs like those that will be rated next.

    Each rating's user meets the items of random ratings, and of users who also rated this item.
    """
    rng, users, items = np.random.default_rng(seed), ratings.users, ratings.items
    met = [rng.permutation(items) for _ in range(_SHUFFLES)]
    met += [items[_others(users, rng)[_others(items, rng)]] for _ in range(_WALKS)]
    starts = users.astype(np.int64) * ratings.n_items
    keys, rated = np.sort(starts + met, axis=None), np.sort(starts + items)
    keys = keys[rated[np.searchsorted(rated[:-1], keys)] != keys]
    probe_users, probe_items = np.divmod(keys, ratings.n_items)
    return Pairs(probe_users.astype(np.int32), probe_items.astype(np.int32))


def _others(codes: Codes, rng: np.random.Generator) -> Ints:
    """For each row, a random one with the same code."""
    sizes = np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    others: Ints = np.argsort(codes, kind="stable")[starts[codes] + rng.integers(sizes[codes])]
    return others


def _unexplained(errors: Floats, of_levels: Errors, probes: Pairs) -> float:
    return float(np.var(errors - of_levels.users[probes.users] - of_levels.items[probes.items]))


def _aims(
    response: Response, terms: Terms, probes: Pairs, errors: Floats, users: Codes, items: Codes
) -> Floats:
    """Carry the errors on the probes back through `response`, to the pairs `users`, `items`."""
    user_counts, item_counts, structure = terms.user_counts, terms.item_counts, terms.structure
    shape = len(user_counts), len(item_counts)
    matrix = sparse.coo_array((errors, (probes.users, probes.items)), shape)
    user_sizes, item_sizes = user_counts + response.user_prior, item_counts + response.item_prior
    of_users = np.bincount(probes.users, errors, shape[0]) / user_sizes
    of_items = np.bincount(probes.items, errors, shape[1]) / item_sizes
    of_users, of_items = (
        of_users - response.user_share * terms.over_users_items(of_items) / user_sizes,
        of_items - response.item_share * terms.over_items_users(of_users) / item_sizes,
    )
    aims: Floats = response.level * (of_users[users] + of_items[items])
    weights = structure.weights(_TASTE_POWER)
    for by_owner, owners, sizes, partners, tastes in (
        (matrix, users, user_counts, items, structure.item_tastes),
        (matrix.T, items, item_counts, users, structure.user_tastes),
    ):
        rates = response.taste * shrunk(sizes, FEW_RATINGS) / (sizes + response.taste_prior)
        wanted = (by_owner @ tastes) * weights * rates[:, None]
        aims += np.einsum("nk,nk->n", wanted[owners], tastes[partners])
    return aims
