"""Environments made from a user's tables or code."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesbandit.bandit.contexts import ContextReader, as_numbers
from bayesbandit.bandit.environments import Environment, Rounds, World, arm_means
from bayesbandit.bandit.roster import arm_names
from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.learner import Features, Inputs
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.support import Support
from bayesbandit.core.table import Table, label_key, read_table


class RewardTable(Environment):
    """An adversary's rewards: a row for each step and a column for each arm, in a file, frame, dict or array.

    Regret is measured against the best single arm in hindsight.
    """

    def __init__(self, rewards: Any) -> None:
        if isinstance(rewards, str | os.PathLike):
            table = read_table(rewards)
            rewards = {name: table.numbers(name) for name in table.names if name}
        named = hasattr(rewards, "keys")
        self.rewards = as_numbers([rewards[arm] for arm in rewards] if named else rewards, "The rewards")
        self.rewards = np.ascontiguousarray(self.rewards.T if named else self.rewards)
        if self.rewards.ndim != 2 or not Support.REAL.holds(self.rewards).all():
            raise DataError("The table needs a finite reward for each step (row) and each arm (column).")
        self.arms = arm_names(list(rewards) if named else self.rewards.shape[1])

    def benchmark(self, horizon: int, sign: int) -> int:
        self._check(horizon)
        return int(np.argmax(sign * self.rewards[:horizon].sum(axis=0)))

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        self._check(world.horizon)
        return Rounds(self.rewards[start : start + count], self.rewards[start : start + count])

    def _check(self, horizon: int) -> None:
        if horizon > len(self.rewards):
            raise InputError(
                f"The table has {len(self.rewards):,} steps, fewer than the horizon of {horizon:,}."
            )


class LabelledData(Environment):
    """A classification data set as a bandit. Each replicate meets the rows in its own random order.

    `labels` is a column of `data`, or the labels themselves. The arms are the labels, and the right one earns 1.
    Or give `rewards` as {arm: {label: reward}}, where a list of rewards means any of them with equal chance.
    """

    def __init__(
        self, data: Any, labels: Any, rewards: Mapping[Any, Mapping[Any, Any]] | None = None
    ) -> None:
        if isinstance(data, str | os.PathLike) or hasattr(data, "keys"):
            column = labels if isinstance(labels, str) else None
            table = read_table(data, [] if column is None else [column])
            self.inputs, self.contexts = _features(table, column)
            if column is not None:
                labels = _labels(table, column)
        else:
            self.inputs = Inputs.of(as_numbers(data, "The features").shape[-1])
            self.contexts = ContextReader(self.inputs).many(data)[0]
        labels = np.asarray(labels, object).tolist()
        if np.shape(labels) != (len(self.contexts),) or not labels:
            raise DataError(f"Give one label for each of the {len(self.contexts):,} rows.")
        if blank := [
            row for row, label in enumerate(labels) if label is None or label != label or label == ""
        ]:
            raise DataError(f"The label of row {blank[0] + 1} is missing.")
        classes = arm_names(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))
        codes = {label: code for code, label in enumerate(classes)}
        self.classes = np.array([codes[label] for label in labels])
        self.arms = classes if rewards is None else arm_names(list(rewards))
        self.payoffs = np.eye(len(classes))[..., None] if rewards is None else _payoffs(rewards, classes)

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        rows, steps = len(self.classes), np.arange(start, start + count)
        picked = np.empty((len(world.streams), count), np.int64)
        for epoch in np.unique(steps // rows):
            if world.memory.get(self, (None,))[0] != epoch:
                streams = world.streams.at(Purpose.COVARIATES, epoch)
                orders = [
                    streams.generator(r).permutation(rows)[: world.horizon].copy()
                    for r in range(len(streams))
                ]
                world.memory[self] = epoch, np.array(orders)
            now = steps // rows == epoch
            picked[:, now] = world.memory[self][1][:, steps[now] % rows]
        label = self.classes[picked]
        luck = (world.streams.at(Purpose.OUTCOME).uniform(count, start) * self.payoffs.shape[2]).astype(
            np.int64
        )
        return Rounds(self.payoffs.mean(axis=2)[label], self.payoffs[label, :, luck], self.contexts[picked])


def _labels(table: Table, column: str) -> list[Any]:
    codes, texts = table.labels(column)
    if (codes < 0).any():
        table.refuse(int(np.argmax(codes < 0)), column, "the label is missing.")
    if table.is_numeric(column):
        return [int(value) if value.is_integer() else value for value in table.numbers(column).tolist()]
    return [texts[code] for code in codes]


def _features(table: Table, label: str | None) -> tuple[Inputs, Floats]:
    names = [
        name for name in table.names if name and (label is None or table.text(name) is not table.text(label))
    ]
    columns, levels = np.empty((len(table), len(names))), {}
    for place, name in enumerate(names):
        if table.is_numeric(name):
            columns[:, place] = table.numbers(name)
        else:
            codes, levels[name] = table.labels(name)
            columns[:, place] = np.where(codes < 0, np.nan, codes)
        if np.isnan(columns[:, place]).any():
            table.refuse(int(np.argmax(np.isnan(columns[:, place]))), name, "the feature is missing.")
    return Inputs(tuple(names), levels), columns


def _payoffs(rewards: Mapping[Any, Mapping[Any, Any]], classes: tuple[Any, ...]) -> Floats:
    """By (label, arm, equally likely outcome)."""
    cells = []
    for label in classes:
        for arm, given in rewards.items():
            by_key = {label_key(key): value for key, value in given.items()}
            if label_key(label) not in by_key:
                raise InputError(f"The rewards of the arm {arm!r} leave out the label {label!r}.")
            cells.append(as_numbers(by_key[label_key(label)], "A reward").ravel())
    if not all(len(cell) and Support.REAL.holds(cell).all() for cell in cells):
        raise InputError("Each reward must be a finite number, or a list of them.")
    outcomes = int(np.lcm.reduce([len(cell) for cell in cells]))
    return np.array([cell.repeat(outcomes // len(cell)) for cell in cells]).reshape(
        len(classes), len(rewards), -1
    )


class Simulator(Environment):
    """An environment of your own, a step at a time.

    `function(rng, step)` gives a dict with every arm's "reward", and optionally their "mean" and a "context".
    Without means, regret is measured against each step's best reward, luck included.
    """

    def __init__(
        self,
        arms: Any,
        function: Callable[[np.random.Generator, int], Mapping[str, Any]],
        features: Features = 0,
    ) -> None:
        self.arms, self.function, self.inputs = arm_names(arms), function, Inputs.of(features)

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        streams, reader = world.streams.at(Purpose.OUTCOME), ContextReader(self.inputs)
        if self not in world.memory:
            world.memory[self] = [streams.generator(position) for position in range(len(streams))]
        mean, reward = np.empty((2, len(streams), count, len(self.arms)))
        context = np.empty((len(streams), count, len(self.inputs.names)))
        for r, n in np.ndindex(len(streams), count):
            given = self.function(world.memory[self][r], start + n)
            if (
                not isinstance(given, Mapping)
                or "reward" not in given
                or given.keys() - {"reward", "mean", "context"}
            ):
                raise InputError(
                    'The function must give a dict with "reward", and optionally "mean" and "context".'
                )
            reward[r, n] = arm_means(given["reward"], 1.0, self.arms)[1]
            mean[r, n] = arm_means(given["mean"], 1.0, self.arms)[1] if "mean" in given else reward[r, n]
            values, reader = reader.one(given.get("context"))
            context[r, n] = values[0]
        return Rounds(mean, reward, context)
