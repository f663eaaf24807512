"""The part of a live agent that chooses and learns."""

import threading
from typing import Any, cast

import numpy as np

from bayesbandit.bandit.bound_steps import bind_choice, bind_update
from bayesbandit.bandit.contexts import ContextReader, as_numbers
from bayesbandit.bandit.journal import ARM, PROBABILITY, REWARD, Decision, Decisions, Journal
from bayesbandit.bandit.player import Player
from bayesbandit.conjugate.beliefs import CORRELATED, OTHER
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.policies.layout import EXP3, KIND, THOMPSON


class Decider:
    """A single step with a conjugate model is one compiled call. Everything else, and every refusal, goes the
    way of a batch, which gives the same choices."""

    _lock: threading.RLock
    _player: Player
    _journal: Journal
    _reader: ContextReader
    # Each is compiled when it is first needed.
    _choose_step: Any
    _update_step: Any

    def choose(self, context: Any = None, *, available: Any = None) -> Decision:
        """One decision. `available` lists the arms that this request may get."""
        self._lock.acquire()  # `with` would add a tenth to a step's time.
        try:
            if self._layout is None or (context is None) != self._bare:
                return cast(Decision, self._choose_rows(*self._reader.one(context), available)[0])
            if available is not None:
                with self._player.offering(available):
                    return self.choose(context)
            page = self._journal.last
            if page.used >= page.quick:
                page = self._journal.room(1, *self._layout)
                page.quick = len(page.facts)
                self._choose_step = self._choose_step or bind_choice(self._player, self._no_context)
            place, x, reader = page.used, self._no_context, self._reader
            if context is not None:
                values = context
                if type(values) is not np.ndarray or values.shape != self._shape or values.dtype.kind != "f":
                    values = reader.plain(context)
                if values is None:
                    (values,), reader = reader.one(context)
                x = page.contexts[place]
                x[:] = values
                x = x if self._shape else reader.inputs.one_hot(x)
            id, step = page.first + place, self._choose_step
            if (arm := step(x, page.beliefs, page.facts, place, self._seed, id)) < 0:
                return cast(Decision, self._choose_rows(*self._reader.one(context), None)[0])
            page.used, self._reader = place + 1, reader
            return Decision(self._names[arm], id, page)
        finally:
            self._lock.release()

    def choose_many(self, contexts: Any, *, available: Any = None) -> Decisions:
        """Independent decisions for a table of contexts, or for a count where the model takes none."""
        with self._lock:
            counted = isinstance(contexts, int | np.integer)
            count = check_count("The number of decisions", contexts, 100_000_000, 0) if counted else None
            return self._choose_rows(*self._reader.many(None if counted else contexts, count), available)

    def update(self, decision: Decision | int, reward: float) -> None:
        """Learn a decision's reward, at any time and in any order. A second reward for it is refused."""
        self._lock.acquire()
        try:
            journal, player = self._journal, self._player
            page = journal.last
            id = (
                decision.id
                if type(decision) is Decision and decision._page is page
                else journal.id_of(decision)
            )
            place = id - page.first
            if not 0 <= place < page.used <= place + journal.history:
                page = journal.find(id)
                place = id - page.first
            kind = type(reward)
            if self._tallied and (kind in _PLAIN_NUMBERS or (kind is int and -(2**53) < reward < 2**53)):
                x = self._no_context
                if not self._bare:
                    x = page.contexts[place]
                    x = x if self._shape else self._reader.inputs.one_hot(x)
                if (step := self._update_step) is None:
                    step = self._update_step = bind_update(player, self._no_context)
                if step(x, page.facts, place, player.learned, float(reward)):
                    player.learned += 1
                    return
            self.update_many([id], [reward])
        finally:
            self._lock.release()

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
                facts[None, :, ARM].astype(np.int64),
                rewards[None],
                contexts[None],
                facts[None, :, PROBABILITY],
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
            if probabilities is None and self._player.policy.kind == EXP3:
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

    def _bind(self, player: Player) -> None:
        """Lay out once what every compiled step needs."""
        self._player, self._names, self._seed = player, player.roster.arms, player.streams.seed
        self._journal.fit(player.bytes_a_decision)
        self._journal.last.quick, inputs = 0, player.learner.inputs
        self._bare, self._tallied = not inputs.names, isinstance(player.learner, TallyLearner)
        self._shape = None if inputs.levels else (len(inputs.names),)
        self._no_context: Any = np.empty(0) if "factors" in player.state else None
        self._layout: Any = None
        if player.compiled:
            self._layout = player.compiled.family, player.belief_shape, player.rule[KIND] == THOMPSON
        elif player.policy.kind == THOMPSON and getattr(player.learner, "family", OTHER) < CORRELATED:
            self._layout = OTHER, (3, len(self._names)), False
        self._choose_step = self._update_step = None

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


_PLAIN_NUMBERS = frozenset({float, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})


def _column(values: Any, count: int, name: str) -> Floats:
    column = np.atleast_1d(as_numbers(values, f"A {name}"))
    if column.shape != (count,):
        raise DataError(f"Give one {name} for each of the {count:,}, not an array of shape {column.shape}.")
    return column
