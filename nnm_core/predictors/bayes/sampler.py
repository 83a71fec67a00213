"""Runs the chain, from the start or from where an earlier run left it."""

import math

import numpy as np

from nnm_core import arrays, runtime
from nnm_core.predictors.bayes import copies
from nnm_core.predictors.bayes.chain import Chain
from nnm_core.predictors.bayes.checkpoint import Checkpoint
from nnm_core.predictors.bayes.posterior import Posterior
from nnm_core.predictors.bayes.record import Record
from nnm_core.predictors.bayes.shards import OWNER_COST
from nnm_core.ratings import Mask, Ratings
from nnm_core.workers import Workers

#: With the two biases, these fill one cache line.
FACTORS = 14
# Cleaning gains as much from 50 sweeps as from 150, so only small tables get the latter: as many
# as fit into this much work, counted in ratings.
_MOST_SWEEPS, _FEWEST_SWEEPS, _WORK = 150, 50, 60_000_000
_STRETCHES = 5
# Shares of the usual sweeps that are dropped, from the start and from a checkpoint.
_BURN_IN, _WARM_BURN_IN = 0.2, 0.05
# With more than this share of the ratings changed, a checkpoint is no help.
_MOST_CHANGED = 0.4


def sample(
    ratings: Ratings,
    seed: int,
    start: Checkpoint | None = None,
    known: Mask | None = None,
    sweeps: int | None = None,
    factors: int = FACTORS,
    workers: Workers | None = None,
) -> Posterior:
    """Fit the model, with moods if the ratings have times.

    Without times the chain can go on from `start`, an earlier fit that saw the `known` rows as
    they are now. Its oldest stretches then give way to new ones: the more of them the more has
    changed, and none if nothing has.
    """
    codes = ratings.users, ratings.items
    users, items = map(copies.number, codes, ratings.id_hashes())
    places = users.places, items.places
    work = len(ratings) + OWNER_COST * (len(users.hashes) + len(items.hashes))
    sweeps = sweeps or min(max(_WORK // work, _FEWEST_SWEEPS), _MOST_SWEEPS)
    burn_in = int(_BURN_IN * sweeps)
    kept = sweeps - burn_in
    lengths = [len(part) for part in np.array_split(range(kept), min(_STRETCHES, kept))]
    records = [Record(side, len(lengths), factors) for side in (users, items)]

    changed = 1.0
    if start and known is not None and ratings.times is None and start.fits(factors, len(lengths)):
        changed = 1 - np.count_nonzero(known) / max(len(ratings), start.users.counts.sum())
        if not changed:
            return Posterior(start, places, [])
    chain = Chain(ratings, users, items, factors, seed)
    if start and known is not None and changed <= _MOST_CHANGED:
        burn_in = math.ceil(_WARM_BURN_IN * sweeps)
        lengths = lengths[-math.ceil(len(lengths) * changed / _MOST_CHANGED) :]
        chain.resume(start)
        for record, old, column in zip(records, (start.users, start.items), codes, strict=True):
            known_counts = arrays.count(arrays.take(column, known), len(record.places))
            record.carry_over(old, known_counts, len(lengths))
    _run(chain, burn_in, lengths, records, workers or Workers())

    checkpoint = Checkpoint(
        records[0].estimates(chain.populations[0], sum(lengths)),
        records[1].estimates(chain.populations[1], sum(lengths)),
        priors=np.array([population.priors for population in chain.populations]),
        factors=factors,
        centre=chain.centre,
        spread=chain.spread,
        sweeps=chain.sweeps,
    )
    moods = chain.moods.means if chain.moods else []
    del chain  # Its copies of the ratings make room for the posterior.
    return Posterior(checkpoint, places, moods)


def _run(
    chain: Chain, burn_in: int, lengths: list[int], records: list[Record], workers: Workers
) -> None:
    """Drop `burn_in` draws, and then fill the records' last stretches, of these `lengths`."""
    with (
        chain.sweeping(workers) as sweep,
        runtime.progress("Sampling", burn_in + sum(lengths)) as advance,
    ):
        for _ in range(burn_in):
            sweep(keep=False)
            advance(1)
        for stretch, length in enumerate(lengths, -len(lengths)):
            for _ in range(length):
                sweep(keep=True)
                advance(1)
            for record, population in zip(records, chain.populations, strict=True):
                record.close_stretch(population, stretch, length)
