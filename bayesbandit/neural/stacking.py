"""How far to trust the network, and how noisy each arm is, from errors made before each reward was learned.

The prediction is linear + share × (network − linear), with the share of least squared error (Wolpert 1992). A
network that overfits therefore loses its say, and its small training errors are never taken for low noise.
"""

from typing import NamedTuple

import numpy as np

from bayesbandit.core.arrays import Floats, Ints

_LEAST_NOISE = 0.003
_LEAST_SHARE = 0.02
_POOLED_WORTH = 2.0


class Stack(NamedTuple):
    """Variances are in units of the rewards' scale."""

    share: float
    noise: Floats
    pooled_noise: float


def no_errors(arms: int) -> Floats:
    """By arm: the sums of 1, miss², miss × gap and gap²."""
    return np.zeros((arms, 4))


def with_errors(errors: Floats, arm: Ints, miss: Floats, gap: Floats) -> Floats:
    """`miss` is reward − linear, and `gap` is network − linear.

    Old errors are not discounted: an arm that is now played only where it is safe must not look less noisy.
    """
    errors = errors.copy()
    np.add.at(errors, arm, np.array([np.ones(len(arm)), miss * miss, miss * gap, gap * gap]).T)
    return errors


def stack(errors: Floats, scale: float) -> Stack:
    rows, (misses, both, gaps) = errors[:, 0], errors[:, 1:].T / scale / scale
    # Equal shares are the first guess, worth one row.
    doubt = misses.sum() / max(rows.sum(), 1) + 1e-12
    share = float(np.clip((both.sum() + doubt / 2) / (gaps.sum() + doubt), _LEAST_SHARE, 1))
    squares = np.minimum(misses - 2 * share * both + share**2 * gaps, 10 * rows)
    pooled = (squares.sum() + 1) / (rows.sum() + 1)
    noise = (squares + _POOLED_WORTH * pooled) / (rows + _POOLED_WORTH)
    return Stack(share, np.maximum(noise, _LEAST_NOISE), max(float(pooled), _LEAST_NOISE))
