"""Simple policies to measure the others against."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.checks import check_number
from bayesbandit.core.support import Support
from bayesbandit.policies import layout
from bayesbandit.policies.base import Policy


@dataclass(frozen=True)
class Uniform(Policy):
    """Every available arm equally often."""

    kind = layout.UNIFORM


@dataclass(frozen=True)
class Greedy(Policy):
    """The arm with the highest posterior mean."""

    kind = layout.GREEDY


@dataclass(frozen=True)
class EpsilonGreedy(Policy):
    """Any arm at random with chance ε, else the greedy one. With `decay`, the chance is ε min(1, decay / t)."""

    epsilon: float = 0.1
    decay: float | None = None
    kind = layout.GREEDY

    def __post_init__(self) -> None:
        check_number("epsilon", self.epsilon, 0, 1)
        if self.decay is not None:
            check_number("decay", self.decay, 1, 1e15)

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.epsilon, self.decay or np.inf
