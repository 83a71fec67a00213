"""Bayesian matrix factorisation with implicit feedback, fitted by Gibbs sampling."""

import numpy as np
from pydantic import Field

from nnm_core.predictors.bayes.checkpoint import Checkpoint
from nnm_core.predictors.bayes.posterior import Moments, Posterior
from nnm_core.predictors.bayes.sampler import FACTORS, sample
from nnm_core.predictors.protocol import Options, Predictor
from nnm_core.ratings import Floats, Pairs, Ratings

__all__ = ["Bayes", "BayesOptions", "Checkpoint", "Moments", "Posterior", "sample"]

_SWEEPS, _FEWEST_SWEEPS = 150, 60
_LARGE = 2_000_000


class BayesOptions(Options):
    factors: int = Field(default=FACTORS, ge=0, le=1000)
    #: By default 150, and fewer on tables of millions, where each draw lies nearer the mean.
    sweeps: int | None = Field(default=None, ge=1)


class Bayes(Predictor):
    """r = mean + b_u + s_u·c_i + p_u·q_i + the user's mood at that time + noise.

    The estimate is the posterior mean. An unseen user or item is taken to be like the least
    active ones, and a pair with no time gets no mood.
    """

    options_type = BayesOptions
    options: BayesOptions

    def _fit(self, train: Ratings) -> None:
        usual = round(_SWEEPS * min(1, _LARGE / len(train)) ** (1 / 3))
        sweeps = self.options.sweeps or max(usual, _FEWEST_SWEEPS)
        self.posterior = sample(train, self.seed, sweeps=sweeps, factors=self.options.factors)

    def _estimate(self, pairs: Pairs) -> Floats:
        return self.posterior.predict(pairs).astype(np.float64)
