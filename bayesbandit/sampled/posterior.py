"""The posterior of a sampled model, which keeps its parameters' draws."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.draws import DrawsPosterior
from bayesbandit.core.errors import FitError
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Context, Posterior
from bayesbandit.sampled.fits import METHODS, Fit
from bayesbandit.sampled.kernels import LANES

if TYPE_CHECKING:
    from bayesbandit.sampled.engine import Engine


class Starts(NamedTuple):
    """Of the replicates that share a program."""

    members: Ints
    statistics: Floats
    centres: Floats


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
    """Of the data; filled up with zeros where replicates differ in their number."""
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
        rewards = self.engine.rewards_at(context, self)
        return self if rewards is None else RewardDraws(rewards, self.weights, self.fit_failed, self.method)


def assemble(
    engine: "Engine", fits: list[Fit], starts: list[Starts], counts: Ints, failed: Mask, effort: Effort
) -> SampledPosterior:
    """Each fit's `which` holds positions among all the replicates. Those with no fit get NaN."""
    count, draws = len(counts), max((fit.weights.shape[1] for fit in fits), default=LANES)
    centres = np.zeros((count, max(part.centres.shape[1] for part in starts)))
    statistics = np.zeros((count, max(part.statistics.shape[1] for part in starts)))
    for part in starts:
        centres[part.members, : part.centres.shape[1]] = np.nan_to_num(part.centres)
        statistics[part.members, : part.statistics.shape[1]] = part.statistics
    parameters, weights = np.zeros((count, draws, centres.shape[1])), np.zeros((count, draws))
    rewards, methods = np.zeros((count, draws, len(engine.arms))), np.zeros(count, np.int64)
    for fit in fits:
        at, (_, kept, size) = fit.which, fit.parameters.shape
        parameters[at, :kept, :size], weights[at, :kept] = fit.parameters, fit.weights
        rewards[at, :kept], methods[at] = engine.in_arm_order(fit.rewards), METHODS.index(fit.method)
        overflowed = ~np.isfinite(fit.rewards.reshape(len(at), -1).sum(axis=1)) & (counts[at] > 0)
        failed[at] = overflowed | bool(fit.problem)
        if effort == "decision" and failed[at].any():
            raise FitError(
                f"The fit cannot be trusted: {fit.problem or 'some expected rewards are not finite numbers'}. "
                "Try priors that say more, a non-centred form of a hierarchy, or fewer parameters."
            )
    unfitted = ~weights.any(axis=1)
    rewards[unfitted], parameters[unfitted], weights[unfitted, 0] = np.nan, np.nan, 1
    sample_stats = fits[0].statistics if count == 1 and fits else {}
    return SampledPosterior(
        rewards,
        weights,
        failed,
        "sampled",
        parameters,
        centres,
        statistics,
        counts,
        methods,
        sample_stats,
        engine,
    )
