"""Exact normal and gamma draws that nearly always need only the random words they are handed.

The rare rejected proposal starts afresh in a slot of the stream that the caller sets aside for it.
"""

import math

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import inlined, kernel
from bayesbandit.core.philox import Address, uniforms, unit
from bayesbandit.core.samplers import log_gamma

_LAYERS, _BASE, _AREA = 256, 3.6541528853610088, 4.92867323399e-3


def _edges() -> Floats:
    """Half-widths of layers of equal area under exp(−x² / 2), from the bottom up (Marsaglia & Tsang 2000)."""
    edges = [_AREA * math.exp(_BASE**2 / 2), _BASE]
    while len(edges) < _LAYERS:
        edges.append(math.sqrt(-2 * math.log(_AREA / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


_EDGES = _edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@inlined
def normal(word: np.uint64, address: Address, spare: int) -> float:
    """A standard normal draw."""
    layer = word & np.uint64(_LAYERS - 1)
    x = (float(np.int64(word) >> 11) + 0.5) * 2.0**-52 * _EDGES[layer]
    return (
        x if abs(x) < _EDGES[layer + np.uint64(1)] else _outside_core(x, int(np.int64(layer)), address, spare)
    )


@kernel
def _outside_core(x: float, layer: int, address: Address, spare: int) -> float:
    attempt = 0
    while True:
        u, radius, angle, _ = uniforms(address, spare, attempt)
        if layer > 0:
            if _HEIGHTS[layer] + u * (_HEIGHTS[layer + 1] - _HEIGHTS[layer]) < math.exp(-x * x / 2):
                return x
            return math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * angle)
        beyond = -math.log(u) / _BASE
        if -2 * math.log(radius) > beyond**2:
            return math.copysign(_BASE + beyond, x)
        attempt += 1


@inlined
def gamma(shape: float, word: np.uint64, other_word: np.uint64, address: Address, spare: int) -> float:
    """A Gamma(shape ≥ 1, 1) draw. It may use two spare slots."""
    d = shape - 1 / 3
    x, u = normal(word, address, spare), unit(other_word)
    v = (1 + x / math.sqrt(9 * d)) ** 3
    # Marsaglia & Tsang's squeeze for d = 2/3, tightened for larger d by Bernoulli's inequality.
    if v > 0 and ((1 - u) * d > 0.0221 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
        return d * v
    return math.exp(log_gamma(address, spare + 1, shape))
