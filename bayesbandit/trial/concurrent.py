"""Comparing a platform's arms only on participants who were randomised while both were open."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams


def since(data: Data, period: int) -> Data:
    """The data of participants randomised in this period or later."""
    if isinstance(data, Summaries):
        return Summaries(data.count[:, period:], data.total[:, period:], data.spread[:, period:])
    return Rows(
        data.arm, np.where(data.columns["period"] >= period, data.outcome, np.nan), data.columns, data.levels
    )


@dataclass(frozen=True, eq=False)
class ConcurrentPosterior(Posterior):
    """One posterior for each period in which arms opened, fitted to the participants since then.

    A question about several arms goes to the posterior of the one that opened last. An arm by itself is
    described by all its participants.
    """

    windows: dict[int, Posterior]
    openings: tuple[int, ...]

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
            comparable |= (latest == period) & (window.proper | ~active).all(axis=1)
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
        latest = self._latest(active)[:, None]
        return np.asarray(
            sum(w.prob_best(active & (latest == period), sign) for period, w in self.windows.items())
        )

    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        shared_from = np.maximum(self.openings, np.take(self.openings, control)[:, None])
        parts = (
            w.prob_benefit(active & (shared_from == p), control, margin, sign)
            for p, w in self.windows.items()
        )
        return np.asarray(sum(parts))

    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        latest = self._latest(active)[:, None]
        return np.asarray(
            sum(w.prob_range_below(active & (latest == p), margin) for p, w in self.windows.items())
        )

    def shared_by(self, arm: int, other: int) -> Posterior:
        return self.windows[max(self.openings[arm], self.openings[other])]

    def _latest(self, active: Mask) -> Ints:
        return np.asarray((active * np.array(self.openings)).max(axis=1))
