"""Importance weights, and whether they let a log speak for another policy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DataError, listed
from bayesbandit.evaluation.likelihood_interval import interval

_CERTAIN = 1 - 1e-9
_MOST_OUT_OF_REACH = 0.01
# Propensities that were rounded or simulated are off by about this much.
_SLACK = 0.02
_CHECK_LEVEL = 1 - 1e-5


class OverlapError(DataError):
    """A log that cannot say what another policy would have earned."""


@dataclass(frozen=True, eq=False)
class Weights:
    """The logged arms' probabilities under the policy that logged them, and under a target."""

    propensity: Floats
    target: Floats
    never_logged: float = 0.0
    """The share of the target's choices that go to arms absent from the log."""
    absent: tuple[object, ...] = ()
    """Those arms."""

    @cached_property
    def values(self) -> Floats:
        return self.target / self.propensity

    @cached_property
    def effective_size(self) -> float:
        """Kish's (Σw)² / Σw²."""
        relative = self.values / self.values.max()
        return float(relative.sum() ** 2 / (relative @ relative))

    @cached_property
    def largest(self) -> float:
        """The largest weight to reckon with, whether or not the log happens to hold it.

        The arms not chosen in a row have weight (1 − target) / (1 − propensity) between them, so a logger
        that all but abandons an arm shows it even in the rows where it plays another. An unseen weight counts
        for no more than the target's choices that it would stand for.
        """
        seen, elsewhere = float(self.values.max()), 1 - self.target
        implied = elsewhere / np.maximum(1 - self.propensity, 1e-300)
        larger = np.flatnonzero(implied > seen)
        order = larger[np.argsort(-implied[larger])]
        unseen = np.minimum(implied[order], np.cumsum(elsewhere[order])).max(initial=0)
        return max(seen, float(unseen), self.never_logged * len(implied))

    @cached_property
    def _mean_bounds(self) -> tuple[float, float]:
        return interval(self.values, None, (0, 1), (self.largest, 1), _CHECK_LEVEL)

    @property
    def missing(self) -> float:
        """The share of the target's choices that the weights clearly fail to account for."""
        return 0.0 if self._mean_bounds[1] >= 1 else 1 - float(self.values.mean())

    def require_overlap(self) -> None:
        certain = self.propensity >= _CERTAIN
        unreachable = float((1 - self.target[certain]).sum() / len(certain))
        if unreachable > _MOST_OUT_OF_REACH:
            where = "every row" if certain.all() else f"{certain.mean():.0%} of the rows"
            raise OverlapError(
                f"The logging policy was deterministic in {where} (propensity 1), so the log holds nothing on "
                f"{unreachable:.0%} of the target's choices. Log with a policy that gives every arm a chance."
            )
        if not self.values.any():
            raise OverlapError("There is no overlap: the target would never make any of the logged choices.")
        if self.never_logged > max(_MOST_OUT_OF_REACH, 5 / len(certain)):
            raise OverlapError(
                f"There is no overlap: {self.never_logged:.0%} of the target's choices go to arms that the "
                f"log never tried: {listed(self.absent)}."
            )

    def mismatch(self) -> str | None:
        """Why the weights cannot be right, if they are clearly not 1 on average."""
        (low, high), mean = self._mean_bounds, self.values.mean()
        if high < 1 - _SLACK:
            return (
                f"The weights (target / propensity) average {mean:.3g} where they must average 1. Either there "
                f"is no overlap for about {1 - mean:.0%} of the target's choices, or the propensities are wrong."
            )
        if low > 1 + _SLACK:
            return (
                f"The weights (target / propensity) average {mean:.3g} where they must average 1. The "
                "propensities are wrong, the two columns are swapped, or rows were removed by arm or reward."
            )
        return None
