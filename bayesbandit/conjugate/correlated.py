"""Arms whose expected rewards are jointly normal or Student."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bayesbandit.conjugate.base import per_draw
from bayesbandit.conjugate.boxes import chance_of_leading
from bayesbandit.conjugate.curves import MOST_DEGREES
from bayesbandit.conjugate.normal import StudentPosterior
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams

TOLERANCES: dict[Effort, float] = {"decision": 3e-5, "simulation": 1.5e-3}
"""The standard error allowed in a chance of one half. It shrinks as √(p (1 − p))."""


@dataclass(frozen=True, eq=False)
class CorrelatedPosterior(Posterior):
    """location + root · t, for a standard Student vector t. The root need not be square or of full rank."""

    location: Floats
    """NaN where the posterior is not yet proper."""
    root: Floats
    """By (replicate, arm, direction)."""
    degrees: Floats
    """By replicate; infinite for a normal distribution."""
    tolerance: float = field(default=TOLERANCES["decision"], kw_only=True)

    @property
    def method(self) -> str:
        return "conjugate"

    @property
    def proper(self) -> Mask:
        return ~np.isnan(self.location)

    @property
    def marginal(self) -> StudentPosterior:
        scale = np.where(self.proper, np.linalg.norm(self.root, axis=2), np.nan)
        return StudentPosterior(self.location, scale, np.broadcast_to(self.degrees[:, None], scale.shape))

    def mean(self) -> Floats:
        return self.location

    def sd(self) -> Floats:
        return self.marginal.sd()

    def quantile(self, level: float | Floats) -> Floats:
        return self.marginal.quantile(level)

    def cdf(self, value: float | Floats) -> Floats:
        return self.marginal.cdf(value)

    def draw(self, streams: Streams, count: int = 1) -> Floats:
        return self.draw_with_stretch(streams, count)[0]

    def draw_with_stretch(self, streams: Streams, count: int) -> tuple[Floats, Floats]:
        """Draws, and by (replicate, draw) the factor √(degrees / χ²) that each was stretched by."""
        half = per_draw(np.minimum(self.degrees, MOST_DEGREES) / 2, count)
        stretch = np.where(np.isinf(self.degrees)[:, None], 1, np.sqrt(half / streams.part(0).gamma(half)))
        replicates, _, width = self.root.shape
        normal = streams.part(1).normal(count * width).reshape(replicates, count, width)
        return self.location[:, None] + stretch[..., None] * (normal @ self.root.mT), stretch

    def prob_best(self, active: Mask, sign: int = 1) -> Floats:
        usable = self._usable(active)
        if (pair := usable.sum(axis=1) == 2).all():
            return self._best_of_two(usable, sign)
        chance = self._leading(usable & ~pair[:, None], np.inf, sign)
        chance /= np.maximum(chance.sum(axis=1, keepdims=True), 1e-300)
        return chance + self._best_of_two(usable & pair[:, None], sign) if pair.any() else chance

    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        is_control = np.arange(active.shape[1]) == control[:, None]
        usable = self._usable(active | is_control) & active & ~is_control
        return np.where(usable, np.nan_to_num(self._exceeds(control, margin, sign)), 0.0)

    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        if margin <= 0:
            return np.zeros(len(active))
        return np.minimum(self._leading(self._usable(active), margin, 1).sum(axis=1), 1)

    def _exceeds(self, control: Ints, margin: float, sign: int) -> Floats:
        each = np.arange(len(control))
        gap = sign * (self.location - self.location[each, control, None]) - margin
        with np.errstate(divide="ignore", invalid="ignore"):
            score = gap / np.linalg.norm(self.root - self.root[each, control, None], axis=2)
        return np.asarray(special.stdtr(self.degrees[:, None], score))

    def _best_of_two(self, active: Mask, sign: int) -> Floats:
        first = active.argmax(axis=1)
        is_first = np.arange(active.shape[1]) == first[:, None]
        second = np.where(active & ~is_first, np.nan_to_num(self._exceeds(first, 0.0, sign), nan=0.5), 0.0)
        return np.where(active & is_first, 1 - second.sum(axis=1, keepdims=True), second)

    def _leading(self, active: Mask, lead: float, sign: int) -> Floats:
        root, degrees = (np.require(part, np.float64, ["C", "W"]) for part in (self.root, self.degrees))
        location = np.ascontiguousarray(sign * self.location)
        return chance_of_leading(location, root, degrees, active, float(lead), self.tolerance)

    def _usable(self, active: Mask) -> Mask:
        return np.ascontiguousarray(active & (self.proper | ~active).all(axis=1, keepdims=True))
