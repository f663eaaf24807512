"""Policies that follow each arm's posterior probability of being best."""

import math
from dataclasses import dataclass

import numpy as np

from bayesbandit.conjugate.beliefs import CORRELATED, moments, pack, unpack
from bayesbandit.conjugate.curves import BETA, GAMMA, STUDENT, beta_curves, gamma_curves, student_curves
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.conjugate.quadrature import prob_best
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.checks import check_number
from bayesbandit.core.draws import DrawsPosterior
from bayesbandit.core.errors import ModelError
from bayesbandit.core.jit import kernel
from bayesbandit.core.learner import Learner
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support
from bayesbandit.policies.base import Policy
from bayesbandit.policies.layout import THOMPSON
from bayesbandit.policies.weights import top_two

UNRESOLVED = 1e-7
"""Smaller chances of being best than this come out as 0."""


@dataclass(frozen=True)
class Thompson(Policy):
    """Draw once from the posterior and play the draw's best arm (Thompson 1933)."""

    kind = THOMPSON

    def parameters(self, support: Support) -> tuple[float, float]:
        return 1.0, 0.0

    def weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        return posterior.prob_best(active, sign)


@dataclass(frozen=True)
class LinearThompson(Thompson):
    """Thompson sampling from a posterior stretched by `scale` about its mean (Agrawal & Goyal 2013)."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        check_number("scale", self.scale, 1e-6, 1e6)

    def check(self, learner: Learner) -> None:
        if isinstance(learner, TallyLearner) and learner.family not in (STUDENT, CORRELATED):
            raise ModelError("LinearThompson cannot stretch a Beta or Gamma posterior. Use Thompson.")

    def parameters(self, support: Support) -> tuple[float, float]:
        return self.scale, 0.0

    def weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        return (posterior if self.scale == 1 else self._stretched(posterior)).prob_best(active, sign)

    def _stretched(self, posterior: Posterior) -> Posterior:
        family, beliefs = pack(posterior)
        if family in (STUDENT, CORRELATED):
            beliefs[:, 1] *= self.scale
            beliefs[:, 3:] *= self.scale
            return unpack(family, beliefs)
        if not isinstance(posterior, DrawsPosterior):
            same = Streams(0, np.zeros(len(beliefs), np.int64))
            posterior = DrawsPosterior.unweighted(posterior.draw(same, 2000), posterior.method)
        mean = posterior.mean()[:, None]
        rewards = mean + self.scale * (posterior.rewards - mean)
        return DrawsPosterior(rewards, posterior.weights, posterior.failed, posterior.method)


@dataclass(frozen=True)
class TopTwoThompson(Policy):
    """Play a draw's best arm with chance `leader_share`, and otherwise redraw until another wins (Russo 2016).

    It finds the best arm sooner than Thompson sampling, and earns less on the way.
    """

    leader_share: float = 0.5
    kind = THOMPSON

    def __post_init__(self) -> None:
        check_number("leader_share", self.leader_share, 0, 1)

    def parameters(self, support: Support) -> tuple[float, float]:
        return 1.0, 1 - self.leader_share

    def weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        chance = posterior.prob_best(active, sign)
        _rank_challengers(*pack(posterior), active, chance)
        return top_two(chance, float(self.leader_share))


@kernel
def independent_shares(
    family: int, beliefs: Floats, offered: Mask, sign: float, stretch: float, challenge: float
) -> Floats:
    """These policies' `weights` for one decision among independent arms, in one call. NaN if it fails.

    `challenge` is 1 − leader_share. They add up to the share that the arms without a posterior leave over.
    """
    arms, count, judged_count = len(offered), 0, 0
    judged, copy = np.empty((1, arms), np.bool_), np.empty((1, 2, arms))
    for arm in range(arms):
        judged[0, arm] = offered[arm] and not math.isnan(beliefs[1, arm])
        count, judged_count = count + offered[arm], judged_count + judged[0, arm]
        copy[0, 0, arm], copy[0, 1, arm] = beliefs[0, arm], stretch * beliefs[1, arm]
    if family == BETA:
        curves = beta_curves(beliefs[0], beliefs[1])
    elif family == GAMMA:
        curves = gamma_curves(beliefs[0], beliefs[1])
    else:
        curves = student_curves(beliefs[0], copy[0, 1], beliefs[2])
    chance = prob_best(family, curves, judged, sign > 0)
    if challenge:
        _rank_challengers(family, copy, judged, chance)
        chance = top_two(chance, 1 - challenge)
    for arm in range(arms):
        chance[0, arm] *= judged_count / count
    return chance


@kernel
def _rank_challengers(family: int, beliefs: Floats, active: Mask, chance: Floats) -> None:
    """A sure leader still needs a challenger, so arms of no measurable chance go by their distance behind it."""
    behind = np.empty(active.shape[1])
    for row in range(len(active)):
        leader, nearest = chance[row].argmax(), math.inf
        top, top_sd = moments(family, beliefs[row, 0, leader], beliefs[row, 1, leader])
        for arm in range(len(behind)):
            mean, sd = moments(family, beliefs[row, 0, arm], beliefs[row, 1, arm])
            unresolved = active[row, arm] and chance[row, arm] < UNRESOLVED
            behind[arm] = min(abs(top - mean) / math.hypot(sd, top_sd), 1e100) if unresolved else math.inf
            nearest = min(nearest, behind[arm])
        for arm in range(len(behind)):
            if behind[arm] < math.inf:
                chance[row, arm] = UNRESOLVED * math.exp((nearest**2 - behind[arm] ** 2) / 2)
