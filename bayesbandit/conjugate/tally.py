"""One replicate's running statistics by (field, arm), and the beliefs that they give about independent arms."""

import math

from bayesbandit.conjugate.curves import BETA, GAMMA
from bayesbandit.conjugate.normal import student
from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import leaf, pasted_leaf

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
    if n == 0:
        clear(tally, arm)
        return True
    tally[COUNT, arm] = n
    tally[TOTAL, arm] -= reward
    tally[SPREAD, arm] = max(spread - (reward - tally[TOTAL, arm] / n) ** 2 * (n / (n + 1)), 0.0)
    return bool(tally[SPREAD, arm] >= LEAST_LEFT * spread)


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
def borrowed_sd(tally: Floats, arm: int) -> float:
    """What stands in for the spread of an arm whose rewards have not varied. NaN if no others differ from them.

    It is the root mean square of all rewards' departures from this arm's. After n rewards alike, a departure has
    a chance of a few in n at most, so it falls to twice a typical departure over √n.
    """
    own, count, departure, squares = tally[TOTAL, arm] / tally[COUNT, arm], 0.0, 0.0, 0.0
    for other in range(tally.shape[1]):
        n = tally[COUNT, other]
        if n > 0:
            gap = tally[TOTAL, other] / n - own
            count, departure = count + n, departure + n * abs(gap)
            squares += tally[SPREAD, other] + n * gap**2
    sd = min(math.sqrt(squares / count), 2 * squares / departure / math.sqrt(tally[COUNT, arm]))
    return sd if squares > count * (1e-13 * own) ** 2 else math.nan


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
                scale = borrowed_sd(tally, arm) / math.sqrt(weight + tally[COUNT, arm])
            beliefs[0, arm], beliefs[1, arm], beliefs[2, arm] = location, scale, max(degrees, 1.0)
