"""The exact chance that a binary comparison will be won, as a sum over the events still to come.

The arm's future events x and the control's y are beta-binomial. The final P(arm's rate > control's) rises with x
and falls with y, so one walk along the boundary where it passes the threshold gives the whole double sum. Turning
one non-event into an event changes that probability by k / a for the arm's Beta(a, b), and by −k / c for the
control's Beta(c, d), where

    k = B(a + c, b + d − 1) / (B(a, b) B(c, d))
"""

import math

import numpy as np

from bayesbandit.conjugate.beta_bernoulli import BetaPosterior
from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import inlined, kernel

_NEGLIGIBLE = 1e-7


def chance_of_winning(a: Floats, b: Floats, more: Floats, threshold: float) -> Floats:
    """Arrays are by (comparison, side), with the arm first. `more` outcomes will be added to each Beta(a, b)."""
    n = a + b
    sd = np.sqrt(more * a * b * (n + more) / (n + 1)) / n
    # The walk starts from the fewest events that matter. Few non-events make that tail long.
    first = np.maximum(np.floor(more * a / n - sd * (5 + 10 / np.sqrt(b))), 0)
    start = BetaPosterior(a + first, b + more - first).prob_best(np.ones(a.shape, bool))
    return _walk(a, b, more, first, np.ascontiguousarray(start[:, 0]), threshold)


@inlined
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@inlined
def _beta_binomial(events: float, size: float, a: float, b: float) -> float:
    ways = -_log_beta(events + 1, size - events + 1) - math.log(size + 1)
    return math.exp(ways + _log_beta(a + events, b + size - events) - _log_beta(a, b))


@kernel
def _walk(
    hits: Floats, misses: Floats, more: Floats, first: Floats, start: Floats, threshold: float
) -> Floats:
    chance = np.zeros(len(start))
    for row in range(len(start)):
        x, y, m, n = first[row, 0], first[row, 1], more[row, 0], more[row, 1]
        at_x = _beta_binomial(x, m, hits[row, 0], misses[row, 0])
        at_y = _beta_binomial(y, n, hits[row, 1], misses[row, 1])
        a, b, c, d = hits[row, 0] + x, misses[row, 0] + m - x, hits[row, 1] + y, misses[row, 1] + n - y
        better, k, from_x, from_y = start[row], 0.0, 1.0, 1.0
        while min(from_x, from_y) > _NEGLIGIBLE:
            won = better > threshold
            if won:
                chance[row] += at_y * from_x
            if (y == n) if won else (x == m):
                break
            if k < 1e-250:
                k = math.exp(_log_beta(a + c, b + d - 1) - _log_beta(a, b) - _log_beta(c, d))
            if won:
                better, k, from_y = better - k / c, k * ((a + c) * (d - 1) / ((b + d - 2) * c)), from_y - at_y
                at_y *= (n - y) * c / ((y + 1) * (d - 1))
                y, c, d = y + 1, c + 1, d - 1
            else:
                better, k, from_x = better + k / a, k * ((a + c) * (b - 1) / ((b + d - 2) * a)), from_x - at_x
                at_x *= (m - x) * a / ((x + 1) * (b - 1))
                x, a, b = x + 1, a + 1, b - 1
    return np.minimum(chance, 1.0)
