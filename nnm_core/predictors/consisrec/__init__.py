"""ConsisRec (Yang et al. 2021). JAX is imported only when a model is fitted."""

from importlib.util import find_spec

import numpy as np
from pydantic import Field

from nnm_core import runtime
from nnm_core.errors import InputError
from nnm_core.predictors.consisrec.graph import Graph
from nnm_core.predictors.dense import DensePredictor
from nnm_core.predictors.protocol import Options, star_units
from nnm_core.ratings import Codes, Floats, Ratings

MISSING = 'consisrec needs JAX, from the consisrec extra: pip install ".[consisrec]".'
# Each step updates every embedding, so batches grow with the data instead of becoming more.
_BATCHES, _LEAST_BATCH = 64, 128
_ESTIMATED_AT_ONCE = 2048


def is_installed() -> bool:
    return all(map(find_spec, ("jax", "optax")))


class ConsisRecOptions(Options):
    n_factors: int = Field(default=16, ge=1, le=1024)
    n_epochs: int = Field(default=8, ge=1)
    lr_all: float = Field(default=0.02, gt=0, le=0.1)
    reg_all: float = Field(default=0.2, ge=0, le=100)
    #: The most neighbours that a side looks at for one pair, and the share of them that it samples.
    neighbours: int = Field(default=12, ge=1, le=256)
    share: float = Field(default=0.6, gt=0, le=1)


class ConsisRec(DensePredictor):
    """r = h_u · h_i, where h = ReLU(W [e, sum(a_n * e_n)] + b) over sampled neighbours n.

    A neighbour is sampled with probability in proportion to exp(-|q - e_n|²), for the pair's query
    q = ReLU(W [e_u, e_i] + b). The weights a are a softmax of w · [e_n, e_relation], with one
    relation for each rating level. Estimates take the likeliest neighbours instead of a sample.

    Unlike in the paper, the sample comes from a random pool of at most `neighbours`, which bounds
    the cost of a pair, and there are no social links, since no source carries them. An unseen user
    or item has a zero embedding and no neighbours.
    """

    options_type = ConsisRecOptions
    options: ConsisRecOptions

    def __init__(self, options: Options, seed: int) -> None:
        if not is_installed():
            raise InputError(MISSING)
        super().__init__(options, seed)

    def units(self, train: Ratings) -> tuple[float, float]:
        """The network learns on 1 to 5, where a product of ReLUs can reach every rating."""
        return star_units(train.scale)

    def _fit_dense(self, train: Ratings) -> None:
        from nnm_core.predictors.consisrec import network

        options, rng = self.options, np.random.default_rng(self.seed)
        self._graph = graph = Graph(train, options.neighbours, rng)
        stars = train.values.astype(np.float32)
        weights = network.start(graph.n_nodes, options.n_factors, float(stars.mean()), rng)
        state = network.OPTIMISER.init(weights)

        size = network.rounded_up(max(len(train) // _BATCHES, _LEAST_BATCH))
        batches = -(-len(train) // size)
        rates = options.lr_all * np.linspace(1, 0, options.n_epochs * batches, endpoint=False)
        with runtime.progress("Fitting ConsisRec", options.n_epochs) as advance:
            for of_epoch in rates.reshape(-1, batches).tolist():
                # The last batch is filled up from the first, so that all have one shape.
                order = np.resize(rng.permutation(len(train)), (batches, size))
                for rows, rate in zip(order, of_epoch, strict=True):
                    pools = graph.around_ratings(rows, rng)
                    constants = rate, options.reg_all, options.share
                    weights, state = network.step(weights, state, pools, stars[rows], *constants)
                advance(1)
        self._weights = weights

    def _estimate_dense(self, users: Codes, items: Codes) -> Floats:
        from nnm_core.predictors.consisrec import network

        stars = np.empty(len(users))
        for first in range(0, len(users), _ESTIMATED_AT_ONCE):
            rows = np.arange(first, first + _ESTIMATED_AT_ONCE).clip(max=len(users) - 1)
            pools = self._graph.around_pairs(users[rows], items[rows])
            stars[rows] = network.estimate(self._weights, pools, self.options.share)
        return stars
