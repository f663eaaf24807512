"""What every posterior over the arms' expected rewards can answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask, Replicated
from bayesbandit.core.streams import Streams

type Context = Floats | Mapping[str, Floats | Ints]
"""Features by (replicate, feature), or named columns with one value for each replicate."""


@dataclass(frozen=True, eq=False)
class Posterior(Replicated, ABC):
    """Results are by (replicate, arm) unless stated, and mean nothing where `proper` is false.

    `active` masks the arms in question; the others get probability 0. A replicate with no active arm costs
    nothing, which is how a caller skips it.
    """

    @property
    @abstractmethod
    def method(self) -> str:
        """How it was computed: "conjugate", "laplace", "nuts" and so on."""

    @property
    @abstractmethod
    def proper(self) -> Mask:
        """Whether each arm has enough data, or prior, to have a posterior at all."""

    @property
    def failed(self) -> Mask:
        """Whether each replicate's fit failed its checks."""
        return np.zeros(len(self.proper), bool)

    def comparable(self, active: Mask) -> Mask:
        """Whether each replicate's active arms can be compared yet."""
        proper = self.proper
        return np.ones(len(active), bool) if proper.all() else np.asarray((proper | ~active).all(axis=1))

    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def sd(self) -> Floats: ...

    @abstractmethod
    def quantile(self, level: float | Floats) -> Floats:
        """`level` is a number, or broadcasts against (replicate, arm)."""

    @abstractmethod
    def cdf(self, value: float | Floats) -> Floats:
        """P(expected reward ≤ value); `value` broadcasts against (replicate, arm)."""

    @abstractmethod
    def draw(self, streams: Streams, count: int = 1) -> Floats:
        """Joint draws by (replicate, draw, arm)."""

    @abstractmethod
    def prob_best(self, active: Mask, sign: int = 1) -> Floats:
        """P(the arm is the best active one). `sign` is 1 where higher is better, and −1 where lower is."""

    @abstractmethod
    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        """P(sign × (arm − control) > margin), with one control index for each replicate."""

    @abstractmethod
    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        """P(highest − lowest active arm < margin), by replicate."""

    def variable(self, name: str) -> "Posterior | None":
        """The posterior of a model's variable that has one value an arm, or None if it has no such variable."""
        return None

    def at(self, context: Context) -> "Posterior":
        """The posterior of the expected rewards at a context, which models without covariates ignore."""
        return self
