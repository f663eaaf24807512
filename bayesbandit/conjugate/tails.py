"""Tail probabilities and quantiles that kernels can call.

Beta and Gamma variables are taken on an axis u where their densities are log-concave, so that Newton's method
on the log of the tail converges from anywhere: u = logit x for Beta(a, b), and u = b log x for Gamma(a, 1),
with b = 1 for its upper tail and −1 for its lower.
"""

import math

from bayesbandit.conjugate.curves import BETA
from bayesbandit.core.jit import kernel

# Acklam's rational approximations.
_CENTRE_TOP = (
    -39.69683028665376,
    220.9460984245205,
    -275.9285104469687,
    138.3577518672690,
    -30.66479806614716,
    2.506628277459239,
)
_CENTRE_BOTTOM = (
    -54.47609879822406,
    161.5858368580409,
    -155.6989798598866,
    66.80131188771972,
    -13.28068155288572,
    1.0,
)
_TAIL_TOP = (
    -7.784894002430293e-3,
    -0.3223964580411365,
    -2.400758277161838,
    -2.549732539343734,
    4.374664141464968,
    2.938163982698783,
)
_TAIL_BOTTOM = (0.0, 7.784695709041462e-3, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0)


@kernel
def normal_cdf(x: float) -> float:
    return math.erfc(-x * math.sqrt(0.5)) / 2


@kernel
def normal_quantile(level: float) -> float:
    """Relative error below 2e-9, and finite at 0 and 1."""
    tail = max(min(level, 1 - level), 1e-300)
    central = tail > 0.02425
    x = (level - 0.5) ** 2 if central else math.sqrt(-2 * math.log(tail))
    top, bottom = 0.0, 0.0
    for power in range(6):
        top = top * x + (_CENTRE_TOP[power] if central else _TAIL_TOP[power])
        bottom = bottom * x + (_CENTRE_BOTTOM[power] if central else _TAIL_BOTTOM[power])
    return top / bottom * (level - 0.5 if central else 1.0 if level < 0.5 else -1.0)


@kernel
def rough_quantile(family: int, a: float, b: float, z: float) -> float:
    """The Cornish-Fisher guess at the u whose normal score is z."""
    first, second = 1 / max(a, 0.5), 1 / max(b, 0.5) if family == BETA else 0.0
    mean = math.log(second / first if family == BETA else 1 / first)
    mean += second * (1 / 2 + second / 12) - first * (1 / 2 + first / 12)
    variance = first * (1 + first / 2) + second * (1 + second / 2)
    third = second**2 * (1 + second) - first**2 * (1 + first)
    side = 1.0 if family == BETA else b
    return side * (mean + third / variance * (z * z - 1) / 6) + z * math.sqrt(variance)


@kernel
def upper_quantile(family: int, a: float, b: float, log_tail: float, z: float) -> float:
    """The u with this log of the tail above it, to a millionth of a standard deviation, by Halley's method."""
    u, log_norm = rough_quantile(family, a, b, z), _log_norm(family, a, b)
    for _ in range(200):
        log_density, slope, x, rest = _density(family, a, b, u)
        log_density -= log_norm
        found = _log_tail(family, a, b, x, rest, log_density)
        hazard = math.exp(log_density - found)
        step = (found - log_tail) / hazard
        bend = step * (slope + hazard) / 2
        step = step / (1 + bend) if abs(bend) < 0.5 else step
        if abs(found - log_tail) < 0.01 and abs(bend) < 0.002 and abs(step) < 0.02:
            return u + step
        u += max(min(step, 1 + abs(u)), -1 - abs(u))
    return u


@kernel
def tail_exceeds(family: int, a: float, b: float, u: float, log_tail: float) -> bool:
    """Whether the log of the tail above u is at least this."""
    log_density, slope, x, rest = _density(family, a, b, u)
    log_density -= _log_norm(family, a, b)
    # Past the mode, a log-concave density's tail is at most density / −slope.
    if log_density == -math.inf or (slope < 0 and log_density - math.log(-slope) < log_tail):
        return slope > 0
    return _log_tail(family, a, b, x, rest, log_density) >= log_tail


@kernel
def _log_norm(family: int, a: float, b: float) -> float:
    return math.lgamma(a) + (math.lgamma(b) - math.lgamma(a + b) if family == BETA else 0.0)


@kernel
def _density(family: int, a: float, b: float, u: float) -> tuple[float, float, float, float]:
    """The log density of u up to its constant, the slope of that, x, and 1 − x."""
    if family != BETA:
        x = math.exp(b * u)
        return a * b * u - x, b * (a - x), x, 1 - x
    odds = math.exp(-abs(u))
    x, rest = (1 / (1 + odds), odds / (1 + odds)) if u > 0 else (odds / (1 + odds), 1 / (1 + odds))
    return (-b * u if u > 0 else a * u) - (a + b) * math.log1p(odds), a * rest - b * x, x, rest


@kernel
def _log_tail(family: int, a: float, b: float, x: float, rest: float, log_density: float) -> float:
    """By the continued fraction 1 / (1 + d₁ / (1 + d₂ / …)) of whichever side of x converges (DLMF 8.9, 8.17)."""
    above = x > (a + 1) / (a + b + 2) if family == BETA else x > a + 1
    wanted = above == (family == BETA or b > 0)
    if family == BETA and above:
        a, b, x = b, a, rest
    top, bottom, last_top, last_bottom = 1.0, 1.0, 0.0, 1.0
    for m in range(100_000):
        if family != BETA and above:
            odd, even = (m + 1 - a) / x, (m + 1) / x
        else:
            odd = -(a + m) * x * (a + b + m if family == BETA else 1.0) / ((a + 2 * m) * (a + 2 * m + 1))
            even = (m + 1) * x * (b - m - 1 if family == BETA else 1.0) / ((a + 2 * m + 1) * (a + 2 * m + 2))
        before = top
        last_top, last_bottom = top + odd * last_top, bottom + odd * last_bottom
        shrink = 1 / (last_bottom + even * bottom)
        top, last_top, last_bottom = (last_top + even * top) * shrink, last_top * shrink, last_bottom * shrink
        if not abs(top - before) > 1e-9 * abs(top):
            break
    side = log_density + math.log(top / (x if family != BETA and above else a))
    return side if wanted else math.log1p(-min(math.exp(side), 1 - 1e-16))
