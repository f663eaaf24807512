"""One replicate's running statistics by (field, arm), and the beliefs that they give about independent arms."""

import math

from bayesbandit.conjugate.curves import BETA, GAMMA
from bayesbandit.conjugate.normal import student
from bayesbandit.core.arrays import Floats
from bayesbandit.core.leaf import leaf, pasted_leaf

COUNT, TOTAL, SPREAD, RISE, FALL, PRIOR, TALLY_FIELDS = 0, 1, 2, 3, 4, 5, 9
"""RISE and FALL are the CUSUM statistics, and the prior's parameters follow from PRIOR on."""

# A subtraction that leaves less than this share has lost too many digits, and the sum is made afresh.
LEAST_LEFT = 1e-6
_FADED = 1e-12


@pasted_leaf
def add(tally: Floats, arm: int, reward: float) -> None:
    """Welford's update."""
    n = tally[COUNT, arm]
    if n > 0:
        tally[SPREAD, arm] += (reward - tally[TOTAL, arm] / n) ** 2 * (n / (n + 1))
    tally[COUNT, arm] += 1
    tally[TOTAL, arm] += reward


@leaf
def remove(tally: Floats, arm: int, reward: float) -> bool:
    """Undo `add`, and say whether what is left is accurate."""
    n, spread = tally[COUNT, arm] - 1, tally[SPREAD, arm]
    tally[COUNT, arm] = n
    tally[TOTAL, arm] -= reward
    tally[SPREAD, arm] -= (reward - tally[TOTAL, arm] / n) ** 2 * (n / (n + 1))
    return bool(n > 0 and tally[SPREAD, arm] >= LEAST_LEFT * spread)


@leaf
def fade(tally: Floats, discount: float) -> None:
    for arm in range(tally.shape[1]):
        kept = discount if tally[COUNT, arm] > _FADED else 0.0
        for field in range(SPREAD + 1):
            tally[field, arm] *= kept


@leaf
def clear(tally: Floats, arm: int) -> None:
    for field in range(PRIOR):
        tally[field, arm] = 0


@leaf
def pooled_sd(tally: Floats) -> float:
    """The standard deviation of all rewards, which an arm borrows until its own vary. NaN if none do."""
    count, total, spread = 0.0, 0.0, 0.0
    for arm in range(tally.shape[1]):
        count += tally[COUNT, arm]
        total += tally[TOTAL, arm]
    for arm in range(tally.shape[1]):
        if tally[COUNT, arm] > 0:
            spread += (
                tally[SPREAD, arm]
                + tally[COUNT, arm] * (tally[TOTAL, arm] / tally[COUNT, arm] - total / count) ** 2
            )
    sd = math.sqrt(spread / count)
    return sd if sd > 1e-13 * abs(total / count) else math.nan


@pasted_leaf
def believe_independent(family: int, tally: Floats, beliefs: Floats) -> None:
    arms = tally.shape[1]
    if family == BETA:
        for arm in range(arms):
            beliefs[0, arm] = tally[PRIOR, arm] + tally[TOTAL, arm]
            beliefs[1, arm] = tally[PRIOR + 1, arm] + (tally[COUNT, arm] - tally[TOTAL, arm])
    elif family == GAMMA:
        for arm in range(arms):
            rate = tally[PRIOR + 1, arm] + tally[COUNT, arm]
            beliefs[0, arm], beliefs[1, arm] = (
                tally[PRIOR, arm] + tally[TOTAL, arm],
                rate if rate > 0 else math.nan,
            )
    else:
        borrowed = -1.0
        for arm in range(arms):
            mean, weight, sd, df = (
                tally[PRIOR, arm],
                tally[PRIOR + 1, arm],
                tally[PRIOR + 2, arm],
                tally[PRIOR + 3, arm],
            )
            location, scale, degrees = student(
                mean, weight, sd, df, tally[COUNT, arm], tally[TOTAL, arm], tally[SPREAD, arm]
            )
            # Otherwise an arm that always pays the same would stay improper, and be tried for ever.
            if math.isnan(scale) and degrees >= 1:
                borrowed = pooled_sd(tally) if borrowed < 0 else borrowed
                scale = borrowed / math.sqrt(weight + tally[COUNT, arm])
            beliefs[0, arm], beliefs[1, arm], beliefs[2, arm] = location, scale, max(degrees, 1.0)
