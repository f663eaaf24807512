"""Evenly spread draws from a Laplace approximation, with heavier tails.

The points are Sobol's, shifted at random for each data set. Their first coordinates, which are the most even,
are turned to lie along the differences between arms. Those also get the heaviest tails, so that a chance
near 0.01 or 0.99 rests on several times as many draws as plain sampling would give it.
"""

import math
from functools import cache

import numpy as np
from scipy import special

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import kernel, simd_kernel
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.kernels import LANES
from bayesbandit.sampled.slices import Slices

_BITS = 16
_ROWS_FOR_DIRECTIONS = 8


def standard_draws(streams: Streams, count: int, size: int, leading: int) -> tuple[Floats, Floats]:
    """Student's t draws by (data set, draw, coordinate), and their log density up to a constant."""
    heavy, light = max(5, round(2.5 * math.sqrt(leading))), max(8, round(3.5 * math.sqrt(size)))
    shifts = (streams.uniform(size) * 2**_BITS).astype(np.uint16)
    return _shifted(_sobol(count, size), shifts, _quantiles(heavy), _quantiles(light), leading)


def directions(batch: Batch, which: Ints, slices: Slices, single: bool) -> Floats:
    """Rotations whose first columns are the pivots, the differences between arms and their common level."""
    size, sets, pivots = batch.program.size, np.arange(len(which)), slices.pivots.shape[1]
    centre, root = slices.centre, slices.root
    if pivots:
        best = sets, 0, slices.log_mass[:, 0].argmax(axis=1)
        centre, root = slices.centres[best], slices.roots[best]
    points = np.repeat(centre[:, None], (size // LANES + 1) * LANES, axis=1)
    points[:, 1 : size + 1] += root.transpose(0, 2, 1)
    stride = np.maximum(batch.distinct_participants[which] // _ROWS_FOR_DIRECTIONS, 1)
    rewards = batch.rewards(which, points, stride, single)
    with np.errstate(invalid="ignore"):
        slopes = np.nan_to_num(rewards[:, 1 : size + 1] - rewards[:, :1], posinf=0, neginf=0)
    axes = np.eye(size)[slices.pivots].transpose(0, 2, 1)
    wanted = np.concatenate([axes, slopes[..., 1:] - slopes[..., :1], slopes[..., :1]], axis=2)
    rotation = np.linalg.qr(wanted, mode="complete").Q
    rotation[:, :, :pivots] = axes
    return np.asarray(rotation)


def place(slices: Slices, rotation: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Parameters for standard draws, and the log of the map's Jacobian up to a constant."""
    if not slices.pivots.size:
        thetas = z @ (slices.root @ rotation).transpose(0, 2, 1)
        thetas += slices.centre[:, None]
        return thetas, np.zeros(z.shape[:2])
    thetas, log_jacobian = z @ rotation.transpose(0, 2, 1), np.zeros(z.shape[:2])
    parts = slices.pivots, slices.centres, slices.roots, slices.log_mass, slices.span
    for arguments in zip(
        thetas, log_jacobian, slices.centre, np.linalg.inv(slices.root), *parts, strict=True
    ):
        _through_slices(*arguments)
    return thetas, log_jacobian


@cache
def _sobol(count: int, size: int) -> Ints:
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(size, rng=0).random(count) * 2**_BITS).astype(np.uint16)


@cache
def _quantiles(degrees: int) -> Floats:
    """(quantile, log density) at the middle of each of 2¹⁶ equally likely cells."""
    lower = special.stdtrit(degrees, (np.arange(2 ** (_BITS - 1)) + 0.5) / 2**_BITS)
    values = np.concatenate([lower, -lower[::-1]])
    return np.stack([values, -(degrees + 1) / 2 * np.log1p(values**2 / degrees)], axis=1).astype(np.float32)


@kernel
def _shifted(points: Ints, shifts: Ints, heavy: Floats, light: Floats, leading: int) -> tuple[Floats, Floats]:
    z, log_density = np.empty((len(shifts), *points.shape)), np.empty((len(shifts), len(points)))
    for data_set in range(len(shifts)):
        for draw in range(len(points)):
            total = 0.0
            for axis in range(points.shape[1]):
                cell = points[draw, axis] ^ shifts[data_set, axis]
                z[data_set, draw, axis] = heavy[cell, 0] if axis < leading else light[cell, 0]
                total += heavy[cell, 1] if axis < leading else light[cell, 1]
            log_density[data_set, draw] = total
    return z, log_density


@simd_kernel
def _through_slices(
    z: Floats,
    log_jacobian: Floats,
    origin: Floats,
    whitener: Floats,
    pivots: Ints,
    centres: Floats,
    roots: Floats,
    log_mass: Floats,
    span: Ints,
) -> None:
    """Turns one data set's draws into parameters, in place.

    Each pivot moves the other parameters as from the central slice to its own. The one that shrinks them most goes
    last, so that nothing pushes them out of a funnel's neck again.
    """
    count, size = len(pivots), len(origin)
    places, shrinking = np.empty((count, len(z))), np.empty((count, len(z)))
    for axis, pivot in enumerate(pivots):
        first, end = span[axis, 0], span[axis, 1] + 1
        places[axis] = first + _from_marginal(
            z[:, pivot], centres[axis, first:end, pivot], log_mass[axis, first:end], log_jacobian
        )
        volumes = np.array([np.log(np.diag(root)).sum() for root in roots[axis, first:end]])
        shrinking[axis] = volumes[(places[axis] + 0.5).astype(np.int64) - first]
    moved, values = np.empty(size), np.empty(count)
    for draw in range(len(z)):
        point, volume = z[draw], 1.0
        for turn in range(count):
            axis = 0
            for other in range(count):
                axis = other if shrinking[other, draw] > shrinking[axis, draw] else axis
                point[pivots[other]] = 0.0
            shrinking[axis, draw] = -np.inf
            left = min(int(places[axis, draw]), span[axis, 1] - 1)
            share = places[axis, draw] - left
            for row in range(size):
                near, far = centres[axis, left, row], centres[axis, left + 1, row]
                for column in range(row, size):
                    near += roots[axis, left, row, column] * point[column]
                    far += roots[axis, left + 1, row, column] * point[column]
                moved[row] = (1 - share) * near + share * far
                volume *= (1 - share) * roots[axis, left, row, row] + share * roots[axis, left + 1, row, row]
                if not 1e-100 < volume < 1e100:
                    log_jacobian[draw] += math.log(volume)
                    volume = 1.0
            values[axis] = moved[pivots[axis]]
            for row in range(size):
                total = moved[row] if turn == count - 1 else 0.0
                for column in range(row, size if turn < count - 1 else row):
                    total += whitener[row, column] * (moved[column] - origin[column])
                point[row] = total
        for axis in range(count):
            point[pivots[axis]] = values[axis]
        log_jacobian[draw] += math.log(volume)


@simd_kernel
def _from_marginal(scores: Floats, values: Floats, log_mass: Floats, log_jacobian: Floats) -> Floats:
    """Where normal scores fall among the slices, under a density that is log-linear between them."""
    widths, slopes, heights = (
        values[1:] - values[:-1],
        log_mass[1:] - log_mass[:-1],
        log_mass[:-1] - log_mass.max(),
    )
    below, places = np.zeros(len(values)), np.empty(len(scores))
    for left in range(len(widths)):
        slopes[left], heights[left] = (
            slopes[left] if abs(slopes[left]) > 1e-6 else 1e-6,
            math.exp(heights[left]),
        )
        below[left + 1] = below[left] + heights[left] * widths[left] * math.expm1(slopes[left]) / slopes[left]
    for draw, score in enumerate(scores):
        wanted, left = below[-1] * math.erfc(-score / math.sqrt(2)) / 2, 0
        for inner in range(1, len(widths)):
            left += below[inner] < wanted
        rise = math.log(
            max(1 + (wanted - below[left]) * slopes[left] / (widths[left] * heights[left]), 1e-300)
        )
        places[draw] = left + min(max(rise / slopes[left], 0.0), 1.0)
        log_jacobian[draw] -= score**2 / 2 + log_mass[left] + rise
    return places
