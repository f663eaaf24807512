"""Simulated participants one by one: their covariates, and their outcome on the arm that they get."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DesignError
from bayesbandit.core.functions import call_by_name, load_function
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial import distributions
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_data import SUPPORTS
from bayesbandit.trial.world import World

type Values = dict[str, Floats | Ints]

_TRIALS_TO_CHECK_MEANS = 20


class Population:
    """Random numbers go by a participant's place in the order, so designs share them whatever their looks."""

    def __init__(
        self, design: Design, world: World, levels: Floats, streams: Streams, arrival: Floats
    ) -> None:
        self._design, self._world, self._levels, self._streams, self._arrival = (
            design,
            world,
            levels,
            streams,
            arrival,
        )
        self.covariates: Values = {}
        self.labels = {} if world.pool is None else dict(world.pool.levels)
        self._effect: Floats | None = None
        for number, (name, covariate) in enumerate(world.scenario.covariates.items()):
            values = distributions.quantile(
                covariate, streams.at(Purpose.COVARIATES, number).uniform(world.size)
            )
            if covariate.effect:
                effect = distributions.effect_of(covariate, values)
                self._effect = effect if self._effect is None else self._effect + effect
            self.covariates[name] = values.astype(np.int32) if covariate.probabilities else values
            if covariate.probabilities:
                self.labels[name] = tuple(covariate.probabilities)
        self._generated = self._generate() if world.scenario.source else None

    def outcomes(self, trials: Ints, arm: Ints, start: int) -> tuple[Floats, Values]:
        """For the participants from `start` on: outcomes, and any columns that resampling brings along."""
        world, window = self._world, slice(start, start + arm.shape[1])
        streams = self._streams.take(trials).at(Purpose.OUTCOME)
        level = (
            np.take_along_axis(self._levels[trials], arm, axis=1)
            if world.priors
            else self._levels[0].take(arm)
        )
        effect = None if self._effect is None else self._effect[trials, window]
        time = self._arrival[trials if len(self._arrival) > 1 else slice(None), window]
        level = world.moved(level, effect, np.arange(window.start, window.stop, dtype=float), time)
        columns: Values = {}
        if world.pool is not None:
            picked = world.pool.pick(arm, streams.uniform(arm.shape[1], start))
            values, columns = (
                world.pool.outcome[picked],
                {name: v[picked] for name, v in world.pool.columns.items()},
            )
        elif self._generated is not None:
            values = self._generated[trials[:, None], arm, np.arange(window.start, window.stop)]
        else:
            return world.law.draw(level, arm, streams, start), columns
        if world.drift or effect is not None or (world.level != world.natural_level).any():
            uniform = streams.part(0).uniform(arm.shape[1], start)
            values = world.law.move(values, world.natural_level.take(arm), level, arm, uniform)
        return values, columns

    def _generate(self) -> Floats:
        """Every participant's outcome on every arm, by (trial, arm, participant), from the user's function."""
        design, world = self._design, self._world
        place = f"scenarios.{world.name}.source"
        assert world.scenario.source is not None
        function = load_function(world.scenario.source, design.directory, place)
        values = np.empty((len(self._streams), len(design.arms), world.size))
        for trial in range(len(values)):
            offered = self._arguments(trial)
            for index, arm in enumerate(design.arms):
                offered["arm"] = arm.__str__
                answer = call_by_name(function, offered, place)
                if np.shape(answer) != (world.size,) or np.asarray(answer).dtype.kind not in "biuf":
                    raise DesignError(f"{place}: the function must give an array of `size` numbers.")
                values[trial, index] = answer
        support, levels = SUPPORTS[design.outcome.kind], design.outcome.levels
        if not support.holds(values).all() or (levels and values.max() >= len(levels)):
            raise DesignError(
                f"{place}: each outcome must be {'a level, counted from 0' if levels else support.value}."
            )
        if not world.scenario.null:
            self._check_stated_means(values, place)
            return values
        if design.control_index >= 0:
            return np.broadcast_to(values[:, [design.control_index]], values.shape)
        mixed = self._streams.at(Purpose.TRUTH, 1).uniform(world.size) * len(design.arms)
        return np.broadcast_to(np.take_along_axis(values, mixed.astype(int)[:, None], axis=1), values.shape)

    def _check_stated_means(self, values: Floats, place: str) -> None:
        """Power, error and bias are judged by the stated truth, so it must be the function's."""
        if len(values) < _TRIALS_TO_CHECK_MEANS:
            return
        means, stated = values.mean(axis=2), self._world.law.mean(self._world.natural_level)
        found, error = means.mean(axis=0), means.std(axis=0) / np.sqrt(len(values))
        rounding = 0.02 * values[:_TRIALS_TO_CHECK_MEANS].std(axis=(0, 2)) + 1e-9 * np.abs(stated)
        if (wrong := np.abs(found - stated) > 8 * error + rounding).any():
            arm = int(wrong.argmax())
            raise DesignError(
                f"{place}: the function's outcomes for {self._design.arms[arm]!r} average {found[arm]:.4g}, "
                f"but the scenario states {stated[arm]:.4g}."
            )

    def _arguments(self, trial: int) -> dict[str, Callable[[], Any]]:
        def column(name: str) -> Callable[[], Any]:
            values = self.covariates[name][trial]
            return (
                (lambda: np.take(self.labels[name], values.astype(int)))
                if name in self.labels
                else values.copy
            )

        rng = self._streams.at(Purpose.OUTCOME).generator(trial)
        offered = {name: column(name) for name in self.covariates}
        time = self._arrival[min(trial, len(self._arrival) - 1)]
        return offered | {"size": lambda: self._world.size, "rng": lambda: rng, "time": time.copy}
