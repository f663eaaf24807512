"""The compiled steps, with a live agent's arrays as their first arguments."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from bayesbandit.bandit.player import Player
from bayesbandit.bandit.steps import believe_one, choose_one, update_one
from bayesbandit.conjugate.beliefs import OTHER
from bayesbandit.conjugate.online import FAMILY, TallyLearner
from bayesbandit.core.arrays import Floats
from bayesbandit.policies.layout import ACTIVE, FIRST, SECOND, SIGN
from bayesbandit.policies.thompson import independent_shares

_BELIEFS, _FACTS = np.empty((1, 1, 1)), np.empty((1, 1))


def bind_choice(player: Player, like_x: Floats | None) -> Callable[..., int]:
    """A function of (x, beliefs, facts, place, seed, step). It gives −1 where a batch must take over.

    Quadrature is slow to compile, so a rule that needs it goes between two compiled calls and not into one.
    """
    model, policy, rest = _model_arrays(player), (player.rule, player.board[0]), (_BELIEFS, _FACTS, 0, 0, 0)
    if player.compiled:
        return _bound(choose_one, (*model, *policy), (like_x, *rest))
    settings, tally = model[0].copy(), model[1]
    family, settings[FAMILY] = int(settings[FAMILY]), OTHER
    believe = _bound(believe_one, model, (like_x, _BELIEFS[0]))
    choose = _bound(choose_one, (settings, tally, None, None, None, *policy, None), rest)
    active, (sign, stretch, challenge) = player.board[0, ACTIVE], player.rule[[SIGN, FIRST, SECOND]].tolist()

    def choose_by_shares(x: Floats | None, beliefs: Floats, *where: Any) -> int:
        if not believe(x, own := beliefs[0]):
            return -1
        own[2] = independent_shares(family, own, active > 0, sign, stretch, challenge)
        return -1 if math.isnan(sum(own[2].tolist())) else int(choose(beliefs[:1], *where))

    return choose_by_shares


def bind_update(player: Player, like_x: Floats | None) -> Callable[..., bool]:
    """A function of (x, facts, place, learned, reward)."""
    fixed = *_model_arrays(player), player.rule, player.board[0], player.state["recent"][0]
    return _bound(update_one, fixed, (like_x, _FACTS, 0, 0, 0.0))


def _model_arrays(player: Player) -> tuple[Any, ...]:
    assert isinstance(player.learner, TallyLearner)
    tally, _, factors, extent, row = player.learner.arrays(player.state)
    linear = (None, None, None) if factors is None else (factors[0], extent[0], row)
    return player.learner.settings, tally[0], *linear


def _bound(kernel: Any, fixed: tuple[Any, ...], like: tuple[Any, ...]) -> Callable[..., Any]:
    """Numba's look-up of types would take as long as the step itself, so the other arguments must always have
    the types of these."""
    return partial(kernel.compile(tuple(map(numba.typeof, (*fixed, *like)))), *fixed)
