"""How much each rule favours each arm, given the posterior. Trials and agents share these."""

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.posterior import Posterior


def top_two(prob_best: Floats, leader_share: float = 0.5) -> Floats:
    """Top-two Thompson sampling (Russo 2016): pᵢ (β + (1 − β) Σ_{j≠i} pⱼ / (1 − pⱼ))."""
    # Summing the others' chances stays accurate where 1 − p would round to 0.
    others = 1 - np.eye(prob_best.shape[1])
    odds = prob_best / np.maximum(prob_best @ others, 1e-300)
    return prob_best * (leader_share + (1 - leader_share) * (odds @ others))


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
