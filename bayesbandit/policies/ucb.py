"""Optimistic policies: play the arm whose upper bound is highest. t is one more than the rewards that count."""

from dataclasses import dataclass

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.checks import check_number
from bayesbandit.core.learner import Learner
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.support import Support
from bayesbandit.policies import layout
from bayesbandit.policies.base import Policy, check_bounds, refuse_contexts
from bayesbandit.policies.weights import bayes_ucb_index


@dataclass(frozen=True)
class BayesUCB(Policy):
    """The posterior quantile 1 − 1/t (Kaufmann, Cappé & Garivier 2012)."""

    kind = layout.BAYES_UCB

    def weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        return bayes_ucb_index(posterior, step, sign)


@dataclass(frozen=True)
class LinUCB(Policy):
    """The posterior mean plus `alpha` standard deviations (Li, Chu, Langford & Schapire 2010)."""

    alpha: float = 1.0
    kind = layout.LIN_UCB

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, 0, 1e6)

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.alpha, 0.0


@dataclass(frozen=True)
class _FromRewards(Policy):
    def check(self, learner: Learner) -> None:
        refuse_contexts(self, learner, "LinUCB or BayesUCB")


@dataclass(frozen=True)
class UCB1(_FromRewards):
    """mean + scale √(2 ln t / n), for rewards whose range is `scale` (Auer, Cesa-Bianchi & Fischer 2002)."""

    scale: float = 1.0
    kind = layout.UCB1

    def __post_init__(self) -> None:
        check_number("scale", self.scale, 0, 1e100)

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.scale, 0.0


@dataclass(frozen=True)
class UCBV(UCB1):
    """mean + √(2 V E / n) + 3 scale E / n, with E = exploration × ln t (Audibert, Munos & Szepesvári 2009)."""

    exploration: float = 1.2
    kind = layout.UCB_V

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("exploration", self.exploration, 0, 1e6)

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.scale, self.exploration


@dataclass(frozen=True)
class KLUCB(_FromRewards):
    """The largest q with n KL(mean, q) ≤ ln t (Garivier & Cappé 2011). Real rewards must lie within `bounds`."""

    bounds: tuple[float, float] = (0.0, 1.0)
    kind = layout.KL_UCB

    def __post_init__(self) -> None:
        check_bounds(self.bounds)

    def parameters(self, support: Support) -> tuple[float, float]:
        return float(support is Support.COUNT), 0.0

    def reward_bounds(self, support: Support) -> tuple[float, float]:
        return super().reward_bounds(support) if support is Support.COUNT else self.bounds
