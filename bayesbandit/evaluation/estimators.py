"""Off-policy estimators on arrays. With weights w = target / propensity, rewards r and a reward model r̂:

ips            mean of w r
snips          Σ w r / Σ w
direct         mean of Σₐ target(a) r̂(a)
doubly robust  direct + mean of w (r − r̂)
replay         mean of r over rows kept with chance w / max w
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.evaluation.likelihood_interval import interval
from bayesbandit.evaluation.overlap import Weights


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float
    effective_size: float


class Modelled(NamedTuple):
    """A reward model's prediction in each row."""

    logged: Floats
    """For the arm that was played."""
    target: Floats
    """Averaged over the target's choices."""


@dataclass(frozen=True, eq=False)
class Estimators:
    reward: Floats
    least: float
    most: float
    bounded: bool
    """Whether no reward can lie outside `least` and `most`, or they are only the extremes seen."""
    level: float

    @classmethod
    def of(cls, reward: Floats, limits: tuple[float, float] | None, level: float) -> Self:
        if limits is not None or ((reward == 0) | (reward == 1)).all():
            return cls(reward, *(limits or (0.0, 1.0)), True, level)
        least, most = float(reward.min()), float(reward.max())
        return cls(reward, *((least, most) if least < most else (min(least, 0), max(most, 0))), False, level)

    def take(self, rows: Ints, level: float) -> Self:
        return replace(self, reward=self.reward[rows], level=level)

    def logged(self) -> Estimate:
        return self._ratio(np.ones(len(self.reward)), 1.0, 0.0, len(self.reward))

    def ips(self, weights: Weights) -> Estimate:
        terms, largest = weights.values * self.reward, weights.largest
        ends = interval(
            terms, None, (min(largest * self.least, 0), 1), (max(largest * self.most, 0), 1), self.level
        )
        return self._value(terms.mean(), ends, weights.missing, weights.effective_size, 0.0)

    def snips(self, weights: Weights) -> Estimate:
        return self._ratio(weights.values, weights.largest, weights.missing, weights.effective_size)

    def replay(self, weights: Weights, uniform: Floats) -> Estimate:
        ceiling = weights.values.max()
        kept = (uniform * ceiling < weights.values).astype(float)
        return self._ratio(kept, weights.largest / ceiling, weights.missing, kept.sum())

    def doubly_robust(self, weights: Weights, model: Modelled) -> Estimate:
        terms, direct = self.corrected(weights, model), float(model.target.mean())
        worst, best = (direct + weights.largest * (end - direct) for end in (self.least, self.most))
        ends = interval(terms, None, (worst, 1), (best, 1), self.level)
        return self._value(terms.mean(), ends, weights.missing, weights.effective_size, direct)

    @staticmethod
    def direct(model: Modelled, robust: Estimate) -> Estimate:
        """The model's bias is known only through the doubly robust estimate, so its interval is spanned too."""
        value = float(model.target.mean())
        return Estimate(value, min(value, robust.low), max(value, robust.high), robust.effective_size)

    def gain(self, new: tuple[Weights, Modelled], old: tuple[Weights, Modelled]) -> Estimate:
        """The difference of two doubly robust estimates, paired row by row."""
        terms = self.corrected(*new) - self.corrected(*old)
        direct, typical = float((new[1].target - old[1].target).mean()), float(new[1].target.mean())
        up, down = max(self.most - typical, 0), max(typical - self.least, 0)
        rise, fall = new[0].largest, old[0].largest
        worst, best = direct - max(rise * down, fall * up), direct + max(rise * up, fall * down)
        low, high = interval(terms, None, (worst, 1), (best, 1), self.level)
        value, span = float(terms.mean()), self.most - self.least
        missing = new[0].missing + old[0].missing
        low, high = low - missing * span, high + missing * span
        if self.bounded:
            low, high = max(low, -span), min(high, span)
        size = min(new[0].effective_size, old[0].effective_size)
        return Estimate(value, min(low, value), max(high, value), size)

    def corrected(self, weights: Weights, model: Modelled) -> Floats:
        """Each row's doubly robust term."""
        return model.target + weights.values * (self.reward - model.logged)

    def constant_model(self) -> Modelled:
        """The mean of the other rows, for when no reward model can be fitted."""
        others = (self.reward.sum() - self.reward) / max(len(self.reward) - 1, 1)
        return Modelled(others, others)

    def _ratio(self, weight: Floats, largest: float, missing: float, size: float) -> Estimate:
        terms = weight * self.reward
        worst, best = (largest * self.least, largest), (largest * self.most, largest)
        value = float(terms.sum() / weight.sum())
        return self._value(value, interval(terms, weight, worst, best, self.level), missing, size, value)

    def _value(
        self, value: float, ends: tuple[float, float], missing: float, size: float, filled: float
    ) -> Estimate:
        """Choices that the log misses could earn anything, where the estimate took them to earn `filled`."""
        low = ends[0] + missing * min(self.least - filled, 0)
        high = ends[1] + missing * max(self.most - filled, 0)
        if self.bounded:
            low, high = np.clip([low, high], self.least, self.most)
        return Estimate(float(value), float(min(low, value)), float(max(high, value)), float(size))
