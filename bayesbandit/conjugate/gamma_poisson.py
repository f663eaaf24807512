"""Poisson counts: a Gamma(shape, rate) prior and a total of s in n give Gamma(shape + s, rate + n)."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bayesbandit.conjugate.base import ByArm, ConjugateModel, Parameters, per_draw
from bayesbandit.conjugate.curves import GAMMA, gamma_curves
from bayesbandit.conjugate.independent import IndependentPosterior
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Summaries
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support


@dataclass(frozen=True, eq=False)
class GammaPosterior(IndependentPosterior):
    shape: Floats
    rate: Floats
    """NaN where the posterior is not yet proper."""

    family = GAMMA

    @property
    def proper(self) -> Mask:
        return self.rate > 0

    def mean(self) -> Floats:
        return self.shape / self.rate

    def sd(self) -> Floats:
        return np.sqrt(self.shape) / self.rate

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray(special.gammaincinv(self.shape, level) / self.rate)

    def cdf(self, value: float | Floats) -> Floats:
        return np.asarray(special.gammainc(self.shape, np.maximum(value, 0) * self.rate))

    def draw(self, streams: Streams, count: int = 1) -> Floats:
        return streams.gamma(per_draw(self.shape, count)) / self.rate[:, None]

    def _make_curves(self) -> Floats:
        return gamma_curves(self.shape.ravel(), self.rate.ravel())


@dataclass(frozen=True)
class GammaPoisson(ConjugateModel):
    """Each arm's mean count has a Gamma(shape, rate) prior.

    The default is Jeffreys' prior, which suits counts of any size and is proper after one outcome.
    """

    shape: ByArm = field(default=0.5, metadata={"range": (1e-3, 1e9)})
    rate: ByArm = field(default=0.0, metadata={"range": (0, 1e9)})

    @property
    def support(self) -> Support:
        return Support.COUNT

    def update(self, data: Summaries) -> GammaPosterior:
        rate = self.prior("rate") + data.count
        return GammaPosterior(self.prior("shape") + data.total, np.where(rate > 0, rate, np.nan))

    def draw_parameters(self, posterior: Posterior, streams: Streams, count: int) -> Parameters:
        return {"mean": posterior.draw(streams, count)}

    def draw_outcomes(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.poisson(parameters["mean"]))

    def log_likelihood(self, parameters: Parameters, outcome: Floats) -> Floats:
        mean = parameters["mean"]
        return np.asarray(special.xlogy(outcome, mean) - mean - special.gammaln(outcome + 1))
