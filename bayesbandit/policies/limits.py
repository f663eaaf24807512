"""Floors and caps on shares."""

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.jit import kernel

# An arm of weight 0 still takes what the others' caps leave over.
_LEAST_WEIGHT = 1e-30


@kernel
def shares_within(weights: Floats, active: Mask, floor: Floats, cap: Floats) -> Floats:
    """clip(λ × weight, floor, cap) on the active arms, with λ such that each replicate's shares sum to 1.

    All arrays are by (replicate, arm), and the limits must allow a solution. An arm whose floor equals its
    cap has a fixed share. Each pass pins the arms on the side that is exceeded more (Bitran & Hax 1981).
    """
    replicates, arms = weights.shape
    shares, free = np.zeros((replicates, arms)), np.empty(arms, np.bool_)
    for row in range(replicates):
        for arm in range(arms):
            free[arm] = active[row, arm]
        pinned = True
        while pinned:
            rest, total, over, under = 1.0, 0.0, 0.0, 0.0
            for arm in range(arms):
                rest -= 0.0 if free[arm] else shares[row, arm]
                total += max(weights[row, arm], _LEAST_WEIGHT) if free[arm] else 0.0
            for arm in range(arms):
                if free[arm]:
                    shares[row, arm] = rest * (max(weights[row, arm], _LEAST_WEIGHT) / total)
                    over += max(shares[row, arm] - cap[row, arm], 0.0)
                    under += max(floor[row, arm] - shares[row, arm], 0.0)
            pinned = False
            for arm in range(arms):
                limit = cap[row, arm] if over > under else floor[row, arm]
                if free[arm] and (shares[row, arm] > limit if over > under else shares[row, arm] < limit):
                    shares[row, arm], free[arm], pinned = limit, False, True
    return shares
