"""Worlds for agents to play in. Every agent of an experiment meets the same contexts and the same luck."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, rel_entr

from bayesbandit.bandit.contexts import as_numbers
from bayesbandit.bandit.roster import Arm, arm_names
from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count, check_number
from bayesbandit.core.errors import InputError, listed
from bayesbandit.core.jit import leaf
from bayesbandit.core.learner import Features, Inputs
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import LARGEST_OUTCOME


class Rounds(NamedTuple):
    """By (replicate, step, arm), or anything that broadcasts to it. Contexts are by (replicate, step, input)."""

    mean: Floats
    reward: Floats
    context: Floats | None = None


@dataclass(frozen=True)
class World:
    """Some replicates of an environment. `memory` carries whatever one call of `rounds` leaves for the next."""

    streams: Streams
    horizon: int
    memory: dict[Any, Any] = field(default_factory=dict)

    def normal(self, purpose: Purpose, start: int, count: int, width: int = 1) -> Floats:
        """Standard normal numbers by (replicate, step, width), the same however the steps are divided up."""
        return (
            self.streams.at(purpose)
            .normal(count * width, start * width)
            .reshape(len(self.streams), count, width)
        )

    def noisy(self, mean: Floats, sd: float | Floats | None, start: int, count: int) -> Floats:
        """Normal rewards, or Bernoulli ones without an sd. Only one arm is seen, so all share a step's luck."""
        if sd is not None:
            return mean + sd * self.normal(Purpose.OUTCOME, start, count)
        uniform = np.ascontiguousarray(self.streams.at(Purpose.OUTCOME).uniform(count, start))
        events = np.empty((*uniform.shape, mean.shape[-1]))
        _fill_events(uniform, np.broadcast_to(mean, events.shape), events)
        return events


@leaf
def _fill_events(uniform: Floats, rate: Floats, events: Floats) -> None:
    for r in range(len(events)):
        for step in range(events.shape[1]):
            for arm in range(events.shape[2]):
                events[r, step, arm] = uniform[r, step] < rate[r, step, arm]


class Environment(ABC):
    arms: tuple[Arm, ...]
    inputs: Inputs = Inputs()

    @abstractmethod
    def rounds(self, world: World, start: int, count: int) -> Rounds:
        """Steps `start` to `start + count`. Calls come in order."""

    @property
    def features(self) -> Features:
        """What its contexts hold, in the form that a model takes."""
        return self.inputs.features

    def benchmark(self, horizon: int, sign: int) -> int | None:
        """The one arm that regret is measured against, or None for each step's best."""
        return None

    def lai_robbins(self, sign: int = 1) -> float | None:
        """Σ gap / KL(arm, best), where it is known. In the limit, no good policy's regret is under this × ln t."""
        return None


def by_arm(
    values: Any, name: str, low: float, high: float, arms: tuple[Arm, ...] | None = None
) -> tuple[tuple[Arm, ...], Floats]:
    """Names and numbers from a mapping or a list, in the order of `arms` if those are given."""
    named = hasattr(values, "items")
    if named and arms is not None and set(values.keys()) != set(arms):
        raise InputError(f"{name} must name the arms {listed(arms)}, not {listed(values.keys())}.")
    arms = arm_names(list(values.keys())) if named and arms is None else arms
    numbers = as_numbers([values[arm] for arm in arms or ()] if named else values, name)
    if numbers.ndim == 0 or (arms is not None and len(numbers) != len(arms)):
        raise InputError(f"{name} must have one entry for each arm, not {values!r}.")
    if not ((numbers >= low) & (numbers <= high)).all():
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {values!r}.")
    return arms or arm_names(len(numbers)), numbers


def arm_means(values: Any, sd: Any, arms: tuple[Arm, ...] | None = None) -> tuple[tuple[Arm, ...], Floats]:
    low, high = (0, 1) if sd is None else (-LARGEST_OUTCOME, LARGEST_OUTCOME)
    arms, means = by_arm(values, "The means", low, high, arms)
    if means.ndim != 1:
        raise InputError(f"Each arm's mean must be one number, not {values!r}.")
    return arms, means


def noise_by_arm(sd: Any, arms: tuple[Arm, ...]) -> Floats | None:
    return (
        None
        if sd is None
        else by_arm([sd] * len(arms) if np.isscalar(sd) else sd, "sd", 0, LARGEST_OUTCOME, arms)[1]
    )


class _FixedArms(Environment):
    means: Floats | None

    def __init__(self, means: Any, sd: Any) -> None:
        self.arms, self.means = (
            (arm_names(means), None) if isinstance(means, Integral) else arm_means(means, sd)
        )
        self.sd = noise_by_arm(sd, self.arms)

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        mean = self.means
        if mean is None:
            truth = world.streams.at(Purpose.TRUTH)
            mean = (truth.uniform if self.sd is None else truth.normal)(len(self.arms))[:, None]
        return Rounds(mean, world.noisy(mean, self.sd, start, count))

    def lai_robbins(self, sign: int = 1) -> float | None:
        if self.means is None:
            return None
        best = sign * (sign * self.means).max()
        gap = np.abs(self.means - best)
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.sd is None:
                divergence = rel_entr(self.means, best) + rel_entr(1 - self.means, 1 - best)
            else:
                divergence = gap**2 / (2 * self.sd**2)
            return float((gap / divergence)[gap > 0].sum())


