"""How each kind of outcome is generated, and how an effect on the link scale moves it.

    binary     log odds
    normal     the outcome's own scale
    count      log mean
    ordinal    log odds of a higher level, the same at every cut
    survival   log hazard of a Weibull distribution

Each arm has one *level* on the outcome's scale that a prior may make random: its mean or, for an ordinal
outcome, its odds ratio. The other parameters, in `extra`, are fixed by arm.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbandit.core import samplers
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.data import Summaries
from bayesbandit.core.jit import kernel
from bayesbandit.core.streams import Streams


@dataclass(frozen=True, eq=False)
class Law(ABC):
    extra: Floats

    @abstractmethod
    def shifted(self, level: Floats, shift: Floats | float) -> Floats:
        """The level after an effect on the link scale."""

    def mean(self, level: Floats) -> Floats:
        """The mean outcome, where the last axis of `level` runs over arms."""
        return level

    @abstractmethod
    def sd(self, level: Floats) -> Floats: ...

    @abstractmethod
    def draw(self, level: Floats, arm: Ints, streams: Streams, start: int) -> Floats:
        """Outcomes of the participants from number `start` on. Each has the same luck on any arm."""

    @abstractmethod
    def move(self, values: Floats, old: Floats, new: Floats, arm: Ints, uniform: Floats) -> Floats:
        """Outcomes from elsewhere, such as real data, changed as if their level had been `new`."""

    def draw_summaries(self, level: Floats, count: Floats, streams: Streams) -> Summaries:
        """Whole batches at once. The spread is left at 0 where no conjugate model reads it."""
        raise NotImplementedError


class Binary(Law):
    def shifted(self, level: Floats, shift: Floats | float) -> Floats:
        raised = level * np.exp(shift)
        return np.asarray(raised / (1 - level + raised))

    def sd(self, level: Floats) -> Floats:
        return np.sqrt(level * (1 - level))

    def draw(self, level: Floats, arm: Ints, streams: Streams, start: int) -> Floats:
        return (streams.uniform(arm.shape[1], start) < level).astype(float)

    def move(self, values: Floats, old: Floats, new: Floats, arm: Ints, uniform: Floats) -> Floats:
        luck = np.where(values == 1, uniform * old, old + uniform * (1 - old))
        return np.asarray(luck < new, float)

    def draw_summaries(self, level: Floats, count: Floats, streams: Streams) -> Summaries:
        return Summaries(count, streams.binomial(count, level), np.zeros_like(count))


class Gaussian(Law):
    """`extra` is the standard deviation."""

    def shifted(self, level: Floats, shift: Floats | float) -> Floats:
        return level + shift

    def sd(self, level: Floats) -> Floats:
        return self.extra + 0 * level

    def draw(self, level: Floats, arm: Ints, streams: Streams, start: int) -> Floats:
        return np.asarray(level + self.extra[arm] * streams.normal(arm.shape[1], start))

    def move(self, values: Floats, old: Floats, new: Floats, arm: Ints, uniform: Floats) -> Floats:
        return values + (new - old)

    def draw_summaries(self, level: Floats, count: Floats, streams: Streams) -> Summaries:
        total = count * level + self.extra * np.sqrt(count) * streams.part(0).normal(count.shape[1])
        return Summaries(
            count, total, 2 * self.extra**2 * streams.part(1).gamma(np.maximum(count - 1, 0) / 2)
        )


class Count(Law):
    """Negative binomial: `extra` is the dispersion, and the variance is mean + dispersion × mean²."""

    def shifted(self, level: Floats, shift: Floats | float) -> Floats:
        return np.asarray(level * np.exp(shift))

    def sd(self, level: Floats) -> Floats:
        return np.sqrt(level + self.extra * level**2)

    def draw(self, level: Floats, arm: Ints, streams: Streams, start: int) -> Floats:
        keys = streams.part(0).key, streams.part(1).key
        return _mixed_poisson(*keys, streams.replicates, start, level + np.zeros(arm.shape), self.extra[arm])

    def move(self, values: Floats, old: Floats, new: Floats, arm: Ints, uniform: Floats) -> Floats:
        return np.asarray(np.floor(values * (new / np.maximum(old, np.finfo(float).tiny)) + uniform))

    def draw_summaries(self, level: Floats, count: Floats, streams: Streams) -> Summaries:
        keys = streams.part(0).key, streams.part(1).key
        total = _mixed_poisson(*keys, streams.replicates, 0, count * level, self.extra / np.maximum(count, 1))
        return Summaries(count, total, np.zeros_like(count))


class Ordinal(Law):
    """`extra` is P(outcome > each level but the last) by (arm, cut), at an odds ratio of 1."""

    def shifted(self, level: Floats, shift: Floats | float) -> Floats:
        return np.asarray(level * np.exp(shift))

    def mean(self, level: Floats) -> Floats:
        return np.asarray(self._above(level, self.extra).sum(axis=-1))

    def sd(self, level: Floats) -> Floats:
        square = self._above(level, self.extra) @ (2 * np.arange(self.extra.shape[1]) + 1)
        return np.sqrt(np.maximum(square - self.mean(level) ** 2, 0))

    def draw(self, level: Floats, arm: Ints, streams: Streams, start: int) -> Floats:
        return self._level_reached(level, arm, streams.uniform(arm.shape[1], start))

    def move(self, values: Floats, old: Floats, new: Floats, arm: Ints, uniform: Floats) -> Floats:
        above = self._above(
            old + np.zeros(arm.shape), np.pad(self.extra, [(0, 0), (1, 1)], constant_values=(1, 0))[arm]
        )
        low, high = (
            np.take_along_axis(above, values.astype(int)[..., None] + k, axis=2)[..., 0] for k in (1, 0)
        )
        return self._level_reached(new, arm, low + uniform * (high - low))

    def at_odds_ratio(self, level: Floats) -> "Ordinal":
        """The same distributions, with the odds ratios taken into the probabilities."""
        return Ordinal(self._above(level, self.extra))

    def _level_reached(self, level: Floats, arm: Ints, luck: Floats) -> Floats:
        return np.asarray((luck[..., None] < self._above(level, self.extra[arm])).sum(axis=2), float)

    @staticmethod
    def _above(odds_ratio: Floats, base: Floats) -> Floats:
        raised = base * odds_ratio[..., None]
        return raised / (1 - base + raised)


class Weibull(Law):
    """`extra` holds the one shape that the arms share, so that their hazards are proportional."""

    def shifted(self, level: Floats, shift: Floats | float) -> Floats:
        return np.asarray(level * np.exp(-shift / self.extra[0]))

    def sd(self, level: Floats) -> Floats:
        return level * math.sqrt(
            math.gamma(1 + 2 / self.extra[0]) / math.gamma(1 + 1 / self.extra[0]) ** 2 - 1
        )

    def draw(self, level: Floats, arm: Ints, streams: Streams, start: int) -> Floats:
        exponential = -np.log(streams.uniform(arm.shape[1], start))
        return np.asarray(level / special.gamma(1 + 1 / self.extra[0]) * exponential ** (1 / self.extra[0]))

    def move(self, values: Floats, old: Floats, new: Floats, arm: Ints, uniform: Floats) -> Floats:
        return values * (new / old)

    def chance_by(self, level: Floats, time: Floats) -> Floats:
        """Of an event within this time."""
        return np.asarray(
            -np.expm1(-((time * special.gamma(1 + 1 / self.extra[0]) / level) ** self.extra[0]))
        )


LAWS: dict[str, type[Law]] = {
    "binary": Binary,
    "normal": Gaussian,
    "count": Count,
    "ordinal": Ordinal,
    "survival": Weibull,
}


@kernel
def _mixed_poisson(
    rate_key: samplers.Key, key: samplers.Key, replicates: Ints, start: int, mean: Floats, dispersion: Floats
) -> Floats:
    """Poisson draws whose rate is Gamma distributed. Slots go by position, so any window gives the same draws."""
    out = np.empty(mean.shape)
    for row, replicate in enumerate(replicates):
        for column in range(mean.shape[1]):
            rate, spread = mean[row, column], dispersion[row, column]
            if spread > 0:
                address = (rate_key[0], rate_key[1], rate_key[2], replicate)
                rate *= spread * math.exp(samplers.log_gamma(address, start + column, 1 / spread))
            out[row, column] = samplers.poisson((key[0], key[1], key[2], replicate), start + column, rate)
    return out
