"""Normal outcomes, each arm with its own unknown variance.

The prior is variance ~ Scaled-Inv-χ²(df, sd²) and mean ~ Normal(mean, variance / weight). After n outcomes
with mean ȳ and sum of squared deviations S, an arm's mean is Student's t with

    location  (weight × mean + n ȳ) / (weight + n)
    degrees   df + n, less 1 if the weight is 0
    scale²    (df sd² + S + weight n (ȳ − mean)² / (weight + n)) / (degrees × (weight + n))
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import special

from bayesbandit.conjugate.base import ByArm, ConjugateModel, Parameters, per_draw
from bayesbandit.conjugate.curves import MOST_DEGREES, STUDENT, student_curves
from bayesbandit.conjugate.independent import IndependentPosterior
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Summaries
from bayesbandit.core.errors import ModelError
from bayesbandit.core.jit import inlined, kernel
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams

# Identical outcomes leave a spread of rounding error, which must not pass for certainty.
_ROUNDING = 1e-13


@inlined
def student(
    mean: float, weight: float, sd: float, df: float, count: float, total: float, spread: float
) -> tuple[float, float, float]:
    """One arm's location, scale (NaN if improper) and degrees, from its prior and its outcomes."""
    location, degrees = (weight * mean + total) / (weight + count), df + count - (weight == 0)
    squares = df * sd**2 + spread
    if weight > 0 and count > 0:
        squares += weight * count / (weight + count) * (total / count - mean) ** 2
    proper = degrees >= 1 and squares > degrees * (_ROUNDING * location) ** 2
    return location, math.sqrt(squares / (degrees * (weight + count))) if proper else math.nan, degrees


@kernel
def _students(prior: Floats, count: Floats, total: Floats, spread: Floats) -> Floats:
    fitted = np.empty((4, len(count), count.shape[1]))
    for r in range(len(count)):
        for arm in range(count.shape[1]):
            mean, weight, sd, df = prior[0, arm], prior[1, arm], prior[2, arm], prior[3, arm]
            location, scale, degrees = student(
                mean, weight, sd, df, count[r, arm], total[r, arm], spread[r, arm]
            )
            fitted[0, r, arm], fitted[1, r, arm] = location, scale
            fitted[2, r, arm], fitted[3, r, arm] = max(degrees, 1.0), weight + count[r, arm]
    return fitted


@dataclass(frozen=True, eq=False)
class StudentPosterior(IndependentPosterior):
    """Independent Student distributions; normal ones where `degrees` is infinite."""

    location: Floats
    scale: Floats
    """NaN where the posterior is not yet proper."""
    degrees: Floats

    family = STUDENT

    @property
    def proper(self) -> Mask:
        return self.scale > 0

    def mean(self) -> Floats:
        return np.where(self.proper, self.location, np.nan)

    def sd(self) -> Floats:
        with np.errstate(divide="ignore"):
            return self.scale / np.sqrt(1 - 2 / np.maximum(self.degrees, 2))

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray(self.location + self.scale * special.stdtrit(self.degrees, level))

    def cdf(self, value: float | Floats) -> Floats:
        return np.asarray(special.stdtr(self.degrees, (value - self.location) / self.scale))

    def draw(self, streams: Streams, count: int = 1) -> Floats:
        return self.draw_with_scale(streams, count)[0]

    def draw_with_scale(self, streams: Streams, count: int) -> tuple[Floats, Floats]:
        """Draws, and the standard deviation of the normal distribution that each came from."""
        half = per_draw(np.minimum(self.degrees, MOST_DEGREES) / 2, count)
        sd = self.scale[:, None] * np.sqrt(half / streams.part(0).gamma(half))
        return self.location[:, None] + sd * streams.part(1).normal(half[0].size).reshape(half.shape), sd

    def _make_curves(self) -> Floats:
        return student_curves(self.location.ravel(), self.scale.ravel(), self.degrees.ravel())


@dataclass(frozen=True, eq=False)
class NormalPosterior(StudentPosterior):
    weight: Floats
    """The outcomes' variance over that of their mean."""


@dataclass(frozen=True)
class Normal(ConjugateModel):
    """A prior `mean` worth `weight` outcomes, and a prior `sd` worth `df` outcomes.

    The default is the reference prior, under which no decision depends on the outcome's units. It is proper
    once an arm has two different outcomes.
    """

    mean: ByArm = field(default=0.0, metadata={"range": (-1e100, 1e100)})
    weight: ByArm = field(default=0.0, metadata={"range": (0, 1e9)})
    sd: ByArm = field(default=0.0, metadata={"range": (0, 1e100)})
    df: ByArm = field(default=0.0, metadata={"range": (0, 1e9)})

    def for_arms(self, arms: Sequence[str]) -> Self:
        model = super().for_arms(arms)
        if ((model.prior("mean") != 0) & (model.prior("weight") == 0)).any():
            raise ModelError("The prior's mean needs a weight: the number of outcomes that it is worth.")
        if ((model.prior("sd") > 0) != (model.prior("df") > 0)).any():
            raise ModelError(
                "The prior's sd and df go together: df is the number of outcomes that sd is worth."
            )
        return model

    def update(self, data: Summaries) -> NormalPosterior:
        arms = data.count.shape[-1]
        prior = np.array([np.broadcast_to(self.prior(name), arms) for name in ("mean", "weight", "sd", "df")])
        flat = (
            np.require(part, np.float64, ["C", "W"]).reshape(-1, arms)
            for part in (data.count, data.total, data.spread)
        )
        return NormalPosterior(*_students(prior, *flat).reshape(4, *data.count.shape))

    def draw_parameters(self, posterior: Posterior, streams: Streams, count: int) -> Parameters:
        assert isinstance(posterior, NormalPosterior)
        mean, standard_error = posterior.draw_with_scale(streams, count)
        return {"mean": mean, "sd": standard_error * np.sqrt(posterior.weight)[:, None]}

    def draw_outcomes(self, parameters: Parameters, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.normal(parameters["mean"], parameters["sd"]))

    def log_likelihood(self, parameters: Parameters, outcome: Floats) -> Floats:
        sd = parameters["sd"]
        return np.asarray(-(((outcome - parameters["mean"]) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi)))
