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
