"""Adjusting a conjugate model for time period, so that arms are compared only within periods.

With nₜₖ outcomes of arm k in period t, the arms' effects θ solve L θ = q, where

    L = Σₜ wₜ (diag(nₜ) − nₜ nₜᵀ / Nₜ)        qₖ = Σₜ (arm k's total − nₜₖ × the period's mean)

and wₜ is the period's outcome variance over the average one. For a normal outcome this is the analysis of
variance by arm and period; for the others, the Mantel-Haenszel and Peto analysis. Each period has a level of
its own, so no shape of drift is assumed.

The covariance of θ is then written as one quasi-variance for each arm (Firth & de Menezes 2004), which is an
effective number of outcomes, and the conjugate model takes those. With one period it is the model unadjusted.
Quasi-variances reproduce every comparison with the control, and the others closely.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from bayesbandit.conjugate.base import ConjugateModel
from bayesbandit.core.arrays import Floats
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.jit import inlined, kernel, leaf
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support

if TYPE_CHECKING:
    from xarray import DataTree

_CONSTANT, _POISSON, _BINOMIAL = 0, 1, 2
# Keeps L invertible where an arm shares no period with the others. Such an arm gets next to no outcomes.
_RIDGE = 1e-9


@dataclass(frozen=True)
class PeriodAdjusted(Model):
    """An arm's mean is the one that it would have had over all the participants so far."""

    model: ConjugateModel
    control: int = -1

    @property
    def needs(self) -> Literal["periods"]:
        return "periods"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("period",)

    @property
    def support(self) -> Support:
        return self.model.support

    def for_arms(self, arms: Sequence[str]) -> Self:
        return replace(self, model=self.model.for_arms(arms))

    def posterior(
        self, data: Data, streams: Streams, effort: Effort = "decision", previous: Posterior | None = None
    ) -> Posterior:
        periods = data if isinstance(data, Summaries) else data.summaries_by("period")
        law = {Support.BINARY: _BINOMIAL, Support.COUNT: _POISSON}.get(self.support, _CONSTANT)
        count, total, spread = map(np.ascontiguousarray, (periods.count, periods.total, periods.spread))
        return self.model.update(Summaries(*_effective_summaries(count, total, spread, law, self.control)))

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        # Single outcomes depend on the periods' levels, which this posterior does not hold.
        labels_only = Rows(rows.arm[:, :0], rows.outcome[:, :0], levels=rows.levels)
        tree = self.model.to_arviz(posterior, labels_only, streams, draws)
        for node in (tree, tree["posterior"]):
            node.attrs.update(
                method="period-adjusted", draws=node.attrs["draws"].replace("exact", "approximate")
            )
        return tree


@kernel
def _effective_summaries(
    counts: Floats, totals: Floats, spreads: Floats, law: int, control: int
) -> tuple[Floats, Floats, Floats]:
    replicates, periods, arms = counts.shape
    count, total, spread = (
        np.zeros((replicates, arms)),
        np.zeros((replicates, arms)),
        np.zeros((replicates, arms)),
    )
    covariance, size, mean, weight = (
        np.empty((arms, arms)),
        np.empty(periods),
        np.empty(periods),
        np.empty(periods),
    )
    n, score, effect, quasi = np.empty(arms), np.empty(arms), np.empty(arms), np.empty(arms)
    for r in range(replicates):
        everyone, overall = _describe_periods(counts[r], totals[r], size, mean)
        if everyone == 0:
            continue
        _weigh_periods(size, mean, overall, law, weight)
        _accumulate(counts[r], totals[r], size, mean, weight, n, score, covariance)
        _invert(covariance)
        for k in range(arms):
            effect[k] = _dot(covariance[k], score)
        _quasi_variances(covariance, n, control, quasi)
        centre = _dot(n, effect) / everyone
        for k in range(arms):
            if n[k] > 0:
                adjusted = overall + effect[k] - centre
                adjusted = adjusted if law == _CONSTANT else max(adjusted, 0.0)
                count[r, k] = 1 / quasi[k]
                total[r, k] = count[r, k] * (min(adjusted, 1.0) if law == _BINOMIAL else adjusted)
        if law == _CONSTANT:
            _residual_variances(counts[r], totals[r], spreads[r], size, mean, effect, n, score, spread[r])
            for k in range(arms):
                spread[r, k] *= max(count[r, k] - 1, 0.0)
    return count, total, spread


