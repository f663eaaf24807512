"""A live bandit."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bayesbandit.bandit import storage
from bayesbandit.bandit.contexts import ContextReader, as_numbers
from bayesbandit.bandit.journal import ARM, PROBABILITY, REWARD, Decision, Decisions, Journal
from bayesbandit.bandit.learners import RowsLearner, as_learner, with_prior
from bayesbandit.bandit.player import Player
from bayesbandit.bandit.roster import Arm, Limit, Roster, arm_names
from bayesbandit.bandit.steps import choose_one, update_one
from bayesbandit.bandit.views import AgentPosterior, labelled, log_table
from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DataError, InputError, ModelError
from bayesbandit.core.learner import Inputs
from bayesbandit.core.runner import check_count
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.policies.base import Policy
from bayesbandit.policies.layout import EXP3, KIND, THOMPSON
from bayesbandit.policies.thompson import Thompson

if TYPE_CHECKING:
    import pandas as pd

_USUAL_HISTORY, _USUAL_BYTES = 1_000_000, 500_000_000


class Agent:
    """Chooses among `arms` by a policy (Thompson by default), and learns a model of their rewards.

    `min` and `max` limit each arm's probability: one share for all arms, or shares by name. The agent remembers
    its last `history` decisions: by default a million, or as many as fit in 500 MB. Threads may share it, and a
    call that is refused changes nothing.
    """

    def __init__(
        self,
        arms: Any,
        model: Any,
        policy: Policy | None = None,
        *,
        seed: int | None = None,
        better: Literal["higher", "lower"] = "higher",
        min: Limit = 0.0,
        max: Limit = 1.0,
        history: int | None = None,
    ) -> None:
        if better not in ("higher", "lower"):
            raise InputError(f'better must be "higher" or "lower", not {better!r}.')
        if not isinstance(policy := Thompson() if policy is None else policy, Policy):
            raise ModelError(f"The policy must be one such as Thompson(), not {policy!r}.")
        roster, learner = Roster(arm_names(arms), (), min, max), as_learner(model)
        policy.check(learner)
        sign, inputs = 1 if better == "higher" else -1, len(learner.inputs.names)
        player = Player.fresh(learner, policy, roster, sign, Streams.of(resolve_seed(seed)))
        if history is None:
            history = int(np.clip(_USUAL_BYTES // player.bytes_a_decision, 1, _USUAL_HISTORY))
        journal = Journal(check_count("history", history, 10**10), sign, inputs)
        reader = ContextReader(learner.inputs, grows=isinstance(learner, RowsLearner))
        self.__setstate__(storage.Parts(model, player, reader, journal))

    @property
    def arms(self) -> tuple[Arm, ...]:
        """The arms that can be chosen."""
        return tuple(
            arm for arm, active in zip(self._names, self._player.roster.active, strict=True) if active
        )

    @property
    def policy(self) -> Policy:
        return self._player.policy

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def inputs(self) -> Inputs:
        return self._reader.inputs

    @property
    def posterior(self) -> AgentPosterior:
        """Of the arms' expected rewards, averaged over the contexts learned so far."""
        with self._lock:
            return labelled(self._player, None)

    def posterior_at(self, context: Any) -> AgentPosterior:
        with self._lock:
            values, reader = self._reader.one(context)
            return labelled(self._player.reading(reader.inputs), values if context is not None else None)

    @property
    def log(self) -> "pd.DataFrame":
        """The remembered decisions: id, arm, probability, reward (NaN while pending) and context."""
        with self._lock:
            return log_table(self._journal, self._names, self._reader)

    def choose(self, context: Any = None, *, available: Any = None) -> Decision:
        """One decision. `available` lists the arms that this request may get."""
        with self._lock:
            if self._step is not None and available is None and (context is None) == self._bare:
                journal = self._journal
                page = journal.last
                if page.used >= page.quick:
                    page = journal.room(1, *self._layout)
                    page.quick = len(page.facts)
                place, x, reader = page.used, self._no_context, self._reader
                if context is not None:
                    if (
                        type(context) is not np.ndarray
                        or context.shape != self._shape
                        or context.dtype.kind != "f"
                    ):
                        values, reader = reader.one(context)
                        context = values[0]
                    x = page.contexts[place]
                    x[:] = context
                    x = x if self._shape else reader.inputs.one_hot(x)
                id = page.first + place
                if (arm := choose_one(*self._step, x, page.beliefs, page.facts, place, self._seed, id)) >= 0:
                    page.used, self._reader = place + 1, reader
                    return Decision(self._names[arm], id, page)
            decision: Decision = self._choose_rows(*self._reader.one(context), available)[0]
            return decision

    def choose_many(self, contexts: Any, *, available: Any = None) -> Decisions:
        """Independent decisions for a table of contexts, or for a count where the model takes none."""
        with self._lock:
            counted = isinstance(contexts, int | np.integer)
            count = check_count("The number of decisions", contexts, 100_000_000, 0) if counted else None
            return self._choose_rows(*self._reader.many(None if counted else contexts, count), available)

    def probabilities(self, contexts: Any = None, *, available: Any = None) -> "pd.DataFrame":
        """Each arm's chance of being chosen now, with a row for each context."""
        import pandas as pd

        with self._lock:
            values, reader = self._reader.any(contexts)
            player = self._player.reading(reader.inputs)
            with player.offering(available):
                parts = [player.probabilities(part[None])[0] for _, part in player.in_parts(values)]
        shares = np.concatenate([np.empty((0, len(self._names))), *parts])
        index = contexts.index if isinstance(contexts, pd.DataFrame) else None
        return pd.DataFrame(shares, index, pd.Index(self._names, name="arm"))

    def update(self, decision: Decision | int, reward: float) -> None:
        """Learn a decision's reward, at any time and in any order. A second reward for it is refused."""
        with self._lock:
            journal, player = self._journal, self._player
            page = journal.last
            id = (
                decision.id
                if type(decision) is Decision and decision._page is page
                else journal.id_of(decision)
            )
            if not 0 < page.first + page.used - id <= journal.history or id < page.first:
                page = journal.find(id)
            if (
                self._step is not None
                and type(reward) in _PLAIN_NUMBERS
                and (type(reward) is not int or -(2**53) < reward < 2**53)
            ):
                place, x = id - page.first, self._no_context
                if not self._bare:
                    x = (
                        page.contexts[place]
                        if self._shape
                        else self._reader.inputs.one_hot(page.contexts[place])
                    )
                if update_one(*self._step, x, self._recent, page.facts, place, player.learned, float(reward)):
                    player.learned += 1
                    return
            self.update_many([id], [reward])

    def update_many(self, decisions: Any, rewards: Any) -> None:
        """Learn several decisions' rewards: all of them or, if one is refused, none."""
        with self._lock:
            ids = self._journal.ids_of(decisions)
            rewards, (facts, contexts) = _column(rewards, len(ids), "reward"), self._journal.read(ids)
            if (known := ~np.isnan(facts[:, REWARD])).any():
                raise DataError(
                    f"Decision {ids[known][0]} already has its reward, {facts[known, REWARD][0]:g}."
                )
            if (twice := np.diff(ordered := np.sort(ids)) == 0).any():
                raise DataError(f"Decision {ordered[1:][twice][0]} is given more than one reward.")
            self._player.learn(
                facts[None, :, ARM], rewards[None], contexts[None], facts[None, :, PROBABILITY]
            )
            for page, positions, places in self._journal.by_page(ids):
                page.facts[places, REWARD] = rewards[positions]

    def observe(self, arms: Any, rewards: Any, contexts: Any = None, *, probabilities: Any = None) -> None:
        """Learn outcomes that this agent did not choose, oldest first. They do not enter the log.

        Exp3 alone needs the `probabilities` with which the arms were chosen.
        """
        with self._lock:
            slots = self._player.roster.slots(arms)
            rewards = _column(rewards, len(slots), "reward")
            values, reader = self._reader.any(contexts, len(slots))
            if probabilities is None and self.policy.kind == EXP3:
                raise DataError(
                    "Exp3 can learn from past outcomes only with the probabilities that they had."
                )
            chances = (
                np.ones(len(slots))
                if probabilities is None
                else _column(probabilities, len(slots), "probability")
            )
            if not ((chances >= 1e-100) & (chances <= 1)).all():
                raise DataError("Each probability must be above 0 and at most 1.")
            player = self._player.reading(reader.inputs)
            player.learn(slots[None], rewards[None], values[None], chances[None])
            self._player, self._reader = player, reader

    def add_arm(self, arm: Arm, *, prior: Mapping[str, float] | None = None) -> None:
        """Add an arm, such as `add_arm("d", prior={"a": 2, "b": 8})`, or bring a retired one back."""
        with self._lock:
            roster, model, learner = self._player.roster, self.model, self._player.learner
            if arm in roster.retired and prior is None:
                roster = replace(roster, retired=tuple(other for other in roster.retired if other != arm))
            elif arm in roster.arms:
                raise InputError(f"There is already an arm {arm!r}.")
            else:
                roster = replace(roster, arms=arm_names([*roster.arms, arm]))
            if prior is not None:
                learner = as_learner(model := with_prior(model, roster.texts, prior))
            self._bind(self._player.with_roster(roster, learner))
            self.model = model

    def retire_arm(self, arm: Arm) -> None:
        """Stop choosing an arm. Its pending rewards are still taken."""
        with self._lock:
            roster = self._player.roster
            retired = tuple(dict.fromkeys([*roster.retired, roster.arms[roster.slots([arm])[0]]]))
            self._bind(self._player.with_roster(replace(roster, retired=retired), self._player.learner))

    def set_limits(self, *, min: Limit = 0.0, max: Limit = 1.0) -> None:
        """Replace both limits on the arms' probabilities."""
        with self._lock:
            self._bind(
                self._player.with_roster(replace(self._player.roster, min=min, max=max), self._player.learner)
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file, which replaces the old one only once it is whole."""
        with self._lock:
            storage.write(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, model: Any = None, policy: Policy | None = None) -> Self:
        """The saved agent. The file holds no code, so a model or policy of your own must be passed again."""
        agent = cls.__new__(cls)
        agent.__setstate__(storage.read(path, model, policy))
        return agent

    def __repr__(self) -> str:
        return f"<Agent of {len(self.arms)} arms: {self.policy!r}, {self._player.learned:,} rewards learned>"

    def __getstate__(self) -> storage.Parts:
        return storage.Parts(self.model, self._player, self._reader, self._journal)

    def __setstate__(self, parts: storage.Parts) -> None:
        self.model, player, self._reader, self._journal = parts
        self._lock = threading.RLock()
        self._bind(player)

    def _bind(self, player: Player) -> None:
        """Lay out once what every compiled step needs."""
        self._player, self._names, self._seed = player, player.roster.arms, player.streams.seed
        self._journal.last.quick, inputs = 0, player.learner.inputs
        self._step: Any = None
        self._bare = not inputs.names
        self._shape = None if inputs.levels else (len(inputs.names),)
        if (learner := player.compiled) is not None:
            tally, recent, factors, extent, row = learner.arrays(player.state)
            linear = (None, None, None) if factors is None else (factors[0], extent[0], row)
            self._step, self._recent = (
                (learner.settings, player.rule, tally[0], player.board[0], *linear),
                recent[0],
            )
            self._layout = learner.family, player.belief_shape, player.rule[KIND] == THOMPSON
            self._no_context: Any = None if factors is None else np.empty(0)

    def _choose_rows(self, values: Floats, reader: ContextReader, available: Any) -> Decisions:
        player, journal = self._player.reading(reader.inputs), self._journal
        if len(values) > journal.history:
            raise InputError(
                f"This agent remembers {journal.history:,} decisions, so it cannot make "
                f"{len(values):,} at once. Give it a longer history."
            )
        with player.offering(available):
            made = [
                player.choose(part[None], journal.made + first) for first, part in player.in_parts(values)
            ]
        self._player, self._reader = player, reader
        ids = journal.extend(made, values)
        return Decisions(self._names, journal.last, ids)


_PLAIN_NUMBERS = frozenset({int, float, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})


def _column(values: Any, count: int, name: str) -> Floats:
    column = np.atleast_1d(as_numbers(values, f"A {name}"))
    if column.shape != (count,):
        raise DataError(f"Give one {name} for each of the {count:,}, not an array of shape {column.shape}.")
    return column
