"""Exact samplers on Philox streams. Each draw owns a slot, and a rejected proposal moves to the next attempt."""

import math

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import kernel
from bayesbandit.core.philox import Address, uniforms

type Key = tuple[int, int, int]
"""Seed, purpose and step: an address without its replicate."""

# Below this mean, walking up the CDF is quicker than rejection, which also needs a mean of 10 or more.
_WALK_BELOW = 14.0


@kernel
def log_gamma(address: Address, slot: int, shape: float) -> float:
    """Log of a Gamma(shape, 1) draw (Marsaglia & Tsang 2000). Small shapes would underflow without the log."""
    d = (shape if shape >= 1 else shape + 1) - 1 / 3
    c = 1 / math.sqrt(9 * d)
    attempt = 0
    while True:
        radius, angle, u, boost = uniforms(address, slot, attempt)
        x = math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * angle)
        v = (1 + c * x) ** 3
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return math.log(d * v) + (0.0 if shape >= 1 else math.log(boost) / shape)
        attempt += 1


@kernel
def binomial(address: Address, slot: int, n: float, chance: float) -> float:
    """A Binomial(n, chance) draw."""
    p = min(chance, 1 - chance)
    if n == 0 or p <= 0:
        rarer = 0.0
    elif n * p < _WALK_BELOW:
        rarer = _binomial_by_walk(uniforms(address, slot, 0)[0], n, p)
    else:
        rarer = _binomial_by_rejection(address, slot, n, p)
    return rarer if chance <= 0.5 else n - rarer


@kernel
def _binomial_by_walk(u: float, n: float, p: float) -> float:
    k, mass, odds = 0.0, math.exp(n * math.log1p(-p)), p / (1 - p)
    while u > mass > 0 and k < n:
        u -= mass
        mass *= odds * (n - k) / (k + 1)
        k += 1
    return k


@kernel
def _binomial_by_rejection(address: Address, slot: int, n: float, p: float) -> float:
    """Transformed rejection with squeeze (Hörmann 1993, BTRS)."""
    sd = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * sd
    a = -0.0873 + 0.0248 * b + 0.01 * p
    attempt = 0
    while True:
        u, v, _, _ = uniforms(address, slot, attempt)
        attempt += 1
        edge = 0.5 - abs(u - 0.5)
        k = np.floor((2 * a / edge + b) * (u - 0.5) + n * p + 0.5)
        if k < 0 or k > n:
            continue
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return float(k)
        mode = np.floor((n + 1) * p)
        log_ratio = (k - mode) * math.log(p / (1 - p))
        log_ratio += math.lgamma(mode + 1) + math.lgamma(n - mode + 1)
        log_ratio -= math.lgamma(k + 1) + math.lgamma(n - k + 1)
        if math.log(v * (2.83 + 5.1 / b) * sd / (a / edge**2 + b)) <= log_ratio:
            return float(k)


@kernel
def poisson(address: Address, slot: int, mean: float) -> float:
    """A Poisson draw: a walk up the CDF, or transformed rejection (Hörmann 1993, PTRS)."""
    if mean < _WALK_BELOW:
        u, k, mass = uniforms(address, slot, 0)[0], 0.0, math.exp(-mean)
        while u > mass > 0:
            u -= mass
            k += 1
            mass *= mean / k
        return k
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    attempt = 0
    while math.isfinite(mean):
        u, v, _, _ = uniforms(address, slot, attempt)
        attempt += 1
        edge = 0.5 - abs(u - 0.5)
        k = float(np.floor((2 * a / edge + b) * (u - 0.5) + mean + 0.43))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k < 0 or (edge < 0.013 and v > edge):
            continue
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
        if math.log(height) <= k * math.log(mean) - mean - math.lgamma(k + 1):
            return k
    return mean


@kernel
def fill_uniform(key: Key, replicates: Ints, first_slot: int, slots: int) -> Floats:
    out = np.empty((len(replicates), 4 * slots))
    for row, replicate in enumerate(replicates):
        for slot in range(slots):
            four = uniforms((key[0], key[1], key[2], replicate), first_slot + slot, 0)
            for lane in range(4):
                out[row, 4 * slot + lane] = four[lane]
    return out


@kernel
def fill_log_gamma(key: Key, replicates: Ints, shape: Floats) -> Floats:
    out = np.empty_like(shape)
    for row, replicate in enumerate(replicates):
        for slot in range(shape.shape[1]):
            positive = 0 < shape[row, slot] < np.inf
            address = (key[0], key[1], key[2], replicate)
            out[row, slot] = log_gamma(address, slot, shape[row, slot]) if positive else -np.inf
    return out


@kernel
def fill_binomial(key: Key, replicates: Ints, n: Floats, chance: Floats) -> Floats:
    out = np.empty_like(n)
    for row, replicate in enumerate(replicates):
        for slot in range(n.shape[1]):
            out[row, slot] = binomial(
                (key[0], key[1], key[2], replicate), slot, n[row, slot], chance[row, slot]
            )
    return out


@kernel
def fill_poisson(key: Key, replicates: Ints, mean: Floats) -> Floats:
    out = np.empty_like(mean)
    for row, replicate in enumerate(replicates):
        for slot in range(mean.shape[1]):
            out[row, slot] = poisson((key[0], key[1], key[2], replicate), slot, mean[row, slot])
    return out


@kernel
def fill_multinomial(key: Key, replicates: Ints, n: Floats, shares: Floats) -> Floats:
    out = np.empty_like(shares)
    for row, replicate in enumerate(replicates):
        # Partial sums make the first class with a share take all who are left, whatever the rounding.
        running = 0.0
        for slot in range(shares.shape[1]):
            running += shares[row, slot]
            out[row, slot] = shares[row, slot] / running if running > 0 else 0.0
        left = n[row]
        for slot in range(shares.shape[1] - 1, -1, -1):
            out[row, slot] = binomial((key[0], key[1], key[2], replicate), slot, left, out[row, slot])
            left -= out[row, slot]
    return out
