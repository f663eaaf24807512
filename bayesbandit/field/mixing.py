"""How well chains have mixed, for thousands of quantities at once and without the wait to import ArviZ."""

import numpy as np
from scipy import fft

from bayesbandit.core.arrays import Floats

_COLUMNS_AT_ONCE = 256


def mixing(draws: Floats) -> tuple[Floats, Floats]:
    """Effective sample size and R-hat of draws by (chain, draw, quantity), with each chain split in two.

    Autocorrelations are summed by Geyer's initial monotone sequence, as in Vehtari et al. (2021).
    """
    half = draws.shape[1] // 4 * 2
    sizes, r_hats = [], []
    for first in range(0, draws.shape[2], _COLUMNS_AT_ONCE):
        part = draws[:, -2 * half :, first : first + _COLUMNS_AT_ONCE]
        part = np.ascontiguousarray(part.reshape(-1, half, part.shape[2]).transpose(2, 0, 1))
        means = part.mean(axis=2, keepdims=True)
        spectrum = fft.rfft(part - means, n=2 * half)
        covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :half] / half
        within = covariance[:, :1] * half / (half - 1)
        pooled = covariance[:, :1] + means.var(axis=1, ddof=1)
        correlation = 1 - (within - covariance) / pooled
        correlation[:, 0] = 1
        pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
        time = np.maximum(2 * np.maximum(pairs, 0).sum(axis=1) - 1, 0.5)
        sizes.append(part.shape[1] * half / time)
        r_hats.append(np.sqrt(pooled / within)[:, 0])
    return np.concatenate(sizes).astype(float), np.concatenate(r_hats).astype(float)
