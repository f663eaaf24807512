"""The posterior of a sampled model, which keeps its parameters' draws."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.draws import DrawsPosterior
from bayesbandit.core.errors import InputError, listed
from bayesbandit.core.posterior import Context, Posterior
from bayesbandit.sampled.fits import METHODS

if TYPE_CHECKING:
    from bayesbandit.sampled.engine import Engine


@dataclass(frozen=True, eq=False)
class RewardDraws(DrawsPosterior):
    """Draws that are NaN for replicates with too few data to have a posterior."""

    @property
    def proper(self) -> Mask:
        return ~np.isnan(self.rewards[:, 0])


@dataclass(frozen=True, eq=False)
class SampledPosterior(RewardDraws):
    """Replicates that needed fewer draws than others are filled up with draws of no weight."""

    parameters: Floats
    """Unconstrained, by (replicate, draw, parameter)."""
    centres: Floats
    """Modes, from which the next look starts."""
    statistics: Floats
    row_counts: Ints
    methods: Ints
    """Each replicate's, as a position in `METHODS`."""
    sample_stats: dict[str, Any]
    """A sampler's statistics by (replicate, chain, draw), kept for a single replicate only."""
    engine: "Engine"

    @property
    def method(self) -> str:
        """The slowest method that any replicate needed."""
        return METHODS[int(self.methods.max(initial=0))]

    def variable(self, name: str) -> Posterior | None:
        values = self.engine.variable(name, self)
        return None if values is None else RewardDraws(values, self.weights, self.fit_failed, self.method)

    def at(self, context: Context) -> Posterior:
        names = self.engine.reward_names(self)
        if not names:
            return self
        if not isinstance(context, Mapping):
            context = dict(zip(self.engine.names[2:], np.asarray(context).T, strict=False))
        if missing := [name for name in names if name not in context]:
            raise InputError(f"The context has no {listed(missing)}, which the model needs.")
        rewards = self.engine.rewards_at(context, self)
        return RewardDraws(rewards, self.weights, self.fit_failed, self.method)
