"""Drawing the logarithm of one standard deviation."""

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import kernel, simd_kernel

# Yields with no noise at all would send a standard deviation to zero.
LOWEST_LOG_SD = -12.0
_FACTORS_PER_LOG = 16


@simd_kernel
def normal_deviance(scale: float, own: Floats, other: Floats, square: Floats) -> float:
    """−2 log ∏ N(√square | 0, scale × own + other), taking few logarithms."""
    total, whole = 0.0, len(own) - len(own) % _FACTORS_PER_LOG
    for j in range(len(own)):
        total += square[j] / (scale * own[j] + other[j])
    for first in range(0, whole, _FACTORS_PER_LOG):
        product = 1.0
        for j in range(_FACTORS_PER_LOG):
            product *= scale * own[np.uint64(first + j)] + other[np.uint64(first + j)]
        total += np.log(product)
    product = 1.0
    for j in range(whole, len(own)):
        product *= scale * own[j] + other[j]
    return float(total + np.log(product))


@kernel
def slice_step(
    x: float,
    width: float,
    means: tuple[Floats, Floats, Floats],
    direct: tuple[float, float],
    prior: tuple[float, float, float],
    rng: Generator,
) -> float:
    """Slice sampling (Neal 2003) of a log deviation x.

    The evidence is `means` for `normal_deviance`, and the (count, sum of squares) of values whose deviation is eˣ.
    The prior is exponential on eˣ, normal on x, or their product: (rate, mean, precision).
    """
    rate, centre, precision = prior
    low = x - width * rng.random()
    high, trial, level = low + width, x, np.nan
    low = max(low, min(x, LOWEST_LOG_SD))
    for _ in range(200):
        sd = np.exp(trial)
        deviance = (
            normal_deviance(sd * sd, *means) + direct[1] / (sd * sd) + precision * (trial - centre) ** 2
        )
        density = -deviance / 2 - (direct[0] - (rate > 0)) * trial - rate * sd
        if np.isnan(level):
            level = density + np.log1p(-rng.random())
        elif density >= level:
            return trial
        elif trial < x:
            low = trial
        else:
            high = trial
        trial = low + (high - low) * rng.random()
    return x


@kernel
def tuned(width: float, jump: float, tuning: bool) -> float:
    return min(max(0.9 * width + 0.8 * abs(jump), 0.01), 8.0) if tuning else width
