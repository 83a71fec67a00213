"""Bayesian matrix factorisation with implicit feedback, fitted by Gibbs sampling."""

import numpy as np
from pydantic import Field

from nnm_core.predictors.bayes.checkpoint import Checkpoint
from nnm_core.predictors.bayes.posterior import Moments, Posterior
from nnm_core.predictors.bayes.sampler import FACTORS, sample
from nnm_core.predictors.protocol import Options, Predictor
from nnm_core.ratings import Floats, Pairs, Ratings

__all__ = ["Bayes", "BayesOptions", "Checkpoint", "Moments", "Posterior", "sample"]


class BayesOptions(Options):
    factors: int = Field(default=FACTORS, ge=0, le=1000)
    #: By default 150, and fewer on tables of millions.
    sweeps: int | None = Field(default=None, ge=1)


class Bayes(Predictor):
    """r = mean + b_u + s_u·c_i + p_u·q_i + the user's mood at that time + noise.

    The estimate is the posterior mean. An unseen user or item is taken to be like the least
    active ones, and a pair with no time gets no mood.
    """

    options_type = BayesOptions
    options: BayesOptions

    def _fit(self, train: Ratings) -> None:
        options = self.options
        self.posterior = sample(train, self.seed, sweeps=options.sweeps, factors=options.factors)

    def _estimate(self, pairs: Pairs) -> Floats:
        return self.posterior.predict(pairs).astype(np.float64)
