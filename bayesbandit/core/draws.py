"""The posterior that any set of joint draws gives."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.jit import kernel
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams


@dataclass(frozen=True, eq=False)
class DrawsPosterior(Posterior):
    """Weighted draws of the arms' expected rewards."""

    rewards: Floats
    """By (replicate, draw, arm)."""
    weights: Floats
    """By (replicate, draw); each replicate's sum to 1."""
    fit_failed: Mask
    source: str

    @staticmethod
    def unweighted(rewards: Floats, source: str) -> "DrawsPosterior":
        weights = np.full(rewards.shape[:2], 1 / rewards.shape[1])
        return DrawsPosterior(rewards, weights, np.zeros(len(rewards), bool), source)

    @property
    def method(self) -> str:
        return self.source

    @property
    def proper(self) -> Mask:
        return np.ones(self.rewards.shape[::2], bool)

    @property
    def failed(self) -> Mask:
        return self.fit_failed

    def mean(self) -> Floats:
        return self._average(self.rewards)

    def sd(self) -> Floats:
        return np.sqrt(self._average((self.rewards - self.mean()[:, None]) ** 2))

    def quantile(self, level: float | Floats) -> Floats:
        order = np.argsort(self.rewards, axis=1)
        below = np.cumsum(np.take_along_axis(self.weights[..., None], order, axis=1), axis=1)
        rank = (below[:, :-1] < self._by_arm(level)).sum(axis=1, keepdims=True)
        return np.take_along_axis(self.rewards, np.take_along_axis(order, rank, axis=1), axis=1)[:, 0]

    def cdf(self, value: float | Floats) -> Floats:
        return self._chance(self.rewards <= self._by_arm(value))

    def draw(self, streams: Streams, count: int = 1) -> Floats:
        picked = _pick(np.cumsum(self.weights, axis=1), streams.uniform(count))
        return np.take_along_axis(self.rewards, picked[..., None], axis=1)

    def prob_best(self, active: Mask, sign: int = 1) -> Floats:
        return np.minimum(_share_of_wins(self.rewards, self.weights, active, sign), 1)

    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        reference = np.take_along_axis(self.rewards, control[:, None, None], axis=2)
        return self._chance(sign * (self.rewards - reference) > margin) * active

    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        highest = self.rewards.max(axis=2, where=active[:, None], initial=-np.inf, keepdims=True)
        lowest = self.rewards.min(axis=2, where=active[:, None], initial=np.inf, keepdims=True)
        return np.where(active.any(axis=1), self._chance(highest - lowest < margin)[:, 0], 0.0)

    def _average(self, values: Floats | Mask) -> Floats:
        return np.asarray(np.matmul(self.weights[:, None], values, dtype=np.float64)[:, 0])

    def _chance(self, event: Mask) -> Floats:
        # Weights can sum to a hair over 1, which would pass a threshold of 1 that is meant as "never".
        return np.minimum(self._average(event), 1)

    def _by_arm(self, value: float | Floats) -> Floats:
        return np.broadcast_to(value, self.rewards.shape[::2])[:, None]


@kernel
def _pick(cumulative: Floats, uniform: Floats) -> Ints:
    picked = np.empty(uniform.shape, np.int64)
    for replicate in range(len(uniform)):
        picked[replicate] = np.searchsorted(cumulative[replicate, :-1], uniform[replicate], side="right")
    return picked


@kernel
def _share_of_wins(rewards: Floats, weights: Floats, active: Mask, sign: int) -> Floats:
    """Arms that tie in a draw share its weight."""
    wins = np.zeros(active.shape)
    for replicate in range(len(active)):
        arms = np.flatnonzero(active[replicate])
        for draw in range(rewards.shape[1] if len(arms) else 0):
            top, ties = -np.inf, 0
            for arm in arms:
                top = max(top, sign * rewards[replicate, draw, arm])
            for arm in arms:
                ties += sign * rewards[replicate, draw, arm] == top
            share = weights[replicate, draw] / max(ties, 1)
            for arm in arms:
                wins[replicate, arm] += share * (sign * rewards[replicate, draw, arm] == top)
    return wins
