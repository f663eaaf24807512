"""Beta, Gamma and Student densities as the quadrature sees them.

Integrals run along an axis u on which every density is smooth and has one peak. A *lower* curve is an arm's
density at y(u), and an *upper* curve its density at y(u) + margin, where

    Beta      y = (1 − margin) / (1 + e⁻ᵘ)
    Gamma     y = eᵘ
    Student   y = u

so that whatever happens at the ends of the support, such as the pole of Beta(0.2, 0.8), moves out to ±∞.

A curve is a column of eight numbers: three parameters, the log of the normalising constant, and four knots.
The inner knots bracket the peak, and the outer ones leave about 4e-7 of the mass beyond them.
"""

import math

import numpy as np

from bayesbandit.conjugate.simd_math import exp, log, log_gamma, softplus
from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import inlined, simd_kernel

BETA, GAMMA, STUDENT = 0, 1, 2
LOG_NORM, FIRST_KNOT, LAST_KNOT, FIELDS = 3, 4, 7, 8

# How far the log density has fallen at each knot, and on which side of the peak.
_FALLS = (14.8, 1.4, 1.4, 14.8)
_SIDES = (-1.0, -1.0, 1.0, 1.0)
# The normal distribution is Student's with this many degrees of freedom, to 1e-7.
MOST_DEGREES = 1e7


@simd_kernel
def beta_curves(a: Floats, b: Floats) -> Floats:
    """Curves by (field, cell), with knots on the logit scale."""
    curves = np.empty((FIELDS, len(a)))
    for i in range(len(a)):
        curves[0, i], curves[1, i], curves[2, i] = a[i] - 1, b[i] - 1, log(a[i] / b[i])
    for i in range(len(a)):
        curves[LOG_NORM, i] = log_gamma(a[i]) + log_gamma(b[i]) - log_gamma(a[i] + b[i])
    for knot in range(4):
        fall, side = _FALLS[knot], _SIDES[knot]
        near, far = (a, b) if side < 0 else (b, a)
        distance = curves[FIRST_KNOT + knot]
        for i in range(len(a)):
            distance[i] = _distance_beyond(fall * (1 / a[i] + 1 / b[i]))
        # The fall is convex in the distance, so Newton's steps stay on the safe side of the knot.
        for _ in range(2):
            for i in range(len(a)):
                n, shrunk = a[i] + b[i], near[i] * exp(-distance[i])
                excess = near[i] * distance[i] + n * log((far[i] + shrunk) / n) - fall
                distance[i] -= excess / (near[i] - n * shrunk / (far[i] + shrunk))
        for i in range(len(a)):
            distance[i] = curves[2, i] + side * distance[i]
    return curves


@simd_kernel
def gamma_curves(shape: Floats, rate: Floats) -> Floats:
    """Curves by (field, cell), with knots on the log scale."""
    curves = np.empty((FIELDS, len(shape)))
    for i in range(len(shape)):
        curves[0, i], curves[1, i], curves[2, i] = shape[i] - 1, -rate[i], log(shape[i] / rate[i])
        curves[LOG_NORM, i] = log_gamma(shape[i]) - shape[i] * log(rate[i])
    for knot in range(4):
        fall, side = _FALLS[knot], _SIDES[knot]
        for i in range(len(shape)):
            ratio = fall / shape[i]
            offset = -_distance_beyond(ratio) if side < 0 else log(1 + ratio + math.sqrt(2 * ratio))
            grown = exp(offset)
            curves[FIRST_KNOT + knot, i] = curves[2, i] + offset - (grown - 1 - offset - ratio) / (grown - 1)
    return curves


