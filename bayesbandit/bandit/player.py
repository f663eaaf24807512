"""A model and a policy at work on some replicates: one for a live agent, many for an experiment."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np

from bayesbandit.bandit import steps
from bayesbandit.bandit.learners import RowsLearner
from bayesbandit.bandit.roster import Roster
from bayesbandit.conjugate.normal import Normal
from bayesbandit.conjugate.online import UNUSED, IndependentLearner, TallyLearner
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DataError
from bayesbandit.core.learner import Inputs, Learner, State
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.policies.base import Choices, Policy, Situation
from bayesbandit.policies.layout import (
    ACTIVE,
    CAP,
    EXP3,
    FLOOR,
    GIVEN,
    HIGHEST,
    KIND,
    LOSS,
    LOWEST,
    THOMPSON,
    UCB1,
)

_CELLS_AT_ONCE = 8_000_000


@dataclass(eq=False)
class Player:
    learner: Learner
    policy: Policy
    roster: Roster
    sign: int
    streams: Streams
    state: State
    counts: State
    """The rewards' tally, for a learner that keeps none of its own."""
    board: Floats
    learned: int = 0
    failed_fits: int = 0
    rule: Floats = field(init=False)

    def __post_init__(self) -> None:
        if isinstance(self.learner, RowsLearner):
            self.learner = replace(self.learner, arms=self.roster.texts)
        self.rule = self.policy.rule(self.learner.support, self.sign, self.roster.limited)
        self.board[:, ACTIVE], self.board[:, FLOOR] = self.roster.active, self.roster.floor
        self.board[:, CAP] = self.roster.cap

    @classmethod
    def fresh(cls, learner: Learner, policy: Policy, roster: Roster, sign: int, streams: Streams) -> Self:
        state, counter = learner.init(roster.texts, streams.at(Purpose.INFERENCE).part(0)), _counter(learner)
        counts = {} if counter is None else counter.init(roster.texts, streams)
        return cls(
            learner, policy, roster, sign, streams, state, counts, policy.init(len(streams), len(roster.arms))
        )

    def copies(self, streams: Streams) -> Self:
        """Independent players that start from all that this one has learned."""
        if not self.learned:
            return self.fresh(self.learner, self.policy, self.roster, self.sign, streams)
        state, counts = (
            {name: array.repeat(len(streams), axis=0) for name, array in part.items()}
            for part in (self.state, self.counts)
        )
        return replace(
            self,
            streams=streams,
            state=state,
            counts=counts,
            board=self.board.repeat(len(streams), axis=0),
            failed_fits=0,
        )

    def with_roster(self, roster: Roster, learner: Learner) -> Self:
        """A player for changed arms. Under Exp3, an arm that joins is no better off than the leader."""
        state, counts, old = self.state, self.counts, len(self.roster.arms)
        if len(roster.arms) > old:
            state = learner.add_arms(state, roster.texts, self._inference.part(1))
            if (counter := _counter(learner)) is not None:
                counts = counter.add_arms(counts, roster.texts, self.streams)
        board = self.policy.init(len(self.streams), len(roster.arms))
        board[:, LOSS, :old] = self.board[:, LOSS]
        board[:, LOSS] = np.maximum(
            board[:, LOSS], self.board[:, LOSS][:, self.roster.active].min(axis=1, keepdims=True)
        )
        return replace(self, learner=learner, roster=roster, state=state, counts=counts, board=board)

    @property
    def compiled(self) -> TallyLearner | None:
        """The learner, if whole steps can be made in one compiled call."""
        learner = self.learner
        if isinstance(learner, TallyLearner) and self.rule[KIND] != GIVEN:
            return learner
        return None

    @property
    def belief_shape(self) -> tuple[int, int]:
        learner, arms = self.learner, len(self.roster.arms)
        return learner.belief_fields(arms) if isinstance(learner, TallyLearner) else 3, arms

    @property
    def bytes_a_decision(self) -> int:
        """In the log: three facts, the context and, for a Thompson draw, the beliefs behind it."""
        kept = math.prod(self.belief_shape) if self.rule[KIND] == THOMPSON else 0
        return 8 * (3 + len(self.learner.inputs.names) + kept)

    def reading(self, inputs: Inputs) -> Self:
        """This player, or one that knows these inputs' further labels."""
        if isinstance(self.learner, RowsLearner) and inputs != self.learner.inputs:
            return replace(self, learner=replace(self.learner, reads=inputs))
        return self

    @contextmanager
    def offering(self, available: Any) -> Iterator[None]:
        if available is not None:
            self.board[:, ACTIVE] = self.roster.offered(available)
        try:
            yield
        finally:
            self.board[:, ACTIVE] = self.roster.active

    def in_parts(self, contexts: Floats) -> Iterator[tuple[int, Floats]]:
        """Runs of contexts that are few enough to predict at once, each with its first row's number."""
        size = max(min(_CELLS_AT_ONCE // (math.prod(self.belief_shape) + contexts.shape[1]), 2048), 1)
        size = 64 if isinstance(self.learner, RowsLearner) and contexts.shape[1] else size
        return ((first, contexts[first : first + size]) for first in range(0, len(contexts), size))

    def predict(self, context: Floats) -> Posterior:
        """Rows without inputs are all alike, so only one of them is predicted."""
        posterior = self.learner.predict(
            self.state, context if context.shape[2] else context[:, :1], self._inference.part(2)
        )
        self.failed_fits += int(posterior.failed.sum())
        return posterior

    def describe(self, context: Floats | None) -> Posterior:
        """The posterior to report: at one context for each replicate, or overall."""
        learner, streams = self.learner, self._inference.part(2)
        if context is None:
            return learner.overall(self.state, streams)
        if isinstance(learner, TallyLearner | RowsLearner):
            return learner.overall(self.state, streams).at(learner.inputs.columns(context))
        return learner.describe(self.state, context[:, None], streams)

    def choose(self, context: Floats, step: int) -> Choices:
        """A choice for each row, as decisions number `step` onwards."""
        streams = self.streams.at(Purpose.ASSIGNMENT, step)
        return self.policy.choose(self.board, self._situation(context), streams, context.shape[1])

    def probabilities(self, context: Floats) -> Floats:
        shares = self.policy.probabilities(self.board, self._situation(context))
        return np.broadcast_to(shares, (*context.shape[:2], shares.shape[2]))

    def learn(self, arm: Ints, reward: Floats, context: Floats, probability: Floats) -> None:
        """Rewards by (replicate, row). If any is not allowed, none is learned."""
        self.check_rewards(reward)
        if reward.size:
            arm, reward = np.require(arm, np.int64, ["C", "W"]), np.require(reward, np.float64, ["C", "W"])
            self.state = self.learner.learn(self.state, arm, reward, context, self._inference)
            if (counter := _counter(self.learner)) is not None:
                counter.learn(self.counts, arm, reward, context[..., :0], self._inference)
            self.policy.update(
                self.rule,
                self.board,
                self.learned,
                arm,
                reward,
                np.require(probability, np.float64, ["C", "W"]),
            )
            self.learned += reward.shape[1]

    def play(self, rewards: Floats, context: Floats, start: int, batch: int) -> Ints:
        """The arms played against rewards by (replicate, step, arm), learning after each batch of choices."""
        arms = np.empty(rewards.shape[:2], np.int64)
        if (learner := self.compiled) is not None:
            tally, recent, factors, extent, row = learner.arrays(self.state)
            x, rewards = (
                UNUSED if factors is None else learner.features(context),
                np.require(rewards, np.float64, ["C", "W"]),
            )
            state = (
                learner.settings,
                self.rule,
                tally,
                self.board,
                factors,
                extent,
                row,
                x,
                recent,
                np.empty(self.belief_shape),
            )
            when = batch, self.learned, self.streams.seed, start, self.streams.replicates
            if not np.isnan(refused := steps.play(*state, rewards, *when, arms, np.empty(arms.shape[1]))):
                self._refuse(refused, "")
            self.learned += arms.shape[1]
            return arms
        for first in range(0, arms.shape[1], batch):
            now = slice(first, first + batch)
            arms[:, now], probability, _, _ = self.choose(context[:, now], start + first)
            earned = np.take_along_axis(rewards[:, now], arms[:, now, None], axis=2)[..., 0]
            self.learn(arms[:, now], earned, context[:, now], probability)
        return arms

    def check_rewards(self, reward: Floats) -> None:
        allowed = (
            self.learner.support.holds(reward)
            & (reward >= self.rule[LOWEST])
            & (reward <= self.rule[HIGHEST])
        )
        if not allowed.all():
            place = tuple(np.argwhere(~allowed)[0])
            self._refuse(reward[place], f" in row {place[-1]}" if reward.shape[-1] > 1 else "")

    def _refuse(self, reward: float, where: str) -> NoReturn:
        support = self.learner.support
        if not support.holds(np.array(reward)):
            raise DataError(f"The reward{where} must be {support.value} for this model, not {reward:g}.")
        low, high = self.policy.reward_bounds(support)
        name = type(self.policy).__name__
        raise DataError(
            f"The reward{where} is {reward:g}, outside {name}'s bounds of {low:g} to {high:g}. Give it wider bounds."
        )

    @property
    def _inference(self) -> Streams:
        return self.streams.at(Purpose.INFERENCE, self.learned)

    def _situation(self, context: Floats) -> Situation:
        if UCB1 <= self.rule[KIND] <= EXP3 and (counter := _counter(self.learner)) is not None:
            # These rules never look at the posterior, so the model need not be fitted.
            posterior = counter.predict(self.counts, context[:, :1, :0], self.streams)
        else:
            posterior = self.predict(context)
        return Situation(self.rule, posterior, (self.counts or self.state)["tally"])


def _counter(learner: Learner) -> IndependentLearner | None:
    if isinstance(learner, TallyLearner):
        return None
    return IndependentLearner(learner.forgetting if isinstance(learner, RowsLearner) else None, Normal())
