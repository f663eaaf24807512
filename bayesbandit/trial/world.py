"""A scenario in arrays: each arm's true distribution, and how it moves with covariates and time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial import distributions
from bayesbandit.trial.calendar_time import expected_arrival
from bayesbandit.trial.outcome_laws import Binary, Gaussian, Law
from bayesbandit.trial.resampling import Pool
from bayesbandit.trial.scenario import Distribution, Drift, Scenario

_TIME_POINTS = 240
# Participants whose means differ by this many standard deviations pass for alike. That puts the variance of
# their total out by at most 0.05² / 12, or 0.02%.
_DRIFT_WITHIN_A_BATCH = 0.05
_SHORTEST_BATCH = 20


@dataclass(frozen=True, eq=False)
class World:
    """It pickles, so workers need not read the scenario's data again."""

    name: str
    scenario: Scenario
    size: int
    law: Law
    level: Floats
    """By arm, with a prior's mean standing in for it."""
    natural_level: Floats
    """The level of the outcomes that the pool or the user's function gives, before any change."""
    priors: dict[int, Distribution]
    pool: Pool | None
    drift: Drift | None = None
    drift_offset: float = 0.0
    drift_span: float = 1.0
    """The participants over whom the drift runs its course."""

    @property
    def uniform_participants(self) -> bool:
        """Whether an arm's participants are alike for a stretch, so that whole batches can be drawn at once."""
        scenario = self.scenario
        resampled = self.pool is not None and not isinstance(self.law, Binary)
        varied = any(covariate.effect for covariate in scenario.covariates.values())
        if self.drift:
            # Where the participants of a batch are not the same in every trial, only a slow drift averages out.
            irregular = self.drift.shape != "linear" and (scenario.accrual or scenario.dropout)
            varied |= bool(irregular) or self._longest_batch < _SHORTEST_BATCH
        return not (varied or resampled or scenario.source)

    @cached_property
    def drift_cuts(self) -> Floats:
        """The counts of participants at which the drift calls for a new batch."""
        if self.drift is None:
            return np.zeros(0)
        if self.drift.shape == "step":
            return np.floor([self.drift.at * self.drift_span + 0.5])
        return np.linspace(0, self.drift_span, math.ceil(self.drift_span / self._longest_batch - 1e-6) + 1)

    def batch_levels(self, levels: Floats, start: Floats, stop: Floats) -> Floats:
        """The mean level of each trial's participants from `start` to `stop`, by Gauss's rule of two points."""
        if self.drift is None:
            return levels
        middle, reach = (start + stop - 1)[:, None] / 2, (stop - start)[:, None] / math.sqrt(12)
        early, late = (
            self.moved(levels, None, place, place + 1) for place in (middle - reach, middle + reach)
        )
        return (early + late) / 2

    def levels(self, streams: Streams) -> Floats:
        """By (replicate, arm), or one row for all replicates where there is no prior."""
        if not self.priors:
            return self.level[None]
        levels = np.tile(self.level, (len(streams), 1))
        uniform = streams.at(Purpose.TRUTH).uniform(len(self.level))
        for arm, prior in self.priors.items():
            levels[:, arm] = distributions.quantile(prior, uniform[:, arm])
        return levels

    def moved(self, level: Floats, effect: Floats | None, position: Floats, time: Floats) -> Floats:
        """The level of participants with this covariate effect, place in the order of enrolment and time."""
        if (drift := self.drift) is not None:
            change: Floats
            if drift.shape == "seasonal":
                change = drift.size / 2 * np.sin(2 * np.pi * time / (drift.period or 1))
            else:
                progress = np.minimum((position + 0.5) / self.drift_span, 1)
                change = drift.size * (
                    progress if drift.shape == "linear" else (progress > drift.at).astype(float)
                )
            change = change + self.drift_offset
            level = (
                self.law.shifted(level, change) if drift.scale == "link" else self._bounded(level + change)
            )
        return level if effect is None else self.law.shifted(level, effect)

    def truth(self, levels: Floats) -> Floats:
        """Each arm's mean outcome over its covariates and the whole planned trial."""
        effects, chances = self._covariate_effects
        points = 1 if self.drift is None else min(math.ceil(self.drift_span), _TIME_POINTS)
        position = (np.arange(points)[:, None, None] + 0.5) * self.drift_span / points - 0.5
        time = expected_arrival(self.scenario.accrual, position + 1)
        total = np.zeros(levels.shape)
        for effect, chance in zip(effects, chances, strict=True):
            moved = self.moved(levels[None], np.asarray(effect) if effect else None, position, time)
            total += chance * self.law.mean(moved).mean(axis=0)
        # A drift that is centred on a mean of 0 leaves rounding error, which would pass for a true difference.
        return np.where(np.abs(total) < 1e-13 * abs(self.drift.size), 0.0, total) if self.drift else total

    @cached_property
    def _longest_batch(self) -> float:
        if self.drift is None or self.drift.shape == "step":
            return self.size
        position = np.linspace(-0.5, self.drift_span - 0.5, 21)[:, None]
        if self.drift.shape == "seasonal":
            position = np.linspace(0, self.drift.period or 1, 21)[:, None]
        levels = self.moved(self.level, None, position, position)
        sd = np.maximum(self.law.sd((levels[1:] + levels[:-1]) / 2), np.finfo(float).tiny)
        steps = np.abs(np.diff(self.law.mean(levels), axis=0)) / sd
        steepest = (steps / np.diff(position, axis=0)).max()
        return float(_DRIFT_WITHIN_A_BATCH / max(steepest, _DRIFT_WITHIN_A_BATCH / self.size))

    @cached_property
    def _covariate_effects(self) -> distributions.Atoms:
        return distributions.total_effect(self.scenario.covariates.values())

    def _bounded(self, level: Floats) -> Floats:
        """A stated truth that would leave its range is refused. One that is drawn or solved for stops at the edge."""
        if isinstance(self.law, Gaussian):
            return level
        return np.clip(level, 1e-12, 1 if isinstance(self.law, Binary) else None)
