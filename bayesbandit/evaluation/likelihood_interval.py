"""An interval for a ratio of sums, Σ top / Σ bottom, whose terms are skewed, rare or collected adaptively.

It is Owen's empirical likelihood: the furthest ratio under row weights p with −2 Σ log(n pᵢ) ≤ z². Its dual
form needs only that each term has mean 0 given the past, not that rows are independent (Mykland 1995). Each
end is found after adding one row as bad for that end as the log could have held, which is how Clopper and
Pearson's interval differs from an ordinary one.
"""

import numpy as np
from scipy.special import stdtrit

from bayesbandit.core.arrays import Floats

type Term = tuple[float, float]
"""One row's top and bottom."""

_TOLERANCE = 1e-4
_MOST_STEPS = 60


def interval(
    top: Floats, bottom: Floats | None, worst: Term, best: Term, level: float
) -> tuple[float, float]:
    """Without `bottom` the ratio is a mean."""
    critical = float(stdtrit(max(len(top) - 1, 1), (1 + level) / 2))
    return -_upper(-top, bottom, (-worst[0], worst[1]), critical), _upper(top, bottom, best, critical)


def _upper(top: Floats, bottom: Floats | None, extra: Term, critical: float) -> float:
    top = np.append(top, extra[0])
    if bottom is None:
        return float(_tilted(top, critical) @ top)
    bottom = np.append(bottom, extra[1])
    start = ratio = float(top.sum() / bottom.sum())
    for _ in range(_MOST_STEPS):  # Dinkelbach's iteration
        weights = _tilted(top - ratio * bottom, critical)
        before, ratio = ratio, float(weights @ top / (weights @ bottom))
        if ratio - before <= 30 * _TOLERANCE * (ratio - start):
            break
    return ratio


def _tilted(terms: Floats, critical: float) -> Floats:
    """The weights that raise the mean most: pᵢ ∝ 1 / (1 − t dᵢ), for deviations d scaled to at most 1."""
    count, deviation = len(terms), terms - terms.mean()
    if deviation.max() <= 1e-13 * np.abs(terms).max():
        return np.full(count, 1 / count)
    deviation /= deviation.max()
    low, high = 0.0, 1.0
    tilt, last_tilt, last_root = min(critical / float(np.linalg.norm(deviation)), 0.9), 0.0, 0.0
    for _ in range(_MOST_STEPS):  # the secant method, kept within a bracket
        weights = 1 / (1 - tilt * deviation)
        root = np.sqrt(2 * max(count * np.log(weights.mean()) - np.log(weights).sum(), 0))
        if abs(root - critical) < _TOLERANCE * critical or root == last_root or high - low < 1e-13:
            break
        low, high = (tilt, high) if root < critical else (low, tilt)
        step = tilt + (critical - root) * (tilt - last_tilt) / (root - last_root)
        last_tilt, last_root, tilt = tilt, root, step if low < step < high else (low + high) / 2
    return np.asarray(weights / weights.sum())
