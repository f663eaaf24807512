"""One decision of one replicate. Live agents, batches and experiments all come through here."""

import math

import numpy as np

from bayesbandit.conjugate.beliefs import OTHER, draw_scores, moments
from bayesbandit.conjugate.tally import COUNT
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import leaf, leaf_part, pasted_leaf
from bayesbandit.core.philox import Address, uniforms
from bayesbandit.core.samplers import Key
from bayesbandit.policies import indices
from bayesbandit.policies.layout import (
    ACTIVE,
    BAYES_UCB,
    CAP,
    EXP3,
    FIRST,
    FLOOR,
    FREE,
    GIVEN,
    GREEDY,
    HIGHEST,
    KIND,
    KL_UCB,
    LIMITED,
    LIN_UCB,
    LOSS,
    LOWEST,
    SCORE,
    SECOND,
    SHARE,
    SIGN,
    THOMPSON,
    UCB1,
    UCB_V,
    UNIFORM,
    WHOLE,
)
from bayesbandit.policies.limits import fill_within

# The slot of the number that picks among shares, clear of those that posterior draws use.
_PICK = 2**40


@pasted_leaf
def decide(
    rule: Floats, family: int, beliefs: Floats, tally: Floats, board: Floats, address: Address
) -> tuple[int, float]:
    """An arm and its probability. A Thompson draw gives NaN, and leaves in `beliefs` what P(best) needs."""
    drawn = rule[KIND] == THOMPSON
    if drawn:
        if _waiting(rule, beliefs, tally, board):
            arm, share = _any_active(board, address)
            if math.isnan(beliefs[1, arm]):
                return arm, share
        winner = _thompson_draw(rule, family, beliefs, board, address)
        if winner >= 0:
            return winner, math.nan
        _share_the_top(board)
    else:
        fill_shares(rule, family, beliefs, tally, board)
    arm, most = 0, 0.0
    for other in range(board.shape[1]):
        arm, most = other if board[SHARE, other] > most else arm, max(most, board[SHARE, other])
    if most < 1:
        left = uniforms(address, _PICK, 0)[0]
        for other in range(board.shape[1]):
            arm = other if (left > 0) & (board[SHARE, other] > 0) else arm
            left -= board[SHARE, other]
    return arm, math.nan if drawn else board[SHARE, arm]


@leaf
def fill_shares(rule: Floats, family: int, beliefs: Floats, tally: Floats, board: Floats) -> None:
    """Every arm's probability. Under an index, arms that it cannot judge yet go first, the least tried of them."""
    kind, arms, t, active = rule[KIND], board.shape[1], 1.0, 0.0
    for arm in range(arms):
        t += tally[COUNT, arm]
        active += board[ACTIVE, arm]
    if kind == EXP3:
        _exponential_weights(rule, t, active, board)
    elif kind == GIVEN:
        _share_by_weight(beliefs, active, board)
    elif kind == UNIFORM or _waiting(rule, beliefs, tally, board):
        for arm in range(arms):
            unjudged = _unjudged(rule, beliefs, tally, arm)
            board[SCORE, arm] = 0 if kind == UNIFORM else -tally[COUNT, arm] if unjudged else -math.inf
        _share_the_top(board)
    else:
        _index_scores(rule, family, beliefs, tally, t, board)
        _share_the_top(board)
    if kind == GREEDY:
        epsilon = rule[FIRST] * min(1.0, rule[SECOND] / t)
        for arm in range(arms):
            board[SHARE, arm] += epsilon * (board[ACTIVE, arm] / active - board[SHARE, arm])
    if rule[LIMITED] or kind == EXP3:
        for arm in range(arms):
            board[SCORE, arm], board[SHARE, arm], board[FREE, arm] = board[SHARE, arm], 0, board[ACTIVE, arm]
        fill_within(board[SCORE], board[FLOOR], board[CAP], board[FREE], board[SHARE])


@pasted_leaf
def _unjudged(rule: Floats, beliefs: Floats, tally: Floats, arm: int) -> bool:
    return bool(tally[COUNT, arm] == 0 if UCB1 <= rule[KIND] <= KL_UCB else math.isnan(beliefs[1, arm]))


@pasted_leaf
def _waiting(rule: Floats, beliefs: Floats, tally: Floats, board: Floats) -> bool:
    waiting = False
    for arm in range(board.shape[1]):
        waiting |= (board[ACTIVE, arm] > 0) & _unjudged(rule, beliefs, tally, arm)
    return waiting


@leaf_part
def _any_active(board: Floats, address: Address) -> tuple[int, float]:
    active, chosen = 0.0, 0
    for arm in range(board.shape[1]):
        active += board[ACTIVE, arm]
    left = uniforms(address, _PICK, 0)[1] * active
    for arm in range(board.shape[1]):
        chosen = arm if (left > 0) & (board[ACTIVE, arm] > 0) else chosen
        left -= board[ACTIVE, arm]
    return chosen, 1 / active


@leaf_part
def _share_by_weight(beliefs: Floats, active: float, board: Floats) -> None:
    """An arm without a posterior gets an equal share, and the others divide the rest by their weights.

    Were it to go first, it would take every request for as long as its rewards were on their way.
    """
    judged, top, total = 0.0, 0.0, 0.0
    for arm in range(board.shape[1]):
        board[FREE, arm] = board[ACTIVE, arm] * (not math.isnan(beliefs[1, arm]))
        judged += board[FREE, arm]
        top = max(top, beliefs[2, arm]) if board[FREE, arm] else top
    for arm in range(board.shape[1]):
        board[SHARE, arm] = beliefs[2, arm] / top if board[FREE, arm] and top > 0 else board[FREE, arm]
        total += board[SHARE, arm]
    for arm in range(board.shape[1]):
        own = board[SHARE, arm] / total * judged if board[FREE, arm] else board[ACTIVE, arm]
        board[SHARE, arm] = own / active


