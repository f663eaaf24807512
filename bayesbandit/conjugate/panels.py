"""Densities and CDFs of several curves on one set of Gauss-Lobatto panels.

Panels are laid so that no curve crosses more than about one of its own knots in one panel, which serves a
wide arm beside a narrow one. On each panel a density is a polynomial through nine nodes; its integral gives
the CDF, and its last two Legendre coefficients tell whether the panel must be halved.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from bayesbandit.conjugate.curves import FIELDS, FIRST_KNOT, STUDENT, fill_density, prepare_axis
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.jit import inlined, simd_kernel

_ORDER = 8
_NODES = np.concatenate([[-1], np.sort(legendre.Legendre.basis(_ORDER).deriv().roots().real), [1]])
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES, _ORDER))
_TO_INTEGRAL = legendre.legvander(_NODES, _ORDER + 1) @ legendre.legint(_TO_LEGENDRE, lbnd=-1)
_WEIGHTS = _TO_INTEGRAL[-1].copy()

# Where coefficients fall geometrically, the error is about (last coefficients)² / mass.
_TOLERANCE = 2e-5
# The logit and log scales bend over about this distance. A wider panel can hide a bend, so it must be flat.
_BEND = 5.0


class Panels(NamedTuple):
    """Working space, reused from one replicate to the next."""

    curves: Floats
    edges: Floats
    coarse: Mask
    axis: Floats
    weight: Floats
    density: Floats
    cdf: Floats


@simd_kernel
def make_panels(curves: int) -> Panels:
    most = min(257 + 32 * curves, 4097)
    nodes = _ORDER * most + _ORDER
    return Panels(
        np.empty((curves, FIELDS)),
        np.empty(most + 1),
        np.empty(most, np.bool_),
        np.empty((6, nodes)),
        np.empty(nodes),
        np.empty((curves, nodes)),
        np.empty((curves, nodes)),
    )


@simd_kernel
def tabulate(
    family: int, margin: float, lower: int, count: int, left: float, right: float, on: Panels
) -> int:
    """Fill in weights, densities and CDFs between left and right; give the number of nodes, or 0 on failure.

    The first `lower` of the `count` curves have no mass left of the interval, and the rest none right of it.
    """
    curves, edges, coarse, axis, weight, density, cdf = on
    panels = _lay_edges(curves, count, left, right, edges)
    while panels:
        nodes = _place_nodes(edges, panels, axis, weight)
        # Whole SIMD vectors are quicker than a few nodes left over.
        prepare_axis(family, margin, axis, nodes + 3)
        for curve in range(count):
            fill_density(family, curves, curve, curve >= lower, axis, nodes + 3, density)
        halved = 0
        for panel in range(panels):
            half = (edges[panel + 1] - edges[panel]) / 2
            coarse[panel] = _integrate(density, count, panel, half, family != STUDENT and half > _BEND, cdf)
            halved += coarse[panel]
        if not halved:
            for curve in range(lower, count):
                below = 1 - cdf[curve, nodes - 1]
                for node in range(nodes):
                    cdf[curve, node] += below
            return nodes
        panels = _halve(edges, coarse, panels, halved)
    return 0


@inlined
def _lay_edges(curves: Floats, count: int, left: float, right: float, edges: Floats) -> int:
    # A product of many CDFs is steeper than any of them.
    stride = 1.0 if count <= 4 else 0.8 if count <= 10 else 0.5 if count <= 60 else 0.33
    edges[0], panels = left, 0
    while edges[panels] < right:
        start, end = edges[panels], right
        for curve in range(count):
            end = min(end, _next_edge(curves, curve, start, stride))
        if not end > start or panels + 1 == len(edges):
            return 0
        panels += 1
        edges[panels] = end
    return panels


@inlined
def _next_edge(curves: Floats, curve: int, start: float, stride: float) -> float:
    """Where the curve has moved on by `stride` knots."""
    position = 0.0
    for knot in range(FIRST_KNOT, FIRST_KNOT + 3):
        low, high = curves[curve, knot], curves[curve, knot + 1]
        position += 1.0 if start >= high else (start - low) / (high - low) if start > low else 0.0
    position += stride
    if position > 2.9 + stride:
        return np.inf
    knot = min(int(position), 2)
    low, high = curves[curve, FIRST_KNOT + knot], curves[curve, FIRST_KNOT + knot + 1]
    return float(low + (position - knot) * (high - low))


@inlined
def _place_nodes(edges: Floats, panels: int, axis: Floats, weight: Floats) -> int:
    carried = 0.0
    for panel in range(panels):
        half, first = (edges[panel + 1] - edges[panel]) / 2, np.uint64(_ORDER * panel)
        for node in range(_ORDER):
            axis[0, first + np.uint64(node)] = edges[panel] + half * (1 + _NODES[node])
            weight[first + np.uint64(node)] = half * _WEIGHTS[node]
        weight[first] += carried
        carried = half * _WEIGHTS[_ORDER]
    last = _ORDER * panels
    weight[last] = carried
    for node in range(last, last + 4):
        axis[0, node] = edges[panels]
    return last + 1


@inlined
def _integrate(density: Floats, count: int, panel: int, half: float, wide: bool, cdf: Floats) -> bool:
    """Carry every CDF across one panel, and say whether the panel is too coarse."""
    first, coarse = np.uint64(_ORDER * panel), False
    # The curves' errors add up in their product.
    tolerance = _TOLERANCE * min(1.0, 8 / count) ** 2
    for curve in range(count):
        f = _nine(density, curve, first)
        start = cdf[curve, first] if panel else 0.0
        cdf[curve, first] = start
        for node in range(1, _ORDER + 1):
            cdf[curve, first + np.uint64(node)] = start + half * _row_times(_TO_INTEGRAL, node, f)
        mass = half * _row_times(_TO_INTEGRAL, _ORDER, f)
        last = half * (
            abs(_row_times(_TO_LEGENDRE, _ORDER, f)) + abs(_row_times(_TO_LEGENDRE, _ORDER - 1, f)) / 3
        )
        coarse |= last * last > tolerance * (tolerance if wide else mass + tolerance)
    return coarse


@inlined
def _nine(values: Floats, row: int, at: np.uint64) -> tuple[float, ...]:
    """A panel's values as a tuple, which stays in registers."""
    i = np.int64(at)
    return (
        values[row, i], values[row, i + 1], values[row, i + 2], values[row, i + 3], values[row, i + 4],
        values[row, i + 5], values[row, i + 6], values[row, i + 7], values[row, i + 8],
    )  # fmt: skip


@inlined
def _row_times(matrix: Floats, row: int, values: tuple[float, ...]) -> float:
    total = 0.0
    for column in range(_ORDER + 1):
        total += matrix[row, column] * values[column]
    return total


@inlined
def _halve(edges: Floats, coarse: Mask, panels: int, halved: int) -> int:
    if panels + halved >= len(edges):
        return 0
    to = panels + halved
    for panel in range(panels - 1, -1, -1):
        edges[to] = edges[panel + 1]
        if coarse[panel]:
            edges[to - 1] = (edges[panel] + edges[to]) / 2
        to -= 1 + coarse[panel]
    return panels + halved
