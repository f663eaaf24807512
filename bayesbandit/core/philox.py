"""Philox4x64-10 (Salmon, Moraes, Dror & Shaw 2011), the generator behind `numpy.random.Philox`, in Numba.

It maps a key and a counter straight to random bits, so any replicate's numbers can be had without
generating anyone else's.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayesbandit.core.jit import inlined

type Address = tuple[int, int, int, int]
"""Seed, purpose, step and replicate: the name of one stream."""

_MULTIPLIERS = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_KEY_STEPS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)


def _type_high_product(_typing: Any, left: Any, right: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(values[0], wide), builder.zext(values[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), emit


_high_product = intrinsic(_type_high_product)


@inlined
def bits(address: Address, slot: int, attempt: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """256 random bits: key (seed, purpose), counter (attempt, slot, step, replicate)."""
    k0, k1 = np.uint64(address[0]), np.uint64(address[1])
    c0, c1, c2, c3 = np.uint64(attempt), np.uint64(slot), np.uint64(address[2]), np.uint64(address[3])
    for _ in range(10):
        c0, c1, c2, c3 = (
            _high_product(_MULTIPLIERS[1], c2) ^ c1 ^ k0,
            _MULTIPLIERS[1] * c2,
            _high_product(_MULTIPLIERS[0], c0) ^ c3 ^ k1,
            _MULTIPLIERS[0] * c0,
        )
        k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
    return c0, c1, c2, c3


@inlined
def unit(word: np.uint64) -> float:
    return (float(np.int64(word >> np.uint64(12))) + 0.5) * 2.0**-52


@inlined
def uniforms(address: Address, slot: int, attempt: int) -> tuple[float, float, float, float]:
    """Four independent uniform numbers, strictly between 0 and 1."""
    a, b, c, d = bits(address, slot, attempt)
    return unit(a), unit(b), unit(c), unit(d)