@leaf_part
def _thompson_draw(rule: Floats, family: int, beliefs: Floats, board: Floats, address: Address) -> int:
    """The arm that wins one draw, or −1 for a tie. Arms that were not on offer get NaN as their first field."""
    if rule[FIRST] != 1:
        for field in range(1, len(beliefs)):
            for arm in range(board.shape[1] if field != 2 else 0):
                beliefs[field, arm] *= rule[FIRST]
    draw_scores(family, beliefs, address, board[SCORE])
    winner, top, second, sign = 0, -math.inf, -math.inf, rule[SIGN]
    for arm in range(board.shape[1]):
        score = sign * board[SCORE, arm]
        if not board[ACTIVE, arm] or math.isnan(beliefs[1, arm]):
            beliefs[0, arm], score = 0.0 if board[ACTIVE, arm] else math.nan, -math.inf
        board[SCORE, arm] = score
        winner, top, second = arm if score > top else winner, max(top, score), max(second, min(top, score))
    return winner if top > second else -1


@leaf_part
def _index_scores(rule: Floats, family: int, beliefs: Floats, tally: Floats, t: float, board: Floats) -> None:
    kind = rule[KIND]
    if kind == UCB1:
        indices.ucb1(rule, tally, t, board)
    elif kind == UCB_V:
        indices.ucb_v(rule, tally, t, board)
    elif kind == KL_UCB:
        indices.kl_ucb(rule, tally, t, board)
    elif kind == BAYES_UCB and family != OTHER:
        indices.bayes_ucb(rule, family, beliefs, t, board)
    else:
        for arm in range(board.shape[1]):
            mean, sd = moments(family, beliefs[0, arm], beliefs[1, arm])
            bound = rule[SIGN] * mean + (rule[FIRST] * sd if kind == LIN_UCB else 0.0)
            board[SCORE, arm] = beliefs[2, arm] if kind == BAYES_UCB else bound


@pasted_leaf
def _share_the_top(board: Floats) -> None:
    top, ties = -math.inf, 0.0
    for arm in range(board.shape[1]):
        score = board[SCORE, arm] if board[ACTIVE, arm] else -math.inf
        top = score if score > top else top
    for arm in range(board.shape[1]):
        board[SHARE, arm] = board[ACTIVE, arm] * ((board[SCORE, arm] == top) | (top == -math.inf))
        ties += board[SHARE, arm]
    for arm in range(board.shape[1] if ties > 1 else 0):
        board[SHARE, arm] /= ties


@leaf
def _learning_rate(rule: Floats, t: float, arms: float) -> float:
    """√(2 ln k / (n k)) for a known horizon n, and √(ln k / (t k)) without one."""
    return math.sqrt(math.log(arms) / arms * (2 / rule[FIRST] if rule[FIRST] else 1 / t))


@leaf_part
def _exponential_weights(rule: Floats, t: float, active: float, board: Floats) -> None:
    """exp(−η loss), measured from the least loss so that nothing overflows."""
    rate, least = _learning_rate(rule, t, active), math.inf
    for arm in range(board.shape[1]):
        least = min(least, board[LOSS, arm] if board[ACTIVE, arm] else math.inf)
    for arm in range(board.shape[1]):
        board[SHARE, arm] = math.exp(-rate * (board[LOSS, arm] - least)) if board[ACTIVE, arm] else 0.0


@pasted_leaf
def remember(rule: Floats, learned: int, board: Floats, arm: int, reward: float, probability: float) -> None:
    """Exp3's estimate of the chosen arm's loss: loss / (probability + γ). No other rule has a memory."""
    if rule[KIND] == EXP3:
        gain, active = (reward - rule[LOWEST]) / (rule[HIGHEST] - rule[LOWEST]), 0.0
        for other in range(board.shape[1]):
            active += board[ACTIVE, other]
        gamma = rule[SECOND] * _learning_rate(rule, learned + 1.0, active)
        board[LOSS, arm] += (1 - gain if rule[SIGN] > 0 else gain) / (probability + gamma)


@pasted_leaf
def allows(rule: Floats, reward: float) -> bool:
    inside = rule[LOWEST] <= reward <= rule[HIGHEST]
    return bool(inside and not (rule[WHOLE] and reward != np.floor(reward)))


@leaf
def decide_rows(
    rule: Floats,
    family: int,
    beliefs: Floats,
    tally: Floats,
    board: Floats,
    key: Key,
    replicates: Ints,
    arm: Ints,
    probability: Floats,
) -> None:
    """Beliefs are by (replicate, row, field, arm). Each row is the next step of its replicate's stream."""
    for r in range(len(arm)):
        for n in range(arm.shape[1]):
            address = (key[0], key[1], key[2] + n, replicates[r])
            arm[r, n], probability[r, n] = decide(rule, family, beliefs[r, n], tally[r], board[r], address)


@leaf
def share_rows(
    rule: Floats, family: int, beliefs: Floats, tally: Floats, board: Floats, shares: Floats
) -> None:
    for r in range(len(shares)):
        for n in range(shares.shape[1]):
            fill_shares(rule, family, beliefs[r, n], tally[r], board[r])
            for arm in range(shares.shape[2]):
                shares[r, n, arm] = board[r, SHARE, arm]


@leaf
def remember_rows(
    rule: Floats, learned: int, board: Floats, arm: Ints, reward: Floats, probability: Floats
) -> None:
    for r in range(len(arm)):
        for n in range(arm.shape[1]):
            remember(rule, learned + n, board[r], arm[r, n], reward[r, n], probability[r, n])
