"""Comparing arms within periods, so that drift cancels.

With dₜ the difference of two arms' means in period t, and nₜ and n′ₜ their outcomes there, the estimate is
Σ wₜ dₜ / Σ wₜ. Mantel-Haenszel weights are wₜ = nₜ n′ₜ / (nₜ + n′ₜ). Under adaptive allocation those depend on
earlier luck, so the default is their square root, times that of the period's size. Every period then adds the
variance that its size alone sets, and with constant shares the two agree.

A comparison that ends because one arm is starved has been stopped at a telling moment. So the variance is
scaled up to what it would be had the remaining periods, in which both arms still had a chance, added theirs.
"""

from typing import Literal

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Summaries
from bayesbandit.evaluation.adaptive_weights import UNDEFINED, Estimate, satterthwaite, steadied

type PeriodWeighting = Literal["stabilised", "mantel-haenszel"]


def stratified_difference(
    periods: Summaries,
    index: int,
    other: int,
    weighting: PeriodWeighting = "stabilised",
    offered: Mask | None = None,
) -> Estimate:
    """One arm's mean less another's, from one replicate's summaries by (replicate, period, arm).

    `offered` says by (period, arm) which arms had a chance. By default all did.
    """
    pair = [index, other]
    count, mean, spread = (part[0][:, pair] for part in (periods.count, periods.mean, periods.spread))
    size = periods.count[0].sum(axis=1)
    weight = _weights(count[:, 0], count[:, 1], size, weighting)
    if not weight.any():
        return UNDEFINED
    weight /= weight.sum()
    free, parts = np.maximum(count - 1, 0), weight[:, None] ** 2 / np.maximum(count, 1)
    with np.errstate(invalid="ignore"):
        # The larger of two variances: each arm's over all periods, and each period's own.
        by_arm = parts.sum(axis=0) * spread.sum(axis=0) / free.sum(axis=0)
        pooled = (spread.sum(axis=1) + spread.sum() / free.sum()) / (free.sum(axis=1) + 1)
        variance = max(by_arm.sum(), np.sum(parts * steadied(spread, free, pooled[:, None])))
    if weighting == "stabilised":
        first, last = np.flatnonzero(weight)[[0, -1]]
        possible = size if offered is None else size * offered[:, pair].all(axis=1)
        variance *= possible[first:].sum() / possible[first : last + 1].sum()
    return Estimate.of(weight @ (mean[:, 0] - mean[:, 1]), variance, satterthwaite(by_arm, free.sum(axis=0)))


def largest_z(periods: Summaries, control: int, sign: int) -> Floats:
    """By replicate, the best arm's stratified score against the control or, without one, against all the rest.

    It is in units of the outcome's standard deviation, which is the same for every way to assign the arms.
    """
    count, total = periods.count, periods.total
    size = count.sum(axis=2, keepdims=True)
    if control < 0:
        other_count, other_total = size - count, total.sum(axis=2, keepdims=True) - total
    else:
        other_count, other_total = count[..., [control]], total[..., [control]]
    weight = _weights(count, other_count, size, "stabilised")
    own, other = np.maximum(count, 1), np.maximum(other_count, 1)
    variance = (weight**2 * (1 / own + 1 / other)).sum(axis=1)
    z = (
        sign
        * (weight * (total / own - other_total / other)).sum(axis=1)
        / np.sqrt(np.maximum(variance, 1e-300))
    )
    return np.asarray((z if control < 0 else np.delete(z, control, axis=1)).max(axis=1))


def _weights(count: Floats, other: Floats, size: Floats, weighting: PeriodWeighting) -> Floats:
    information = count * other / np.maximum(count + other, 1)
    return np.sqrt(information * size) if weighting == "stabilised" else information