@inlined
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@leaf
def _describe_periods(count: Floats, total: Floats, size: Floats, mean: Floats) -> tuple[float, float]:
    """Fill in each period's size and mean, and give those of all together."""
    everyone, everything = 0.0, 0.0
    for t in range(len(size)):
        outcomes, added = 0.0, 0.0
        for k in range(count.shape[1]):
            outcomes, added = outcomes + count[t, k], added + total[t, k]
        size[t], mean[t] = outcomes, added / max(outcomes, 1.0)
        everyone, everything = everyone + outcomes, everything + added
    return everyone, everything / everyone


@leaf
def _weigh_periods(size: Floats, mean: Floats, overall: float, law: int, weight: Floats) -> None:
    for t in range(len(size)):
        # One outcome's worth of the overall mean keeps a period without events from weighing nothing.
        level = (size[t] * mean[t] + overall) / (size[t] + 1)
        weight[t] = 1.0 if law == _CONSTANT else level * (1 - level) if law == _BINOMIAL else level
    average = _dot(size, weight) / size.sum()
    for t in range(len(size)):
        weight[t] = weight[t] / average if average > 0 else 1.0


@leaf
def _accumulate(
    count: Floats,
    total: Floats,
    size: Floats,
    mean: Floats,
    weight: Floats,
    n: Floats,
    q: Floats,
    matrix: Floats,
) -> None:
    """Fill in each arm's count, q, and L plus a term that fixes the effects' free common level."""
    n[:], q[:], matrix[:] = 0.0, 0.0, 0.0
    for t in range(len(size)):
        per_outcome = weight[t] / max(size[t], 1.0)
        for k in range(len(n)):
            n[k] += count[t, k]
            q[k] += total[t, k] - count[t, k] * mean[t]
            matrix[k, k] += weight[t] * count[t, k]
            scaled = per_outcome * count[t, k]
            for j in range(k + 1):
                matrix[k, j] -= scaled * count[t, j]
    everyone = n.sum()
    for k in range(len(n)):
        matrix[k, k] += _RIDGE * max(n[k], 1.0)
        for j in range(k + 1):
            matrix[j, k] = matrix[k, j] = matrix[k, j] + n[k] * n[j] / everyone


@leaf
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan in place, for a positive definite matrix too small to be worth a call to LAPACK."""
    for pivot in range(len(matrix)):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(len(matrix)):
            matrix[pivot, column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]


@leaf
def _quasi_variances(covariance: Floats, n: Floats, control: int, quasi: Floats) -> None:
    """Find v such that vⱼ + vₖ is close to the variance of θⱼ − θₖ, by scaling 1/n in turns."""
    for k in range(len(n)):
        quasi[k] = 1 / n[k]
    for _ in range(8):
        for k in range(len(n)):
            wanted, fitted = 0.0, 0.0
            for j in range(len(n) if n[k] > 0 else 0):
                if j != k and n[j] > 0:
                    variance = covariance[k, k] + covariance[j, j] - 2 * covariance[k, j]
                    wanted += 1 / (quasi[k] + quasi[j])
                    fitted += 1 / variance
            quasi[k] *= wanted / fitted if fitted > 0 else 1.0
    if control >= 0 and n[control] > 0:
        for k in range(len(n)):
            if k != control and n[k] > 0:
                quasi[k] = covariance[k, k] + covariance[control, control] - 2 * covariance[k, control]
                quasi[control] = min(quasi[control], 0.99 * quasi[k])
        for k in range(len(n)):
            quasi[k] -= quasi[control] if k != control else 0.0


@leaf
def _residual_variances(
    count: Floats,
    total: Floats,
    spread: Floats,
    size: Floats,
    mean: Floats,
    effect: Floats,
    n: Floats,
    degrees: Floats,
    variance: Floats,
) -> None:
    """Each arm's variance about its fitted means. Fitting a period's level costs one degree, shared by size."""
    everyone = n.sum()
    for k in range(len(n)):
        degrees[k] = n[k] - 1 + n[k] / everyone
    for t in range(len(size)):
        per_outcome = 1 / max(size[t], 1.0)
        level = mean[t] - _dot(count[t], effect) * per_outcome
        for k in range(len(n)):
            if count[t, k] > 0:
                variance[k] += (
                    spread[t, k] + (total[t, k] - count[t, k] * (level + effect[k])) ** 2 / count[t, k]
                )
                degrees[k] -= count[t, k] * per_outcome
    for k in range(len(n)):
        variance[k] = variance[k] / degrees[k] if degrees[k] > 0.5 else 0.0
