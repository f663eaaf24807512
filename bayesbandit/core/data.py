"""The two forms of data: sufficient statistics, and participants' rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Replicated
from bayesbandit.core.jit import kernel


@dataclass(frozen=True, eq=False)
class Summaries(Replicated):
    """Sufficient statistics by (replicate, arm), or by (replicate, period, arm)."""

    count: Floats
    total: Floats
    spread: Floats
    """Sum of squared deviations from the mean. Raw squares would lose outcomes such as 1e9 ± 1."""

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape))

    @classmethod
    def by_period(cls, periods: Sequence["Summaries"]) -> Self:
        return cls(
            *(np.stack([getattr(p, name) for p in periods], 1) for name in ("count", "total", "spread"))
        )

    @property
    def mean(self) -> Floats:
        """The mean outcome, and 0 where there is none."""
        return self.total / np.maximum(self.count, np.finfo(float).tiny)

    def __add__(self, other: "Summaries") -> "Summaries":
        spread = _merged_spread(*(a.ravel() for s in (self, other) for a in (s.count, s.total, s.spread)))
        return Summaries(self.count + other.count, self.total + other.total, spread.reshape(self.count.shape))

    def pooled(self) -> "Summaries":
        """Summaries by period, added up over the periods."""
        count, total = self.count.sum(axis=1), self.total.sum(axis=1)
        centre = Summaries(count, total, total).mean[:, None]
        return Summaries(count, total, (self.spread + self.count * (self.mean - centre) ** 2).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Rows(Replicated):
    """Participants by (replicate, row). A row whose outcome is NaN is missing or padding, and is ignored."""

    arm: Ints
    outcome: Floats
    columns: dict[str, Floats | Ints] = field(default_factory=dict)
    """Covariates, and `status` (1 event, 0 censored) for survival. Labels are codes from 0."""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The labels behind the codes of each column that has them. Always holds `arm`."""

    @property
    def arms(self) -> tuple[str, ...]:
        return self.levels["arm"]

    def summaries(self) -> Summaries:
        return Summaries(*_summarise(self.arm, self.outcome, len(self.arms)))

    def summaries_by(self, column: str) -> Summaries:
        """Summaries by (replicate, level of a label column, arm)."""
        shape = len(self.arm), len(self.levels[column]), len(self.arms)
        cell = self.columns[column].astype(np.int64) * shape[2] + self.arm
        return Summaries(
            *(part.reshape(shape) for part in _summarise(cell, self.outcome, shape[1] * shape[2]))
        )


type Data = Summaries | Rows


@kernel
def _merged_spread(
    count: Floats, total: Floats, spread: Floats, more_count: Floats, more_total: Floats, more_spread: Floats
) -> Floats:
    """The update of Chan, Golub & LeVeque (1979)."""
    merged = spread + more_spread
    for cell in range(len(merged)):
        n, m = count[cell], more_count[cell]
        if n > 0 and m > 0:
            merged[cell] += (total[cell] / n - more_total[cell] / m) ** 2 * n * m / (n + m)
    return merged


@kernel
def _summarise(cell: Ints, outcome: Floats, cells: int) -> tuple[Floats, Floats, Floats]:
    shape = (len(cell), cells)
    count, total, spread = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    mean = np.empty(cells)
    for replicate in range(len(cell)):
        for row in range(cell.shape[1]):
            if not np.isnan(outcome[replicate, row]):
                count[replicate, cell[replicate, row]] += 1
                total[replicate, cell[replicate, row]] += outcome[replicate, row]
        for index in range(cells):
            mean[index] = total[replicate, index] / count[replicate, index]
        for row in range(cell.shape[1]):
            if not np.isnan(outcome[replicate, row]):
                index = cell[replicate, row]
                spread[replicate, index] += (outcome[replicate, row] - mean[index]) ** 2
    return count, total, spread
