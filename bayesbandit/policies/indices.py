"""Upper confidence bounds. Each function fills a board's scores, on which the highest wins.

Bayes-UCB and KL-UCB solve an equation for the likeliest winner alone, and then only ask whether each other arm
could beat it. One that could not scores −∞.
"""

import math

import numpy as np

from bayesbandit.conjugate import tails
from bayesbandit.conjugate.curves import BETA, GAMMA
from bayesbandit.conjugate.tally import COUNT, SPREAD, TOTAL
from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import inlined, kernel, leaf, pasted_leaf
from bayesbandit.policies.layout import ACTIVE, FIRST, HIGHEST, LOWEST, SCORE, SECOND, SIGN

# Past this many degrees for each unit of 1 + z², Student's quantiles follow from the normal ones (Fisher 1925).
_MANY_DEGREES = 8.0


@pasted_leaf
def ucb1(rule: Floats, tally: Floats, t: float, board: Floats) -> None:
    """mean + scale √(2 ln t / n)."""
    level = 2 * math.log(t)
    for arm in range(board.shape[1]):
        n = tally[COUNT, arm]
        board[SCORE, arm] = rule[SIGN] * tally[TOTAL, arm] / n + rule[FIRST] * math.sqrt(level / n)


@pasted_leaf
def ucb_v(rule: Floats, tally: Floats, t: float, board: Floats) -> None:
    """mean + √(2 V E / n) + 3 scale E / n, with V the rewards' variance and E = exploration × ln t."""
    level = rule[SECOND] * math.log(t)
    for arm in range(board.shape[1]):
        bonus = math.sqrt(2 * tally[SPREAD, arm] * level) + 3 * rule[FIRST] * level
        board[SCORE, arm] = (rule[SIGN] * tally[TOTAL, arm] + bonus) / tally[COUNT, arm]


@leaf
def kl_ucb(rule: Floats, tally: Floats, t: float, board: Floats) -> None:
    """The most favourable q with n KL(mean, q) ≤ ln t: Poisson's KL for counts, and Bernoulli's otherwise."""
    poisson, level, leader, top = rule[FIRST] > 0, math.log(t), 0, -math.inf
    side = rule[SIGN] if poisson else 1.0
    for arm in range(board.shape[1]):
        p = tally[TOTAL, arm] / tally[COUNT, arm]
        if not poisson:
            p = min(max((p - rule[LOWEST]) / (rule[HIGHEST] - rule[LOWEST]), 0.0), 1.0)
            p = p if rule[SIGN] > 0 else 1 - p
        board[SCORE, arm], room = p, level / tally[COUNT, arm]
        rough = (
            side * p
            + math.sqrt(2 * room * p * (1 if poisson else 1 - p))
            + room * (0 if poisson else 0.5 - p)
        )
        if board[ACTIVE, arm] and rough > top:
            leader, top = arm, rough
    top = -math.inf
    for turn in range(board.shape[1]):
        arm = leader if turn == 0 else turn - (turn <= leader)
        p, room = board[SCORE, arm], level / tally[COUNT, arm]
        board[SCORE, arm] = -math.inf
        if board[ACTIVE, arm] and (
            side * p >= top or divergence(poisson, p, side * top) <= room * (1 + 1e-6)
        ):
            board[SCORE, arm] = side * kl_bound(poisson, p, room, side)
            top = max(top, board[SCORE, arm])


@kernel
def divergence(poisson: bool, p: float, q: float) -> float:
    first = p * math.log(p / q) if p > 0 else 0.0
    return first + (q - p if poisson else (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0)


@kernel
def kl_bound(poisson: bool, p: float, room: float, side: float) -> float:
    """The q on this side of p with KL(p, q) = room. Newton's steps close in from a bound beyond it."""
    if room == 0 or (p == 1 and not poisson) or (p == 0 and side < 0):
        return p
    above = p + room + math.sqrt(room * (room + 2 * p))
    if not poisson:
        entropy = -p * math.log(p) if p > 0 else 0.0
        q = min(above, p + math.sqrt(room / 2), 1 - (1 - p) * math.exp(-(room + entropy) / (1 - p)))
    else:
        q = above if side > 0 else max(p - math.sqrt(2 * p * room), p * math.exp(-1 - room / p))
    for _ in range(50):
        variance = q if poisson else q * (1 - q)
        step = (divergence(poisson, p, q) - room) * variance / (q - p) if variance > 0 else 0.0
        q -= step
        if not abs(step) > 1e-5 * min(abs(q - p), variance):
            break
    return q


@leaf
def bayes_ucb(rule: Floats, family: int, beliefs: Floats, t: float, board: Floats) -> None:
    """An increasing function of the quantile 1 − 1/t, as `weights.bayes_ucb_index` defines it."""
    sign, log_tail, z = rule[SIGN], -math.log(max(t, 2.0)), -tails.normal_quantile(1 / max(t, 2.0))
    if family not in (BETA, GAMMA):
        degrees, quantile = math.nan, math.nan
        for arm in range(board.shape[1]):
            if beliefs[2, arm] != degrees:
                degrees, quantile = beliefs[2, arm], student_quantile(beliefs[2, arm], log_tail, z)
            board[SCORE, arm] = sign * beliefs[0, arm] + beliefs[1, arm] * quantile
        return
    leader, top = 0, -math.inf
    for arm in range(board.shape[1]):
        a, b, shift = _on_axis(family, beliefs[0, arm], beliefs[1, arm], sign)
        rough = tails.rough_quantile(family, a, b, z) + shift
        if board[ACTIVE, arm] and rough > top:
            leader, top = arm, rough
    for turn in range(board.shape[1]):
        arm = leader if turn == 0 else turn - (turn <= leader)
        a, b, shift = _on_axis(family, beliefs[0, arm], beliefs[1, arm], sign)
        board[SCORE, arm] = -math.inf
        if not board[ACTIVE, arm]:
            continue
        if turn and beliefs[0, arm] == beliefs[0, leader] and beliefs[1, arm] == beliefs[1, leader]:
            board[SCORE, arm] = board[SCORE, leader]
        elif not turn or tails.tail_exceeds(family, a, b, top - shift, log_tail - 1e-4):
            board[SCORE, arm] = tails.upper_quantile(family, a, b, log_tail, z) + shift
            top = max(top, board[SCORE, arm]) if turn else board[SCORE, arm]


@inlined
def _on_axis(family: int, first: float, second: float, sign: float) -> tuple[float, float, float]:
    """The parameters that `tails` takes, and what to add to its u."""
    if family == GAMMA:
        return first, sign, -sign * math.log(second)
    return (first, second, 0.0) if sign > 0 else (second, first, 0.0)


@kernel
def student_quantile(degrees: float, log_tail: float, z: float) -> float:
    s = z * z
    if degrees > _MANY_DEGREES * (1 + s):
        terms = ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160
        terms = terms / degrees + (((3 * s + 19) * s + 17) * s - 15) / 384
        terms = terms / degrees + ((5 * s + 16) * s + 3) / 96
        return z * (1 + (terms / degrees + (s + 1) / 4) / degrees)
    # t = √ν sinh(u / 2), where u is the logit of a Beta(ν / 2, ν / 2) variable.
    return math.sqrt(degrees) * math.sinh(
        tails.upper_quantile(int(np.int64(BETA)), degrees / 2, degrees / 2, log_tail, z) / 2
    )
