"""The distributions that stand for a neural model's mean and standard deviation."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.conjugate.beta_bernoulli import BetaPosterior
from bayesbandit.conjugate.normal import StudentPosterior
from bayesbandit.core.arrays import Floats
from bayesbandit.core.posterior import Posterior

_NEAREST_TO_CERTAIN = 1e-4


@dataclass(frozen=True, eq=False)
class NeuralPosterior(StudentPosterior):
    source: str

    @property
    def method(self) -> str:
        return self.source


@dataclass(frozen=True, eq=False)
class NeuralRatePosterior(BetaPosterior):
    source: str

    @property
    def method(self) -> str:
        return self.source


def matched(mean: Floats, sd: Floats, binary: bool, method: str) -> Posterior:
    """A normal distribution, or for rates a Beta one, with these moments as nearly as it can have them."""
    if not binary:
        return NeuralPosterior(mean, sd, np.full(mean.shape, np.inf), method)
    margin = np.clip(sd / 2, _NEAREST_TO_CERTAIN, 0.25)
    rate = np.clip(mean, margin, 1 - margin)
    size = np.maximum(rate * (1 - rate) / sd**2 - 1, 2)
    return NeuralRatePosterior(rate * size, (1 - rate) * size, method)
