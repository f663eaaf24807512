"""Comparing a platform's arms only on participants who were randomised while both were open."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbandit.conjugate.correlated import CorrelatedPosterior
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams

_TOLERANCE = 1e-3


def within(data: Data, periods: Mask) -> Data:
    """The data of participants randomised in these periods, which are marked by (replicate, period)."""
    if isinstance(data, Summaries):
        kept = periods[:, : data.count.shape[1], None]
        return Summaries(data.count * kept, data.total * kept, data.spread * kept).pooled()
    kept = np.take_along_axis(periods, data.columns["period"].astype(np.intp), axis=1)
    return Rows(data.arm, np.where(kept, data.outcome, np.nan), data.columns, data.levels)


def since(data: Data, period: int) -> Data:
    if isinstance(data, Summaries):
        return Summaries(data.count[:, period:], data.total[:, period:], data.spread[:, period:]).pooled()
    return within(data, np.arange(len(data.levels["period"]))[None] >= period)


@dataclass(frozen=True, eq=False)
class ConcurrentPosterior(Posterior):
    """One posterior for each period in which arms opened, fitted to the participants since then.

    A question about several arms goes to the posterior of the one that opened last. An arm that has left is
    compared in a fit of its own, without the controls who came after it. An arm by itself is described by all
    its participants.
    """

    windows: dict[int, Posterior]
    openings: tuple[int, ...]
    control: int
    limits: tuple[float, float]
    """Of an arm's mean."""
    left: Mask
    data: Data
    streams: Streams
    fit: Callable[[Data, Streams], Posterior]

    @property
    def method(self) -> str:
        return self.windows[0].method

    @property
    def proper(self) -> Mask:
        return self.windows[0].proper

    @property
    def failed(self) -> Mask:
        return np.asarray(np.any([window.failed for window in self.windows.values()], axis=0))

    def comparable(self, active: Mask) -> Mask:
        """Whether each replicate's active arms all have a proper posterior in the time that they share."""
        latest = self._latest(active)
        comparable = np.zeros(len(active), bool)
        for period, window in self.windows.items():
            comparable |= (latest == period) & (window.proper | self.left | ~active).all(axis=1)
        return comparable

    def mean(self) -> Floats:
        return self.windows[0].mean()

    def sd(self) -> Floats:
        return self.windows[0].sd()

    def quantile(self, level: float | Floats) -> Floats:
        return self.windows[0].quantile(level)

    def cdf(self, value: float | Floats) -> Floats:
        return self.windows[0].cdf(value)

    def draw(self, streams: Streams, count: int = 1) -> Floats:
        return self.windows[0].draw(streams, count)

    def prob_best(self, active: Mask, sign: int = 1) -> Floats:
        apart, latest = (active & self.left).any(axis=1, keepdims=True), self._latest(active)[:, None]
        parts = (w.prob_best(active & ~apart & (latest == p), sign) for p, w in self.windows.items())
        chance = np.asarray(sum(parts))
        if len(rows := np.flatnonzero(apart)):
            chance[rows] = self.take(rows)._through_control(active[rows]).prob_best(active[rows], sign)
        return chance

    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        """NaN for an arm that never met the control."""
        shared_from = np.maximum(self.openings, np.take(self.openings, control)[:, None])
        apart = active & (self.left | np.take_along_axis(self.left, control[:, None], axis=1))
        parts = (
            w.prob_benefit(active & ~apart & (shared_from == p), control, margin, sign)
            for p, w in self.windows.items()
        )
        chance = np.asarray(sum(parts))
        for arm in np.flatnonzero(apart.any(axis=0)).tolist():
            rows = np.flatnonzero(apart[:, arm])
            posterior, _, usable = self.take(rows)._together(arm, control[rows])
            asked = usable[:, None] & (np.arange(active.shape[1]) == arm)
            benefit = posterior.prob_benefit(asked, control[rows], margin, sign)
            chance[rows, arm] = np.where(usable, benefit[:, arm], np.nan)
        return chance

    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        latest = self._latest(active)[:, None]
        return np.asarray(
            sum(w.prob_range_below(active & (latest == p), margin) for p, w in self.windows.items())
        )

    def shared_by(self, arm: int, other: int) -> Posterior | None:
        """In a single trial, from the time when both were open; None if there was none."""
        if not self.left[0, [arm, other]].any():
            return self.windows[max(self.openings[arm], self.openings[other])]
        posterior, _, usable = self._together(arm, np.array([other]))
        return posterior if usable[0] else None

    def _together(self, arm: int, other: Ints) -> tuple[Posterior, Floats, Mask]:
        """The fit to the periods when both were open, the other's outcomes in each, and whether it is usable."""
        count, each = self._count, np.arange(len(other))
        more_to_come = np.cumsum(count[:, ::-1], axis=1)[:, ::-1] > 0
        is_open = (np.arange(count.shape[1])[:, None] >= self.openings) & (more_to_come | ~self.left[:, None])
        shared = is_open[:, :, arm] & is_open[each, :, other]
        met = shared.any(axis=1)
        # Where they never met, any data will do: a sampled model cannot be fitted to none.
        posterior = self.fit(within(self.data, shared | ~met[:, None]), self.streams)
        usable = met & posterior.proper[:, arm] & posterior.proper[each, other] & ~posterior.failed
        return posterior, count[each, :, other] * shared, usable

    def _through_control(self, arms: Mask) -> Posterior:
        """Each arm less its own concurrent controls, as normal on the link scale. Shared controls correlate them."""
        replicates, periods, width = self._count.shape
        location, root = np.zeros(arms.shape), np.zeros((replicates, width, width + periods))
        for arm in np.setdiff1d(np.flatnonzero(arms.any(axis=0)), self.control):
            rows = np.flatnonzero(arms[:, arm])
            posterior, controls, usable = self.take(rows)._together(arm, np.full(len(rows), self.control))
            mean, sd = _on_link_scale(posterior, *self.limits)
            location[rows, arm] = np.where(usable, mean[:, arm] - mean[:, self.control], np.nan)
            root[rows, arm, arm] = sd[:, arm]
            weights = controls / np.maximum(controls.sum(axis=1, keepdims=True), 1)
            root[rows, arm, width:] = sd[:, [self.control]] * np.sqrt(weights)
        return CorrelatedPosterior(location, root, np.full(replicates, np.inf), tolerance=_TOLERANCE)

    @property
    def _count(self) -> Floats:
        return (self.data if isinstance(self.data, Summaries) else self.data.summaries_by("period")).count

    def _latest(self, active: Mask) -> Ints:
        return np.asarray((active * np.array(self.openings)).max(axis=1))


def _on_link_scale(posterior: Posterior, low: float, high: float) -> tuple[Floats, Floats]:
    """Means and sds of log odds or logs, by the delta method. A drift that multiplies risks leaves their gaps alone."""
    mean, sd = posterior.mean(), np.nan_to_num(posterior.sd(), posinf=0)
    if np.isinf(low):
        return mean, sd
    odds = mean / (1 - mean / high)
    return np.log(odds), sd * odds / mean**2
