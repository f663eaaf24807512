"""Tail probabilities and quantiles that kernels can call."""

import math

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
