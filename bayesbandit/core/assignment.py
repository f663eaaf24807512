"""From shares and uniform numbers to arms, in simulated and real trials alike."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints


def assign(shares: Floats, uniform: Floats) -> Ints:
    """Arms (replicate, participant) for shares (replicate, arm). An arm with no share is never given."""
    bounds = np.cumsum(shares, axis=1)
    bounds /= bounds[:, -1:]
    arm = np.zeros(uniform.shape, np.int16)
    for index in range(shares.shape[1] - 1):
        arm += uniform >= bounds[:, index, None]
    return arm


def block_chances(shares: Floats, owed: Floats, left: int, chances: Floats) -> None:
    """Fill in the next participant's chances, in a permuted block with `left` places still open.

    `owed` is, by arm, the sum of the shares that the stratum's participants had, less those who got the arm.
    Each arm's chance is proportional to its places left, so where size × share is whole this is the usual
    permuted block. Otherwise, and when the shares change, what is owed carries over and keeps the counts within
    about one of their targets. Plain loops let a simulation compile the very code that a real trial runs.
    """
    settled, total = 0.0, 0.0
    for arm in range(len(shares)):
        settled += owed[arm] if shares[arm] > 0 else 0.0
    for arm in range(len(shares)):
        places = owed[arm] + shares[arm] * (left - settled)
        chances[arm] = places if shares[arm] > 0 and places > 1e-9 else 0.0
        total += chances[arm]
    for arm in range(len(shares)):
        chances[arm] /= total
