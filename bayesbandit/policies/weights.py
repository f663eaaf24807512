"""How much each rule favours each arm, given the posterior. Trials and agents share these."""

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.jit import kernel
from bayesbandit.core.posterior import Posterior


@kernel
def top_two(prob_best: Floats, leader_share: float = 0.5) -> Floats:
    """Top-two Thompson sampling (Russo 2016): pᵢ (β + (1 − β) Σ_{j≠i} pⱼ / (1 − pⱼ))."""
    shares = np.empty(prob_best.shape)
    for row, p in enumerate(prob_best):
        # The leader's 1 − p could round to 0, so its terms are kept apart from the others' sums.
        leader, rest, rest_odds = p.argmax(), 0.0, 0.0
        for arm in range(len(p)):
            if arm != leader:
                rest, rest_odds = rest + p[arm], rest_odds + p[arm] / (1 - p[arm])
        for arm in range(len(p)):
            odds = (
                rest_odds
                if arm == leader
                else p[leader] / max(rest, 1e-300) + rest_odds - p[arm] / (1 - p[arm])
            )
            shares[row, arm] = p[arm] * (leader_share + (1 - leader_share) * odds)
    return shares


def exploration(prob_best: Floats) -> Floats:
    """Exploration sampling (Kasy & Sautmann 2021): pᵢ (1 − pᵢ)."""
    return prob_best * (1 - prob_best)


def bayes_ucb_index(posterior: Posterior, step: float | Floats, sign: int = 1) -> Floats:
    """The quantile 1 − 1/t of sign × reward (Kaufmann, Cappé & Garivier 2012), and the median while t < 2."""
    tail = 1 / np.maximum(step, 2)
    return sign * posterior.quantile(1 - tail if sign > 0 else tail)


def on_highest(index: Floats, active: Mask) -> Floats:
    """All the weight on the active arm with the highest index, split evenly among ties."""
    top = active & (index == index.max(axis=1, where=active, initial=-np.inf, keepdims=True))
    return np.asarray(top / np.maximum(top.sum(axis=1, keepdims=True), 1))
