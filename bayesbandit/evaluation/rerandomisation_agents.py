"""A re-randomisation test that replays an agent against the rewards in its log."""

from typing import Any

import numpy as np

from bayesbandit.bandit.agent import Agent
from bayesbandit.bandit.player import Player
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.evaluation.adaptive_logs import Decided
from bayesbandit.evaluation.logs import context_columns
from bayesbandit.evaluation.rerandomisation import (
    CELLS_AT_ONCE,
    FIRST_REPLICATE,
    MOST_REPLICATES,
    Rerandomisation,
    at_least,
    period_summaries,
)
from bayesbandit.evaluation.stratified import largest_z

_PERIODS = 10
_BATCHES_CHECKED, _LARGEST_GAP = 50, 0.02


def rerandomisation_test(
    log: Any,
    agent: Agent,
    *,
    batch: int = 1,
    control: object = None,
    replicates: int = 999,
    seed: int | None = 0,
    arm: str = "arm",
    reward: str = "reward",
) -> Rerandomisation:
    """Test that the arms make no difference, whatever the drift. With a control, the test is one-sided.

    `agent` is the one that made the log, as it was before its first decision: build it again. It learned after
    every `batch` decisions.
    """
    if not isinstance(agent, Agent) or len(agent.log):
        raise InputError(
            "Give an agent as it was before its first decision: build one with the same settings."
        )
    check_count("replicates", replicates, MOST_REPLICATES)
    check_count("batch", batch, 10**10)
    seed, player, reader = resolve_seed(seed), agent._player, agent._reader
    data = Decided.read(log, arm, reward, True, list(player.roster.arms))
    if len(data.arms) > len(player.roster.arms):
        raise DataError(f"The log has the arm {data.arms[-1]!r}, which the agent does not.")
    if data.log.rows[-1] + 1 != (steps := len(data.log)):
        raise DataError("A replay needs every reward up to the last one, and some are pending or missing.")
    if isinstance(log, Agent) and log.log["id"].iloc[0] > 0:
        raise DataError(
            "The agent has forgotten its first decisions, and a replay must start at the beginning."
        )
    context: Floats = np.zeros((steps, 0))
    if names := agent.inputs.names:
        frame = data.log.frame(context_columns(agent.inputs), list(agent.inputs.levels)).set_axis(
            list(names), axis=1
        )
        context, reader = reader.many(frame if agent.inputs.named else frame.to_numpy())
    player = player.reading(reader.inputs)
    _check_same_agent(player, data, context, batch)
    period = np.arange(steps) // (batch * -(-steps // (batch * _PERIODS)))
    other, arms = -1 if control is None else data.index(control), len(data.arms)

    def statistic(played: Any) -> Floats:
        return largest_z(period_summaries(played, data.reward, period, arms), other, player.sign)

    observed, as_extreme = statistic(data.arm[None])[0], 0
    size = max(CELLS_AT_ONCE // (steps * max(arms, context.shape[1])), 1)
    size = size if player.compiled else min(size, 64)
    for first in range(0, replicates, size):
        count = min(size, replicates - first)
        copies = player.copies(Streams.of(seed, count, FIRST_REPLICATE + first))
        rewards = np.broadcast_to(data.reward[:, None], (count, steps, arms))
        played = copies.play(rewards, np.repeat(context[None], count, axis=0), 0, batch)
        as_extreme += int(at_least(statistic(played), observed).sum())
    return Rerandomisation.of(as_extreme, replicates, control is not None)


def _check_same_agent(player: Player, data: Decided, context: Floats, batch: int) -> None:
    """A replay of another policy, or of another batch size, would test nothing. Exact models can be checked."""
    if "probability" not in data.log or not isinstance(player.learner, TallyLearner):
        return
    copy, logged = player.copies(Streams.of(0)), data.log.propensities("probability")
    for first in range(0, min(len(logged), batch * _BATCHES_CHECKED), batch):
        now = slice(first, first + batch)
        chosen = data.arm[None, now]
        own = np.take_along_axis(copy.probabilities(context[None, now]), chosen[..., None], axis=2)[0, :, 0]
        if (wrong := np.abs(own - logged[now]) > _LARGEST_GAP).any():
            row = int(wrong.argmax())
            raise DataError(
                f"Decision {first + row + 1} of the log had probability {logged[first + row]:.3f}, and this "
                f"agent gives it {own[row]:.3f}. Check the agent's settings and `batch`, and that the log "
                "starts at the beginning."
            )
        copy.learn(chosen, data.reward[None, now], context[None, now], logged[None, now])
