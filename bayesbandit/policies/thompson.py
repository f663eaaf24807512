"""Policies that follow each arm's posterior probability of being best."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.conjugate.beliefs import CORRELATED, pack, unpack
from bayesbandit.conjugate.curves import STUDENT
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.checks import check_number
from bayesbandit.core.draws import DrawsPosterior
from bayesbandit.core.errors import ModelError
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
        if isinstance(learner, TallyLearner) and learner.family != STUDENT:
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

    def __post_init__(self) -> None:
        check_number("leader_share", self.leader_share, 0, 1)

    def weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        chance = posterior.prob_best(active, sign)
        if (unresolved := active & (chance < UNRESOLVED)).any():
            # A sure leader still needs a challenger, so rank the others by their distance behind it.
            leader, (family, beliefs) = chance.argmax(axis=1, keepdims=True), pack(posterior)
            mean, sd = sign * posterior.mean(), beliefs[:, 1] if family >= STUDENT else posterior.sd()
            with np.errstate(invalid="ignore", divide="ignore"):
                behind = (np.take_along_axis(mean, leader, 1) - mean) / np.hypot(
                    sd, np.take_along_axis(sd, leader, 1)
                )
                nearest = np.min(behind, axis=1, where=unresolved, initial=np.inf, keepdims=True)
                relative = np.nan_to_num(np.exp((nearest**2 - behind**2) / 2), nan=1.0)
            chance = np.where(unresolved, UNRESOLVED * np.minimum(relative, 1), chance)
        return top_two(chance, self.leader_share)
