"""Binary outcomes: a Beta(a, b) prior and s events in n give Beta(a + s, b + n − s)."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bayesbandit.conjugate.base import ByArm, ConjugateModel, Parameters, per_draw
from bayesbandit.conjugate.curves import BETA, beta_curves
from bayesbandit.conjugate.independent import IndependentPosterior
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Summaries
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support


@dataclass(frozen=True, eq=False)
class BetaPosterior(IndependentPosterior):
    a: Floats
    b: Floats

    family = BETA

    @property
    def proper(self) -> Mask:
        return np.ones(self.a.shape, bool)

    def mean(self) -> Floats:
        return self.a / (self.a + self.b)

    def sd(self) -> Floats:
        n = self.a + self.b
        return np.sqrt(self.a * self.b / (n + 1)) / n

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray(special.betaincinv(self.a, self.b, level))

    def cdf(self, value: float | Floats) -> Floats:
        return np.asarray(special.betainc(self.a, self.b, np.clip(value, 0, 1)))

    def draw(self, streams: Streams, count: int = 1) -> Floats:
        return streams.beta(per_draw(self.a, count), per_draw(self.b, count))

    def _make_curves(self) -> Floats:
        return beta_curves(self.a.ravel(), self.b.ravel())


@dataclass(frozen=True)
class BetaBernoulli(ConjugateModel):
    """Each arm's event rate has a Beta(a, b) prior, uniform by default."""

    a: ByArm = field(default=1.0, metadata={"range": (1e-3, 1e9)})
    b: ByArm = field(default=1.0, metadata={"range": (1e-3, 1e9)})

    @property
    def support(self) -> Support:
        return Support.BINARY

    def update(self, data: Summaries) -> BetaPosterior:
        return BetaPosterior(self.prior("a") + data.total, self.prior("b") + (data.count - data.total))

    def draw_parameters(self, posterior: Posterior, streams: Streams, count: int) -> Parameters:
        return {"rate": posterior.draw(streams, count)}

    def draw_outcomes(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        return (rng.random(parameters["rate"].shape) < parameters["rate"]).astype(np.int8)

    def log_likelihood(self, parameters: Parameters, outcome: Floats) -> Floats:
        return np.log(np.where(outcome == 1, parameters["rate"], 1 - parameters["rate"]))