@simd_kernel
def student_curves(location: Floats, scale: Floats, degrees: Floats) -> Floats:
    """Curves by (field, cell), with knots on the outcome's scale."""
    curves = np.empty((FIELDS, len(location)))
    for i in range(len(location)):
        df = min(degrees[i], MOST_DEGREES)
        curves[0, i], curves[1, i], curves[2, i] = -(df + 1) / 2, 1 / (scale[i] * math.sqrt(df)), location[i]
    for i in range(len(location)):
        half = -curves[0, i]
        curves[LOG_NORM, i] = log(math.sqrt(math.pi) / curves[1, i]) + log_gamma(half - 0.5) - log_gamma(half)
    for knot in range(4):
        fall, side = _FALLS[knot], _SIDES[knot]
        for i in range(len(location)):
            width = math.sqrt(exp(fall / (-curves[0, i] - 0.5)) - 1) / curves[1, i]
            curves[FIRST_KNOT + knot, i] = location[i] + side * width
    return curves


@inlined
def _distance_beyond(ratio: float) -> float:
    """A d at which e⁻ᵈ − 1 + d has passed the ratio, from its lower bound d² / (2 + d)."""
    return (ratio + math.sqrt(ratio * (ratio + 8))) / 2


@simd_kernel
def with_margin(family: int, curves: Floats, margin: float, upper: bool) -> Floats:
    """Lower or upper curves, with their knots moved to the axis for a positive margin."""
    moved = curves.copy()
    if family == STUDENT:
        for field in (2, 4, 5, 6, 7):
            moved[field] -= margin if upper else 0.0
    elif upper or family == BETA:
        # A Beta's lower curve is the mirror image of an upper one.
        side, shrink = (1.0 if upper else -1.0), (1 - margin if family == BETA else 1.0)
        for step in range(4):
            knot, outer = (LAST_KNOT - step, LAST_KNOT - step + 1) if upper else (FIRST_KNOT + step, 3 + step)
            for i in range(curves.shape[1]):
                z = side * curves[knot, i]
                room = shrink - margin * exp(-z)
                # A knot off the axis: the density falls as e⁻ᵘ from the last knot that is on it.
                off_axis = side * moved[outer, i] - _FALLS[0] if step else -np.inf
                moved[knot, i] = side * (z + log(room) if room > 0 else off_axis)
    return moved


@simd_kernel
def prepare_axis(family: int, margin: float, axis: Floats, nodes: int) -> None:
    """From u in row 0, fill in what all curves share: log dy/du, then two terms for lower and upper curves."""
    if family == BETA:
        log_room = math.log1p(-margin)
        for n in range(nodes):
            log_rest = log_room - softplus(axis[0, n])
            log_y = log_rest + axis[0, n]
            axis[1, n], axis[2, n], axis[5, n] = log_y + log_rest - log_room, log_y, log_rest
        for n in range(nodes if margin > 0 else 0):
            axis[3, n] = log(margin + exp(axis[5, n]))
        for n in range(nodes if margin > 0 else 0):
            axis[4, n] = log(margin + exp(axis[2, n]))
        for n in range(0 if margin > 0 else nodes):
            axis[3, n], axis[4, n] = axis[5, n], axis[2, n]
    elif family == GAMMA:
        for n in range(nodes):
            u, y = axis[0, n], exp(axis[0, n])
            axis[1, n], axis[2, n], axis[3, n] = u, u, y
            axis[4, n], axis[5, n] = (log(y + margin) if margin > 0 else u), y + margin


@inlined
def fill_density(
    family: int, curves: Floats, curve: int, upper: bool, axis: Floats, nodes: int, density: Floats
) -> None:
    """One curve's density with respect to u."""
    first, second, centre, log_norm = curves[curve, 0], curves[curve, 1], curves[curve, 2], curves[curve, 3]
    if family == STUDENT:
        for n in range(nodes):
            density[curve, n] = first * log(1 + (second * (axis[0, n] - centre)) ** 2) - log_norm
        for n in range(nodes):
            density[curve, n] = exp(density[curve, n])
    else:
        row = 4 if upper else 2
        for n in range(nodes):
            density[curve, n] = exp(first * axis[row, n] + second * axis[row + 1, n] + axis[1, n] - log_norm)
