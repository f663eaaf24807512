"""Serving a new policy to a growing share of requests, beside the incumbent."""

import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesbandit.bandit.agent import Agent
from bayesbandit.bandit.contexts import ContextReader, as_numbers
from bayesbandit.bandit.roster import Arm, Roster
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.checks import check_count, check_number
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.learner import Inputs
from bayesbandit.core.seeds import Purpose, resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.evaluation import rollout_file
from bayesbandit.evaluation.off_policy import evaluate
from bayesbandit.evaluation.results import Evaluation
from bayesbandit.evaluation.targets import as_shares, is_agent, shares_at

_FACTS = ("arm", "probability", "reward", "share", "served_by", "new_probability", "incumbent_probability")
_ARM, _PROBABILITY, _REWARD, _SHARE = range(4)


class Served(NamedTuple):
    """One decision of a rollout."""

    arm: Arm
    id: int
    probability: float
    """Under the mixture of both policies."""
    served_by: str


def _id_of(decision: Any) -> Any:
    if hasattr(decision, "id") and not hasattr(decision, "served_by"):
        raise InputError(
            "That is an agent's own decision. Give its reward to that agent, and not to the rollout."
        )
    return getattr(decision, "id", decision)


class Rollout:
    """Sends each request to the `new` agent with the stage's chance, and otherwise to the `incumbent`.

    The incumbent is an agent, an arm, probabilities by arm, or a function of a DataFrame of contexts. It stays
    as it is. The new agent learns from every reward, whichever policy earned it.
    """

    def __init__(
        self,
        new: Agent,
        incumbent: Any,
        stages: Sequence[float] = (0.01, 0.1, 1.0),
        *,
        seed: int | None = None,
    ) -> None:
        if not isinstance(new, Agent) or new is incumbent:
            raise InputError("The new policy must be an Agent, and not the incumbent itself.")
        if np.ndim(stages) != 1 or not len(stages):
            raise InputError(f"The stages must be a list of shares, such as (0.01, 0.1, 1), not {stages!r}.")
        self.stages = tuple(check_number("A stage's share", share, 1e-6, 1) for share in stages)
        if (np.diff(self.stages) <= 0).any():
            raise InputError(f"Each stage must have a larger share than the last, not {stages!r}.")
        self.new, self.incumbent, self.seed = new, incumbent, resolve_seed(seed)
        self._stage, self._made, self._arms = 0, 0, list(new.arms)
        self._reader = ContextReader(new.inputs, grows=True)
        self._rows = np.empty((0, len(_FACTS) + len(new.inputs.names)))
        self._lock = threading.RLock()

    @property
    def share(self) -> float:
        """The chance that a request goes to the new policy."""
        return self.stages[self._stage] if self._stage >= 0 else 0.0

    def advance(self) -> float:
        """Go on to the next stage, and give its share."""
        with self._lock:
            if self._stage + 1 == len(self.stages):
                raise InputError("The rollout is already at its last stage.")
            self._stage += 1
            return self.share

    def roll_back(self) -> None:
        """Serve only the incumbent. `advance` then starts again from the first stage."""
        with self._lock:
            self._stage = -1

    def choose(self, context: Any = None, *, available: Any = None) -> Served:
        with self._lock:
            ids = self._serve(*self._reader.one(context), available)
            arm, probability, _, _, by_new = self._rows[ids[0], :5].tolist()
            return Served(self._arms[int(arm)], int(ids[0]), probability, "new" if by_new else "incumbent")

    def choose_many(self, contexts: Any, *, available: Any = None) -> pd.DataFrame:
        """The log's new rows, for a table of contexts, or for a count where the agent takes none."""
        with self._lock:
            counted = isinstance(contexts, int | np.integer)
            count = check_count("The number of decisions", contexts, 10_000_000, 0) if counted else None
            table = self._table(
                self._serve(*self._reader.many(None if counted else contexts, count), available)
            )
            return table.set_axis(contexts.index) if isinstance(contexts, pd.DataFrame) else table

    def update(self, decision: Served | int, reward: float) -> None:
        """Record a decision's reward, at any time and in any order."""
        self.update_many([decision], [reward])

    def update_many(self, decisions: Any, rewards: Any) -> None:
        """Record all of these rewards or, if one is refused, none."""
        given = decisions["id"] if isinstance(decisions, pd.DataFrame) else list(map(_id_of, decisions))
        ids, rewards = np.asarray(given), as_numbers(rewards, "The rewards")
        with self._lock:
            if not len(ids):
                return
            if ids.ndim != 1 or ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= self._made:
                raise InputError(f"This rollout's decisions have the ids 0 to {self._made - 1}.")
            rows = self._rows[ids]
            if len(np.unique(ids)) < len(ids) or not np.isnan(rows[:, _REWARD]).all():
                raise DataError("A decision cannot be given a second reward.")
            arms = [self._arms[slot] for slot in rows[:, _ARM].astype(np.int64)]
            contexts = self._reader.table(rows[:, len(_FACTS) :]) or None
            self.new.observe(arms, rewards, contexts, probabilities=rows[:, _PROBABILITY])
            self._rows[ids, _REWARD] = rewards

    @property
    def log(self) -> pd.DataFrame:
        """An agent's log, whose probability is the mixture's, with the stage's share and each policy's part."""
        with self._lock:
            return self._table(np.arange(self._made))

    def results(
        self, by: str | None = None, *, share: float | None = None, level: float = 0.95
    ) -> Evaluation:
        """The new policy against the incumbent, over the stages in which both served, or the one with this share."""
        log = self.log
        log = log[log["share"].between(0, 1, inclusive="neither") if share is None else log["share"] == share]
        if log.empty:
            raise DataError("No decisions were made at that share, or while both policies served.")
        return evaluate(
            log,
            "new_probability",
            baseline="incumbent_probability",
            by=by,
            better=self.new.better,
            level=level,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the stage, the log and the new agent to one file. The incumbent is not saved."""
        with self._lock:
            inputs = self._reader.inputs
            header = {"stages": self.stages, "stage": self._stage, "seed": self.seed, "arms": self._arms}
            header |= {"names": inputs.names, "levels": dict(inputs.levels), "named": inputs.named}
            rollout_file.write(path, header, self._rows[: self._made], self.new)

    @classmethod
    def load(cls, path: str | os.PathLike[str], incumbent: Any, *, model: Any = None) -> Self:
        """The saved rollout. `model` is as in `Agent.load`."""
        header, rows, new = rollout_file.read(path, model)
        rollout = cls(new, incumbent, header["stages"], seed=header["seed"])
        levels = {name: tuple(labels) for name, labels in header["levels"].items()}
        rollout._reader = ContextReader(Inputs(tuple(header["names"]), levels, header["named"]), True)
        rollout._stage, rollout._arms, rollout._rows, rollout._made = (
            header["stage"],
            header["arms"],
            rows,
            len(rows),
        )
        return rollout

    def _serve(self, values: Floats, reader: ContextReader, available: Any) -> Ints:
        count, contexts = len(values), reader.table(values)
        offered = self.new.probabilities(contexts or None, available=available)
        arms = self._arms + [arm for arm in offered.columns.tolist() if arm not in self._arms]
        new = np.broadcast_to(offered.reindex(columns=arms, fill_value=0).to_numpy(), (count, len(arms)))
        old = self._incumbent_shares(pd.DataFrame(contexts, range(count)), arms, available)
        luck = Streams.of(self.seed).at(Purpose.ASSIGNMENT).part(0).uniform(2 * count, 2 * self._made)[0]
        by_new = luck[::2] < self.share
        cumulative = np.where(by_new[:, None], new, old).cumsum(axis=1)
        slot = (cumulative < luck[1::2, None] * cumulative[:, -1:]).sum(axis=1)
        new, old = new[np.arange(count), slot], old[np.arange(count), slot]
        mixed, ids = self.share * new + (1 - self.share) * old, self._made + np.arange(count)
        if self._made + count > len(self._rows):
            self._rows = np.resize(self._rows, (2 * self._made + count, self._rows.shape[1]))
        facts = np.broadcast_arrays(slot, mixed, np.nan, self.share, by_new, new, old)
        self._rows[ids] = np.column_stack([*facts, values])
        self._arms, self._reader, self._made = arms, reader, self._made + count
        return ids

    def _incumbent_shares(self, contexts: pd.DataFrame, arms: list[Arm], available: Any) -> Floats:
        policy, roster = self.incumbent, Roster(tuple(arms))
        if is_agent(policy):
            table = policy.probabilities(contexts if policy.inputs.names else None, available=available)
            given = as_shares(table if policy.inputs.names else table.iloc[0].to_dict(), len(contexts))
        else:
            given = shares_at(policy, contexts) if callable(policy) else as_shares(policy, len(contexts))
        shares = np.zeros((len(contexts), len(arms)))
        shares[:, roster.slots(given.arms)] = given.values
        if available is not None:
            shares *= roster.offered(available)
            if not shares.any(axis=1).all():
                raise InputError("The incumbent would choose none of the available arms.")
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def _table(self, ids: Ints) -> pd.DataFrame:
        rows = self._rows[ids]
        columns: dict[str, Any] = {"id": ids, **dict(zip(_FACTS, rows.T, strict=False))}
        columns["arm"] = pd.Index(self._arms)[rows[:, _ARM].astype(np.int64)]
        columns["served_by"] = np.where(columns["served_by"], "new", "incumbent")
        for name, values in self._reader.table(rows[:, len(_FACTS) :]).items():
            columns[f"context_{name}" if name in columns else name] = values
        return pd.DataFrame(columns)
