"""exp and log without branches or library calls, so that Numba can run them on several numbers at once."""

import math

import numpy as np

from bayesbandit.core.jit import inlined

_LOG_2 = math.log(2)
_EXP_SERIES = tuple((1 / math.factorial(n + 1), 1 / math.factorial(n)) for n in range(10, -1, -2))
_ATANH_SERIES = tuple((2 / (n + 2), 2 / n) for n in range(17, 0, -4))
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined
def _polynomial(pairs: tuple[tuple[float, float], ...], x: float) -> float:
    """Two terms at a time, highest first, which halves the chain of operations that wait on each other."""
    total, square = 0.0, x * x
    for odd, even in pairs:
        total = total * square + (odd * x + even)
    return total


@inlined
def exp(x: float) -> float:
    """Relative error below 1e-13. The argument is held within ±700."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    rest = x - twos * _LOG_2
    series = _polynomial(_EXP_SERIES, rest)
    return float(series * np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64))


@inlined
def log(x: float) -> float:
    """Relative error below 1e-15, for finite x of at least 1e-307."""
    bits = np.float64(x).view(np.int64)
    twos = np.int32((bits - _BITS_OF_ROOT_HALF) >> 32) >> 20
    mantissa = np.int64(bits - (np.int64(twos) << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(_ATANH_SERIES, ratio * ratio)
    return float(ratio * series + np.int32(twos) * _LOG_2)


@inlined
def softplus(x: float) -> float:
    """log(1 + eˣ)."""
    return (x if x > 0 else 0.0) + log(1 + exp(-abs(x)))


@inlined
def log_gamma(x: float) -> float:
    """log Γ(x) for x > 0, by Stirling's series at x + 6. Absolute error below 1e-9, rounding aside."""
    y = x + 6
    square = 1 / (y * y)
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / y
    rising = x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5)
    return (y - 0.5) * log(y) - y + 0.5 * math.log(2 * math.pi) + series - log(rising)
