"""Probabilities that compare independent arms, by quadrature. With densities f and CDFs F:

    P(i is highest)    = ∫ fᵢ(y) ∏_{j≠i} Fⱼ(y) dy
    P(Xᵢ − Xⱼ > m)     = ∫ fⱼ(y) (1 − Fᵢ(y + m)) dy
    P(range < m)       = Σᵢ ∫ fᵢ(y) ∏_{j≠i} (Fⱼ(y + m) − Fⱼ(y)) dy

Curves come by (field, replicate × arm). A replicate that could not be resolved gets NaN.
"""

import numpy as np

from bayesbandit.conjugate.curves import FIELDS, FIRST_KNOT, LAST_KNOT
from bayesbandit.conjugate.panels import make_panels, tabulate
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.jit import inlined, simd_kernel

# Keeps a factor that is later divided out away from zero.
_SMALLEST_FACTOR = 1e-14


@simd_kernel
def prob_best(family: int, curves: Floats, active: Mask, highest: bool) -> Floats:
    replicates, arms = active.shape
    result, on = np.zeros(active.shape), make_panels(arms)
    loaded, _, _, axis, weight, density, cdf = on
    contenders = np.empty(arms, np.int64)
    side, weak_end, strong_end = (1, FIRST_KNOT, LAST_KNOT) if highest else (-1, LAST_KNOT, FIRST_KNOT)
    for replicate in range(replicates):
        first = replicate * arms
        # The best value is at least the greatest of the arms' least values.
        least, most, count = -np.inf, -np.inf, 0
        for arm in range(arms):
            if active[replicate, arm]:
                least = max(least, side * curves[weak_end, first + arm])
                most = max(most, side * curves[strong_end, first + arm])
        for arm in range(arms):
            if active[replicate, arm] and side * curves[strong_end, first + arm] >= least:
                contenders[count] = arm
                count = _load(curves, first + arm, loaded, count)
        if count <= 1:
            for curve in range(count):
                result[replicate, contenders[curve]] = 1
            continue
        left, right = (least, most) if highest else (-most, -least)
        nodes = tabulate(family, 0.0, 0 if highest else count, count, left, right, on)
        for curve in range(count):
            for node in range(nodes):
                beaten = cdf[curve, node] if highest else 1 - cdf[curve, node]
                cdf[curve, node] = beaten if beaten > _SMALLEST_FACTOR else _SMALLEST_FACTOR
        total = _integrate_against_others(density, cdf, count, nodes, weight, axis)
        for curve in range(count):
            result[replicate, contenders[curve]] = min(axis[1, curve] / total, 1.0) if nodes else np.nan
    return result


@simd_kernel
def prob_exceeds(
    family: int, lower: Floats, upper: Floats, margin: float, active: Mask, control: Ints, control_upper: bool
) -> Floats:
    """P(arm − control > margin) or, with `control_upper`, P(control − arm > margin). The margin is ≥ 0."""
    replicates, arms = active.shape
    result, on = np.zeros(active.shape), make_panels(arms)
    loaded, _, _, _, weight, density, cdf = on
    compared = np.empty(arms, np.int64)
    for replicate in range(replicates):
        first, reference = replicate * arms, replicate * arms + control[replicate]
        left, right = np.inf, -np.inf
        count = 0 if control_upper else _load(lower, reference, loaded, 0)
        for arm in range(arms):
            if not active[replicate, arm] or arm == control[replicate]:
                continue
            low, high = (first + arm, reference) if control_upper else (reference, first + arm)
            if upper[LAST_KNOT, high] > lower[FIRST_KNOT, low]:
                left, right = min(left, lower[FIRST_KNOT, low]), max(right, upper[LAST_KNOT, high])
                compared[count] = arm
                count = _load(lower if control_upper else upper, first + arm, loaded, count)
        if not left < right:
            continue
        count = _load(upper, reference, loaded, count) if control_upper else count
        lower_count = count - 1 if control_upper else 1
        nodes = tabulate(family, margin, lower_count, count, left, right, on)
        for low in range(lower_count):
            for high in range(lower_count, count):
                chance = 0.0
                for node in range(nodes):
                    chance += weight[node] * density[low, node] * (1 - cdf[high, node])
                arm = compared[low if control_upper else high]
                result[replicate, arm] = min(max(chance, 0.0), 1.0) if nodes else np.nan
    return result


@simd_kernel
def prob_range_below(family: int, lower: Floats, upper: Floats, margin: float, active: Mask) -> Floats:
    replicates, arms = active.shape
    result, on = np.zeros(replicates), make_panels(2 * arms)
    loaded, _, _, axis, weight, density, cdf = on
    for replicate in range(replicates):
        first = replicate * arms
        left, right, count = np.inf, -np.inf, 0
        for arm in range(arms):
            if active[replicate, arm]:
                left = min(left, lower[FIRST_KNOT, first + arm])
                right = max(right, upper[LAST_KNOT, first + arm])
                count = _load(lower, first + arm, loaded, count)
        if count <= 1 or not left < right:
            result[replicate] = count > 0
            continue
        both = count
        for arm in range(arms):
            if active[replicate, arm]:
                both = _load(upper, first + arm, loaded, both)
        nodes = tabulate(family, margin, count, both, left, right, on)
        # If the lowest arm lies right of the interval, no other can be a margin above it.
        all_beyond = 1.0
        for curve in range(count):
            all_beyond *= 1 - cdf[curve, nodes - 1]
            for node in range(nodes):
                within = cdf[count + curve, node] - cdf[curve, node]
                cdf[curve, node] = within if within > _SMALLEST_FACTOR else _SMALLEST_FACTOR
        chance = all_beyond + _integrate_against_others(density, cdf, count, nodes, weight, axis)
        result[replicate] = min(max(chance, 0.0), 1.0) if nodes else np.nan
    return result


@inlined
def _load(curves: Floats, cell: int, loaded: Floats, count: int) -> int:
    for field in range(FIELDS):
        loaded[count, field] = curves[field, cell]
    return count + 1


@inlined
def _integrate_against_others(
    density: Floats, factor: Floats, count: int, nodes: int, weight: Floats, scratch: Floats
) -> float:
    """Put ∫ densityᵢ ∏_{j≠i} factorⱼ in `scratch[1, i]`, and give the sum over i."""
    for node in range(nodes):
        scratch[0, node] = weight[node]
    for curve in range(count):
        for node in range(nodes):
            scratch[0, node] *= factor[curve, node]
    total = 0.0
    for curve in range(count):
        scratch[1, curve] = _sum_of_ratio(scratch, density, factor, curve, nodes)
        total += scratch[1, curve]
    return total


@simd_kernel
def _sum_of_ratio(product: Floats, density: Floats, factor: Floats, curve: int, nodes: int) -> float:
    total = 0.0
    for node in range(nodes):
        total += product[0, node] * density[curve, node] / factor[curve, node]
    return total
