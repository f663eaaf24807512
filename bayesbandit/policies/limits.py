"""Floors and caps on shares."""

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.jit import kernel, leaf

# An arm of weight 0 still takes what the others' caps leave over.
_LEAST_WEIGHT = 1e-30


@kernel
def shares_within(weights: Floats, active: Mask, floor: Floats, cap: Floats) -> Floats:
    """clip(λ × weight, floor, cap) on the active arms, with λ such that each replicate's shares sum to 1.

    All arrays are by (replicate, arm), and the limits must allow a solution. An arm whose floor equals its
    cap has a fixed share.
    """
    shares, free = np.zeros(weights.shape), np.empty(weights.shape[1])
    for row in range(len(weights)):
        for arm in range(len(free)):
            free[arm] = active[row, arm]
        fill_within(weights[row], floor[row], cap[row], free, shares[row])
    return shares


@leaf
def fill_within(weights: Floats, floor: Floats, cap: Floats, free: Floats, shares: Floats) -> None:
    """One replicate's shares, which start at 0, over the arms where `free` is not 0.

    Each pass pins the arms on the side that is exceeded more (Bitran & Hax 1981).
    """
    pinned = True
    while pinned:
        rest, total, over, under = 1.0, 0.0, 0.0, 0.0
        for arm in range(len(free)):
            rest -= 0.0 if free[arm] else shares[arm]
            total += max(weights[arm], _LEAST_WEIGHT) if free[arm] else 0.0
        for arm in range(len(free)):
            if free[arm]:
                shares[arm] = rest * (max(weights[arm], _LEAST_WEIGHT) / total)
                over += max(shares[arm] - cap[arm], 0.0)
                under += max(floor[arm] - shares[arm], 0.0)
        pinned = False
        for arm in range(len(free)):
            limit = cap[arm] if over > under else floor[arm]
            if free[arm] and (shares[arm] > limit if over > under else shares[arm] < limit):
                shares[arm], free[arm], pinned = limit, 0, True
