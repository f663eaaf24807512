"""When no arm has ever paid as well as the most played one.

A few dull rewards do not rule out a rare large one, but no fitted variance shows that. So until a rival has once
matched the leader's best reward, the rivals are owed min(t / 2, 10 ln t) of the first t rewards between them.
"""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import kernel

_PULLS, _BEST = range(2)
_OWED_PER_LOG = 10.0
_BOOST = 1000.0


def nothing_paid(arms: int) -> Floats:
    """By arm: its count of rewards, and the best of them."""
    return np.tile([0, -np.inf], (arms, 1))


def with_paid(paid: Floats, arm: Ints, gain: Floats) -> Floats:
    paid = paid.copy()
    np.add.at(paid[:, _PULLS], arm, 1)
    np.maximum.at(paid[:, _BEST], arm, gain)
    return paid


@kernel
def boost(paid: Floats) -> Floats:
    """What multiplies the optimism, by (replicate, arm). While pulls are owed, the least known rival wins."""
    factors = np.ones(paid.shape[:2])
    for r in range(len(paid)):
        pulls, best = paid[r, :, _PULLS], paid[r, :, _BEST]
        leader, t = pulls.argmax(), pulls.sum()
        if (best >= best[leader]).sum() == 1 and t - pulls[leader] < min(t / 2, _OWED_PER_LOG * np.log(t)):
            factors[r] = _BOOST
            factors[r, leader] = 1
    return factors
