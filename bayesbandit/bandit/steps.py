"""Whole steps of an agent with a conjugate model, each in one compiled call.

A live agent makes one step at a time and an experiment makes millions, both from the same `decide`, `learn_one`
and `remember`. Models of independent arms pass None for `factors`, `extent`, `row` and `x`.
"""

import math

import numpy as np

from bayesbandit.bandit.journal import ARM, PROBABILITY, REWARD
from bayesbandit.conjugate.beliefs import OTHER
from bayesbandit.conjugate.linear_factor import believe_linear
from bayesbandit.conjugate.online import FAMILY, UNUSED, learn_one
from bayesbandit.conjugate.tally import believe_independent
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import inlined, leaf, pasted_leaf
from bayesbandit.core.philox import Address
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.support import LARGEST_OUTCOME
from bayesbandit.policies.decide import allows, decide, remember

_ASSIGNMENT = int(Purpose.ASSIGNMENT)


@inlined
def _address(seed: int, step: int, replicate: int) -> Address:
    # A tuple that holds a literal has a type of its own, for which every callee would be compiled again.
    return seed, int(np.int64(_ASSIGNMENT)), step, int(np.int64(replicate))


@pasted_leaf
def believe_one(
    model: Floats,
    tally: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    x: Floats,
    beliefs: Floats,
) -> bool:
    """False for a context that is not finite. Beliefs of the family OTHER come filled in."""
    if factors is not None:
        for value in x:
            if not abs(value) <= LARGEST_OUTCOME:
                return False
        believe_linear(model, tally, factors, extent, x, row, beliefs)
    elif model[FAMILY] != OTHER:
        believe_independent(int(model[FAMILY]), tally, beliefs)
    return True


@leaf
def choose_one(
    model: Floats,
    tally: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    rule: Floats,
    board: Floats,
    x: Floats,
    beliefs: Floats,
    facts: Floats,
    place: int,
    seed: int,
    step: int,
) -> int:
    """Make a decision and log it at this place of a page. Gives −1 for a context that is not finite."""
    family, kept = int(model[FAMILY]), beliefs[min(place, len(beliefs) - 1)]
    if not believe_one(model, tally, factors, extent, row, x, kept):
        return -1
    arm, probability = decide(rule, family, kept, tally, board, _address(seed, step, 0))
    facts[place, ARM], facts[place, PROBABILITY] = arm, probability
    return arm


@leaf
def update_one(
    model: Floats,
    tally: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    rule: Floats,
    board: Floats,
    recent: Floats,
    x: Floats,
    facts: Floats,
    place: int,
    learned: int,
    reward: float,
) -> bool:
    """Learn a logged decision's reward, unless it has one or this one is not allowed."""
    if not (math.isnan(facts[place, REWARD]) and allows(rule, reward)):
        return False
    facts[place, REWARD], arm = reward, int(facts[place, ARM])
    learn_one(model, tally, recent, factors, extent, row, x, learned, arm, reward)
    remember(rule, learned, board, arm, reward, facts[place, PROBABILITY])
    return True


@leaf
def play(
    model: Floats,
    rule: Floats,
    tallies: Floats,
    boards: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    x: Floats,
    recent: Floats,
    beliefs: Floats,
    rewards: Floats,
    batch: int,
    learned: int,
    seed: int,
    start: int,
    replicates: Ints,
    arms: Ints,
    probabilities: Floats,
) -> float:
    """Play rewards by (replicate, step, arm), learning after each batch. Gives NaN, or a reward that is not allowed."""
    family, steps = int(model[FAMILY]), rewards.shape[1]
    for r in range(len(rewards)):
        tally, board = tallies[r], boards[r]
        for first in range(0, steps, batch):
            for n in range(first, min(first + batch, steps)):
                if factors is None:
                    believe_independent(family, tally, beliefs)
                else:
                    believe_linear(model, tally, factors[r], extent[r], x[r, n], row, beliefs)
                address = _address(seed, start + n, replicates[r])
                arms[r, n], probabilities[n] = decide(rule, family, beliefs, tally, board, address)
            for n in range(first, min(first + batch, steps)):
                arm, reward, count = arms[r, n], rewards[r, n, arms[r, n]], learned + n
                if not allows(rule, reward):
                    return math.inf if math.isnan(reward) else float(reward)
                if factors is None:
                    learn_one(model, tally, recent[r], None, UNUSED, UNUSED, UNUSED, count, arm, reward)
                else:
                    learn_one(
                        model, tally, recent[r], factors[r], extent[r], row, x[r, n], count, arm, reward
                    )
                remember(rule, count, board, arm, reward, probabilities[n])
    return math.nan
