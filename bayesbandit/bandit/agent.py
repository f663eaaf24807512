"""A live bandit."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bayesbandit.bandit import storage
from bayesbandit.bandit.contexts import ContextReader
from bayesbandit.bandit.decider import Decider
from bayesbandit.bandit.journal import Journal
from bayesbandit.bandit.learners import RowsLearner, as_learner, with_prior
from bayesbandit.bandit.player import Player
from bayesbandit.bandit.roster import Arm, Limit, Roster, arm_names
from bayesbandit.bandit.views import AgentPosterior, labelled, log_table
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import InputError, ModelError
from bayesbandit.core.learner import Inputs
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.policies.base import Policy
from bayesbandit.policies.thompson import Thompson

if TYPE_CHECKING:
    import pandas as pd


class Agent(Decider):
    """Chooses among `arms` by a policy (Thompson by default), and learns a model of their rewards.

    `min` and `max` limit each arm's probability: one share for all arms, or shares by name. The agent remembers
    its last `history` decisions: by default a million, or as many as fit in 500 MB. Threads may share it, and a
    call that is refused changes nothing.
    """

    model: Any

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
        player = Player.fresh(learner.aimed(sign), policy, roster, sign, Streams.of(resolve_seed(seed)))
        journal = Journal(None if history is None else check_count("history", history, 10**10), sign, inputs)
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
    def better(self) -> Literal["higher", "lower"]:
        return "higher" if self._player.sign > 0 else "lower"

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
