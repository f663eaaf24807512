"""Exponential weights, for rewards that an adversary may have chosen.

Each of k arms is played with probability proportional to exp(−η × its estimated total loss).
"""

from dataclasses import dataclass

from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import ModelError
from bayesbandit.core.learner import Learner
from bayesbandit.core.support import Support
from bayesbandit.policies import layout
from bayesbandit.policies.base import Policy, check_bounds, refuse_contexts


@dataclass(frozen=True)
class Exp3(Policy):
    """The chosen arm's loss is estimated as loss / probability. Rewards must lie within `bounds`.

    With a `horizon` n, η = √(2 ln k / (n k)) and the expected regret is at most √(2 n k ln k), in units of the
    bounds' width. Without one, η = √(ln k / (t k)) and it is at most 2 √(t k ln k) at every t.
    """

    horizon: int | None = None
    bounds: tuple[float, float] = (0.0, 1.0)
    kind = layout.EXP3

    def __post_init__(self) -> None:
        check_bounds(self.bounds)
        if self.horizon is not None:
            check_count("horizon", self.horizon, 10**15)

    def check(self, learner: Learner) -> None:
        refuse_contexts(self, learner, "Thompson or LinUCB")
        if (forgetting := getattr(learner, "forgetting", None)) is not None:
            raise ModelError(
                f"{type(self).__name__} keeps its own weights, which {type(forgetting).__name__} would not touch."
            )

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.horizon or 0.0, 0.0

    def reward_bounds(self, support: Support) -> tuple[float, float]:
        return self.bounds


@dataclass(frozen=True)
class Exp3IX(Exp3):
    """Estimates loss / (probability + η / 2), so that the bound holds with high probability (Neu 2015)."""

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.horizon or 0.0, 0.5
