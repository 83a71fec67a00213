"""The sampler against exact posteriors, and against its promises of sameness."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import gamma, kstest, spearmanr

import nnm_core as nnm
from nnm_core import runtime
from nnm_core.predictors import build
from nnm_core.predictors.bayes import Checkpoint, copies, moods, sample
from nnm_core.predictors.bayes.kernels import draw_owners
from nnm_core.predictors.bayes.population import INTERCEPTS, PRECISIONS, SLOPES, Population
from nnm_core.ratings import Pairs, Ratings
from nnm_core.scale import Scale
from nnm_core.sources.demo import generate

STARS = Scale(1, 5, 1)
NO_MOODS = np.empty(0, np.float32)


def table(users, items, values, scale=STARS, times=None):
    users, items = np.array(users, np.int32), np.array(items, np.int32)
    return Ratings(
        users, items, np.array(values, float), times, scale, users.max() + 2, items.max() + 2
    )


def generated(size, timed=False):
    frame = generate(size)
    times = frame["timestamp"].to_numpy() if timed else None
    return table(frame["user"], frame["item"], frame["rating"], times=times)


def rmse(estimates, truth):
    return np.sqrt(np.mean(np.square(estimates - truth)))


def sides(ratings, factors):
    """For users and for items: a population, and a copy whose levels are the values."""
    users, items = map(copies.number, (ratings.users, ratings.items), ratings.id_hashes())
    both = copies.sorted_copies(ratings, users, items, ratings.values.astype(np.float32))
    return Population(users, factors, True), Population(items, factors, False), *both


def assert_normal(draws, mean, covariance):
    sds = np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(axis=0) - mean) / sds).max() < 0.06
    assert np.abs((np.cov(draws.T) - covariance) / np.outer(sds, sds)).max() < 0.08


def regression(design, targets, weights, prior_mean, prior_precision):
    covariance = np.linalg.inv(design.T * weights @ design + np.diag(prior_precision))
    return covariance @ (design.T * weights @ targets + prior_precision * prior_mean), covariance


@pytest.mark.parametrize(("count", "factors"), [(7, 1), (150, 14), (70, 17)])
def test_a_vector_is_drawn_from_its_exact_posterior(count, factors):
    rng, width = np.random.default_rng(0), factors + 2
    ratings = table(np.zeros(count), np.arange(count), rng.normal(size=count))
    user, items, copy, _ = sides(ratings, factors)
    items.vectors[:, :width], items.traces[:, :width] = rng.normal(size=(2, count, width))
    items.owners.roots[:] = rng.uniform(0.5, 1.5, count)
    user.priors[INTERCEPTS, :width] = rng.normal(size=width)
    user.priors[PRECISIONS, :width] = rng.uniform(1, 9, width)
    user.noise_shape, user.noise_rate = 2e9, 1e9

    draws = []
    for _ in range(15_000):
        draw_owners(copy, user.owners, user.conditions(items, (0, 1), NO_MOODS, rng))
        draws.append(user.vectors[0, :width].copy())
    prior_mean = user.priors[INTERCEPTS] + items.traces.sum(axis=0) / np.sqrt(count)
    exact = regression(
        items.vectors[:, :width].astype(float),
        copy.levels,
        2 * items.owners.roots**2,
        prior_mean[:width],
        user.priors[PRECISIONS, :width],
    )
    assert_normal(np.array(draws[50:]), *exact)
    assert not user.vectors[0, width:].any()


def test_noise_is_drawn_from_its_exact_posterior():
    owners, partners = np.divmod(np.arange(12_000), 3)
    users, items, copy, _ = sides(table(owners, partners, np.tile([1, -2, 0.5], 4000)), 0)
    users.vectors[:] = 0
    given = users.conditions(items, (0, 1), NO_MOODS, np.random.default_rng(0))
    draw_owners(copy, users.owners, given)
    exact = gamma(users.noise_shape + 3 / 2, scale=1 / (users.noise_rate + 5.25 / 2))
    assert kstest(users.owners.roots**2, exact.cdf).pvalue > 0.01


def test_traces_and_vectors_are_drawn_from_their_exact_joint_posterior():
    rated = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]])
    rng = np.random.default_rng(0)
    ratings = table(*np.nonzero(rated), rng.normal(size=rated.sum()))
    users, items, by_user, by_item = sides(ratings, 0)
    # Only the users' biases and the traces that items leave on them move.
    users.free[1:], items.free[:] = 0, 0
    users.priors[PRECISIONS:], items.priors[PRECISIONS:] = 3, 2
    users.noise_shape = users.noise_rate = items.noise_shape = items.noise_rate = 1e9

    draws = []
    for _ in range(30_000):
        draw_owners(by_user, users.owners, users.conditions(items, (0, 1), NO_MOODS, rng))
        draws.append(np.append(users.vectors[:, 0], items.traces[:, 0]))
        given = items.conditions(users, (0, 1), NO_MOODS, rng)
        longest = given._replace(stride=np.float32(1.9), momentum=np.float32(0.9))
        draw_owners(by_item, items.owners, longest)
    counts = np.diff(by_user.starts)
    raters = np.repeat(np.arange(4), counts)
    shares = np.zeros((4, 3))
    shares[raters, by_user.partners] = counts[raters] ** -0.5
    design = np.vstack([np.eye(7)[raters], np.hstack([np.eye(4), -shares])])
    targets, weights = np.append(by_user.levels, [0] * 4), np.repeat([1, 3], [len(raters), 4])
    exact = regression(design, targets, weights, 0, np.repeat([0, 2], [4, 3]))
    assert_normal(np.array(draws[200:]), *exact)


def test_a_prior_follows_the_vectors_that_it_describes():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 30, 3000)
    owners = np.repeat(np.arange(3000), counts)
    partners = np.concatenate([np.arange(count) for count in counts])
    users, *_ = sides(table(owners, partners, np.zeros(len(owners))), 0)
    users.vectors[:, 0] = 0.7 - 0.3 * users.owners.activity + rng.normal(0, 0.5, 3000)
    users.traces[:, 1] = rng.normal(0, 0.1, 3000)
    users.owners.private[:, 1] = users.vectors - users.priors[INTERCEPTS]
    users.draw_prior(rng, keep=False)
    assert users.priors[[INTERCEPTS, SLOPES], 0] == pytest.approx([0.7, -0.3], abs=0.04)
    assert [users.priors[2, 0], users.priors[3, 1]] == pytest.approx([4, 100], rel=0.12)


def test_moods_are_drawn_from_their_exact_posterior():
    targets, masses = np.float32([[1, 2, 0, -1, -3], [1, 2, 3, 0.5, 1]])
    drawn, totals, pulls = np.zeros(2, np.float32), np.zeros(5, np.float32), masses * targets
    rng, draws = np.random.default_rng(0), []
    for _ in range(10_000):
        normals = rng.standard_normal(2, np.float32)
        moods._draw_moods(np.array([0, 3, 5]), drawn, 4.0, normals, pulls, masses, totals)
        draws.append(totals[[0, 4]])
    exact = regression(np.eye(2)[[0, 0, 0, 1, 1]], targets, masses, 0, np.full(2, 4))
    assert_normal(np.array(draws), *exact)


def test_recovers_a_low_rank_table_and_each_users_noise():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(150, 3)) @ rng.normal(size=(3, 100))
    known, noise = rng.random(truth.shape) < 0.5, rng.uniform(0.1, 0.8, 150)
    noisy = truth + noise[:, None] * rng.normal(size=truth.shape)
    posterior = sample(table(*np.nonzero(known), noisy[known], Scale(-30, 30, None)), 0)
    unseen = table(*np.nonzero(~known), truth[~known])
    assert rmse(posterior.predict(unseen.pairs), unseen.values) < 0.2 < 1.5 < truth.std()
    assert spearmanr(posterior.noise()[0][:150], noise).statistic > 0.9
    products = posterior.user_vectors(unseen.users) * posterior.item_vectors(unseen.items)
    means = posterior.predict(unseen.pairs)
    assert posterior.centre + products.sum(axis=1) == pytest.approx(means, abs=1e-4)


@pytest.mark.parametrize("pairs", [([0], [0]), ([0, 0, 1], [0, 1, 1]), (range(40), range(40))])
def test_a_long_chain_on_a_tiny_table_stays_bounded(pairs):
    values = np.random.default_rng(0).integers(1, 6, len(pairs[0]))
    checkpoint = sample(table(*pairs, values), 0, sweeps=600).checkpoint
    assert max(abs(checkpoint.users.traces).max(), abs(checkpoint.items.traces).max()) < 20


def test_a_days_mood_carries_over_to_that_day_alone():
    rng = np.random.default_rng(0)
    users, items = np.divmod(np.arange(3000), 60)
    days, moods = rng.integers(0, 4, 3000), rng.normal(size=(50, 4))
    values = moods[users, days] + rng.normal(0, 0.2, 3000)
    times = days * 86400 * 40 + rng.integers(0, 86400, 3000) - 86400 * 80
    ratings, tested = table(users, items, values, Scale(-9, 9, None), times), rng.random(3000) < 0.2
    model, test = build("bayes").fit(ratings.take(~tested)), ratings.take(tested)
    assert rmse(model.predict(test.pairs), test.values) < 0.3
    untimed = model.predict(Pairs(test.users, test.items))
    assert rmse(untimed, test.values) > 0.7
    assert np.array_equal(model.predict(replace(test.pairs, times=test.times + 10**9)), untimed)


@pytest.mark.parametrize("timed", [False, True])
def test_row_order_codes_threads_memory_and_units_do_not_matter(timed):
    ratings, rng = generated(300_000, timed), np.random.default_rng(0)
    users, items = (rng.permutation(2000).astype(np.int32) for _ in range(2))
    ids = pa.array(np.argsort(users)).cast(pa.string()), pa.array(np.argsort(items))
    recoded = replace(ratings, users=users[ratings.users], items=items[ratings.items], ids=ids)
    recoded, order = replace(recoded, n_users=2000, n_items=2000), rng.permutation(len(ratings))
    rescaled = replace(ratings, values=ratings.values * 1e6 - 7e6, scale=Scale(-6e6, -2e6, None))

    def estimates(ratings, seed=0, threads=1, **limits):
        with runtime.using(threads=threads, **limits):
            return sample(ratings, seed, sweeps=3).predict(ratings.pairs)

    usual = estimates(ratings)
    assert np.array_equal(estimates(ratings, threads=3, memory_limit="10MB"), usual)
    assert np.array_equal(estimates(recoded.take(order)), usual[order])
    assert (estimates(rescaled) + 7e6) / 1e6 == pytest.approx(usual, abs=0.01)
    assert not np.array_equal(estimates(ratings, seed=1), usual)


def test_ratings_between_the_scales_steps_are_not_rounded():
    ratings = table([0, 0, 1], [0, 1, 1], [1, 2.25, 5])
    levels, lowest, step = copies.as_levels(ratings)
    assert list(lowest + step * levels) == [1, 2.25, 5]
    assert copies.as_levels(replace(ratings, values=np.array([1.0, 2, 5])))[0].itemsize == 1


def test_leverage_undoes_a_ratings_own_pull():
    ratings = generated(20_000)
    left_out = np.arange(len(ratings)) % 40 == 0
    test = ratings.take(left_out)
    refit = sample(ratings.take(~left_out), 0).predict(test.pairs)
    mean, variance, noise = sample(ratings, 0).moments(test.users, test.items)
    expected = test.values + (mean - test.values) / (1 - variance / noise)
    assert rmse(expected, refit) < 0.8 * rmse(mean, refit)
    assert rmse(expected, test.values) == pytest.approx(rmse(refit, test.values), rel=0.03)


@pytest.fixture(scope="module")
def yesterday(tmp_path_factory):
    """A table, which of its rows were there yesterday, and that fit after a trip to disk."""
    ratings, folder = generated(30_000), tmp_path_factory.mktemp("state")
    newcomer = np.bincount(ratings.users).argmax()
    known = (np.arange(len(ratings)) < 29_800) & (ratings.users != newcomer)
    posterior, stored = sample(ratings.take(known), 0), {}
    for name, state in posterior.checkpoint.to_tables().items():
        pq.write_table(state, folder / name, row_group_size=100)
        stored[name] = pq.read_table(folder / name)
    return ratings, known, posterior, Checkpoint.from_tables(stored)


def test_an_unchanged_table_gets_the_same_numbers_without_a_sweep(yesterday):
    ratings, known, posterior, stored = yesterday
    same = ratings.take(known)
    again = sample(same, 0, stored, np.ones(len(same), bool))
    assert again.checkpoint.sweeps == stored.sweeps
    pairs = ratings.users, ratings.items
    assert np.array_equal(again.moments(*pairs), posterior.moments(*pairs))
    assert Checkpoint.from_tables({}) is None


def test_a_continued_chain_is_short_and_steady_and_learns_the_new_rows(yesterday):
    ratings, known, posterior, stored = yesterday
    continued = sample(ratings, 0, stored, known)
    before, after, fresh = (
        fit.predict(ratings.pairs) for fit in (posterior, continued, sample(ratings, 1))
    )
    assert continued.checkpoint.sweeps - stored.sweeps <= stored.sweeps / 4
    assert rmse(after[known], before[known]) < 0.75 * rmse(fresh[known], before[known])
    assert rmse(after[~known], fresh[~known]) < 0.4 * rmse(before[~known], fresh[~known])


def test_a_mostly_changed_table_starts_afresh(yesterday):
    ratings, known, _, stored = yesterday
    reversed_ = replace(ratings, values=6 - ratings.values)
    continued = sample(reversed_, 0, stored, known & (ratings.values == 3))
    assert np.array_equal(
        continued.predict(ratings.pairs), sample(reversed_, 0).predict(ratings.pairs)
    )


def test_equal_ratings_are_predicted_as_they_are():
    ratings = table([0, 0, 1], [0, 1, 1], [4, 4, 4])
    assert list(build("bayes").fit(ratings).predict(table([1, 2], [0, 2], [0, 0]).pairs)) == [4, 4]


@pytest.mark.parametrize(("columns", "most"), [(4, 0.874), (3, 0.883)])
def test_accuracy_on_the_publishers_split(data, columns, most):
    train, test = (nnm.read(data / f"ml-100k/u1.{part}") for part in ("base", "test"))
    model = nnm.predictor("bayes").fit(train.iloc[:, :columns])
    assert rmse(model.predict(test.iloc[:, :columns]), test["rating"]) < most
