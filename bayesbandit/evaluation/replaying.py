"""Replaying a log to an agent that learns as it goes (Li, Chu, Langford & Wang 2011)."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.bandit.agent import Agent
from bayesbandit.core.arrays import Ints
from bayesbandit.core.checks import check_count, check_number
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.evaluation.estimators import Estimate, Estimators
from bayesbandit.evaluation.logs import Log
from bayesbandit.evaluation.overlap import OverlapError, Weights
from bayesbandit.evaluation.targets import agent_contexts

_ROWS_AHEAD = 64
_FEWEST_STEPS = 5


@dataclass(frozen=True, eq=False)
class Replay:
    mean: Estimate
    """The mean reward over the steps that were played. Its effective size is their number."""
    steps: pd.DataFrame
    """The row of the log (from 0), the arm and the reward of each step."""
    agent: Agent
    """The copy that learned."""


def replay(
    agent: Agent,
    log: Any,
    *,
    reward: str = "reward",
    propensity: str = "probability",
    arm: str = "arm",
    batch: int = 1,
    level: float = 0.95,
    seed: int = 0,
) -> Replay:
    """Let a copy of the agent meet the log's rows in order, and learn after every `batch` that it keeps.

    A row is kept with chance (the agent's probability of its arm) × (least propensity) / (its propensity), so the
    kept rows are distributed as if the agent had been live.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"replay needs an Agent first, and then the log, not {agent!r:.60}.")
    level, batch = check_number("level", level, 0.5, 0.9999), check_count("batch", batch, 10**9)
    table = Log.read(log.log if isinstance(log, Agent) else log, (reward, propensity))
    table = table.rewarded(reward, None)[0]
    rewards, propensities = table.finite(reward), table.propensities(propensity)
    (slots, arms), count = table.slots(arm, agent.arms), len(agent.arms)
    # The agent may come to want any arm, so the log must cover a policy that plays them all.
    unplayed = tuple(arms[slot] for slot in np.setdiff1d(np.arange(count), slots))
    everywhere = Weights(propensities, (slots < count) / count, len(unplayed) / count, unplayed)
    everywhere.require_overlap()
    if doubt := everywhere.mismatch():
        raise OverlapError(doubt)

    # A row is kept if the agent's probability is above its hurdle.
    hurdle = Streams.of(resolve_seed(seed)).generator().random(len(table)) * propensities / propensities.min()
    waiting, learner = np.flatnonzero((hurdle < 1) & (slots < count)), copy.deepcopy(agent)
    contexts = agent_contexts(agent, table)

    def at(rows: Ints) -> pd.DataFrame | None:
        return contexts.iloc[rows] if agent.inputs.names else None

    kept: list[int] = []
    chances: list[float] = []
    while len(waiting):
        rows = waiting[: min(_ROWS_AHEAD, 2 * count) * batch]
        shares = np.broadcast_to(learner.probabilities(at(rows))[list(agent.arms)], (len(rows), count))
        chance = shares[np.arange(len(rows)), slots[rows]]
        passed = np.flatnonzero(chance > hurdle[rows])[: batch - len(chances)]
        chances += chance[passed].tolist()
        kept += rows[passed].tolist()
        waiting = waiting[passed[-1] + 1 if len(chances) == batch else len(rows) :]
        if chances and (len(chances) == batch or not len(waiting)):
            new = np.array(kept[-len(chances) :])
            learner.observe([arms[slot] for slot in slots[new]], rewards[new], at(new), probabilities=chances)
            chances = []
    if len(kept) < _FEWEST_STEPS:
        raise DataError(
            f"Only {len(kept)} rows could be replayed: about one in {1 / propensities.min():,.0f} is, as the "
            "least propensity dictates."
        )
    steps = pd.DataFrame(
        {"row": table.rows[kept], "arm": [arms[slot] for slot in slots[kept]], "reward": rewards[kept]}
    )
    return Replay(Estimators.of(rewards, None, level).take(np.array(kept), level).logged(), steps, learner)