class BernoulliArms(_FixedArms):
    """Rewards of 0 or 1. Give rates by arm, or a count of arms whose rates each replicate draws from U(0, 1)."""

    def __init__(self, means: Any) -> None:
        super().__init__(means, None)


class GaussianArms(_FixedArms):
    """Normal rewards. Give means by arm, or a count of arms whose means each replicate draws from N(0, 1)."""

    def __init__(self, means: Any, sd: Any = 1.0) -> None:
        super().__init__(means, 1.0 if sd is None else sd)


class DriftingArms(Environment):
    """Means that move in a straight line `to` others over the horizon, and wander by `volatility` a step.

    Rewards are normal if there is an `sd`. Otherwise they are 0 or 1, and rates reflect off 0 and 1.
    """

    def __init__(self, means: Any, to: Any = None, *, volatility: float = 0.0, sd: Any = None) -> None:
        self.arms, self.means = arm_means(means, sd)
        self.to = self.means if to is None else arm_means(to, sd, self.arms)[1]
        self.volatility, self.sd = (
            check_number("volatility", volatility, 0, 1e50),
            noise_by_arm(sd, self.arms),
        )

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        progress = np.arange(start, start + count)[:, None] / max(world.horizon - 1, 1)
        mean = self.means + progress * (self.to - self.means)
        if self.volatility:
            moves = world.normal(Purpose.TRUTH, start, count, len(self.arms))
            walk = world.memory.get(self, 0) + self.volatility * np.cumsum(moves, axis=1)
            world.memory[self], mean = walk[:, -1:], mean + walk
            mean = 1 - np.abs(mean % 2 - 1) if self.sd is None else mean
        return Rounds(mean, world.noisy(mean, self.sd, start, count))


class SwitchingArms(Environment):
    """Phases by the step at which each begins, the first at 0. A phase is an environment, or Bernoulli rates."""

    def __init__(self, phases: Mapping[int, Any]) -> None:
        if not isinstance(phases, Mapping) or 0 not in phases:
            raise InputError("Give the phases by their first step, such as {0: before, 500: after}.")
        self.starts = sorted(check_count("A phase's first step", step, 10**15, 0) for step in phases)
        self.phases = [
            phases[s] if isinstance(phases[s], Environment) else BernoulliArms(phases[s]) for s in self.starts
        ]
        self.arms, self.inputs = self.phases[0].arms, self.phases[0].inputs
        if any(set(phase.arms) != set(self.arms) or phase.inputs != self.inputs for phase in self.phases):
            raise InputError("Every phase must have the same arms and the same features.")

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        shape = len(world.streams), count
        mean, reward = np.empty((2, *shape, len(self.arms)))
        context = np.empty((*shape, len(self.inputs.names)))
        for number, (begin, end) in enumerate(
            zip(self.starts, [*self.starts[1:], world.horizon], strict=True)
        ):
            if (first := max(begin, start)) < (last := min(end, start + count)):
                # Each phase has its own clock and its own luck.
                own = World(
                    world.streams.part(number // 250).part(number % 250),
                    min(end, world.horizon) - begin,
                    world.memory.setdefault((self, number), {}),
                )
                phase, steps = self.phases[number], slice(first - start, last - start)
                played, order = (
                    phase.rounds(own, first - begin, last - first),
                    [phase.arms.index(a) for a in self.arms],
                )
                mean[:, steps], reward[:, steps] = played.mean[..., order], played.reward[..., order]
                context[:, steps] = 0 if played.context is None else played.context
        return Rounds(mean, reward, context)


class LinearArms(Environment):
    """Normal rewards with mean intercept + slopes · context, for contexts of independent N(0, 1) features.

    Give each arm's slopes; or only the arms and a count of `features`, and each replicate draws its slopes
    from N(0, 1 / features).
    """

    def __init__(
        self, arms: Any, features: int | None = None, *, intercepts: Any = None, sd: Any = 1.0
    ) -> None:
        self.slopes = None
        if features is None:
            self.arms, self.slopes = by_arm(arms, "The slopes", -1e50, 1e50)
            if self.slopes.ndim != 2:
                raise InputError("Give each arm a list of slopes, or give a count of features.")
            features = self.slopes.shape[1]
        else:
            self.arms = arm_names(arms)
        self.inputs, self.sd = (
            Inputs.of(check_count("features", features, 100_000)),
            noise_by_arm(sd, self.arms),
        )
        self.intercepts = 0.0 if intercepts is None else arm_means(intercepts, 1.0, self.arms)[1]

    def rounds(self, world: World, start: int, count: int) -> Rounds:
        width, slopes = len(self.inputs.names), self.slopes
        if slopes is None:
            slopes = world.normal(Purpose.TRUTH, 0, len(self.arms), width) / np.sqrt(width)
        context = world.normal(Purpose.COVARIATES, start, count, width)
        score = self.intercepts + context @ slopes.mT
        mean = expit(score) if self.sd is None else score
        return Rounds(mean, world.noisy(mean, self.sd, start, count), context)


class LogisticArms(LinearArms):
    """Rewards of 0 or 1 whose log odds are linear in the context."""

    def __init__(self, arms: Any, features: int | None = None, *, intercepts: Any = None) -> None:
        super().__init__(arms, features, intercepts=intercepts, sd=None)
