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
    """Rotations whose first columns are the pivot, the differences between arms and their common level."""
    size, sets = batch.program.size, np.arange(len(which))
    best = slices.log_mass.argmax(axis=1)
    points = np.repeat(slices.centres[sets, best][:, None], (size // LANES + 1) * LANES, axis=1)
    points[:, 1 : size + 1] += slices.roots[sets, best].transpose(0, 2, 1)
    stride = np.maximum(batch.distinct_participants[which] // _ROWS_FOR_DIRECTIONS, 1)
    rewards = batch.rewards(which, points, stride, single)
    with np.errstate(invalid="ignore"):
        slopes = np.nan_to_num(rewards[:, 1 : size + 1] - rewards[:, :1], posinf=0, neginf=0)
    wanted = [slopes[..., 1:] - slopes[..., :1], slopes[..., :1]]
    if sliced := slices.centres.shape[1] > 1:
        wanted.insert(0, np.eye(size)[slices.pivot][..., None])
    rotation = np.linalg.qr(np.concatenate(wanted, axis=2), mode="complete").Q
    if sliced:
        rotation[:, :, 0] = wanted[0][..., 0]
    return np.asarray(rotation)


def place(slices: Slices, rotation: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Parameters for standard draws, and the log of the map's Jacobian up to a constant."""
    if slices.centres.shape[1] == 1:
        thetas = z @ (slices.roots[:, 0] @ rotation).transpose(0, 2, 1)
        thetas += slices.centres
        return thetas, np.zeros(z.shape[:2])
    turned = z @ rotation.transpose(0, 2, 1)
    return _through_slices(slices.pivot, slices.centres, slices.roots, slices.log_mass, slices.span, turned)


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
    pivots: Ints, centres: Floats, roots: Floats, log_mass: Floats, span: Ints, z: Floats
) -> tuple[Floats, Floats]:
    """The pivot comes from its marginal, log-linear between slices; the rest from the two slices beside it."""
    thetas, log_jacobian = np.empty(z.shape), np.empty(z.shape[:2])
    below, slopes, heights = (
        np.zeros(log_mass.shape[1]),
        np.zeros(log_mass.shape[1]),
        np.zeros(log_mass.shape[1]),
    )
    for data_set in range(len(z)):
        pivot, first, last = pivots[data_set], span[data_set, 0], span[data_set, 1]
        centre, root, mass = centres[data_set], roots[data_set], log_mass[data_set]
        top, below[first] = mass.max(), 0.0
        for left in range(first, last):
            rise = mass[left + 1] - mass[left]
            slopes[left], heights[left] = rise if abs(rise) > 1e-6 else 1e-6, math.exp(mass[left] - top)
            width = centre[left + 1, pivot] - centre[left, pivot]
            below[left + 1] = below[left] + heights[left] * width * math.expm1(slopes[left]) / slopes[left]
        for draw in range(z.shape[1]):
            point, score = z[data_set, draw], z[data_set, draw, pivot]
            wanted, left = below[last] * math.erfc(-score / math.sqrt(2)) / 2, first
            while left < last - 1 and below[left + 1] < wanted:
                left += 1
            width = centre[left + 1, pivot] - centre[left, pivot]
            density = max(heights[left] + (wanted - below[left]) * slopes[left] / width, 1e-300)
            share = min(max(math.log(density / heights[left]) / slopes[left], 0.0), 1.0)
            volume, log_volume = 1 / density, -(score**2) / 2
            for row in range(len(point)):
                near, far = centre[left, row], centre[left + 1, row]
                if row != pivot:
                    for column in range(row, len(point)):
                        near += root[left, row, column] * point[column]
                        far += root[left + 1, row, column] * point[column]
                    volume *= (1 - share) * root[left, row, row] + share * root[left + 1, row, row]
                    if not 1e-100 < volume < 1e100:
                        volume, log_volume = 1.0, log_volume + math.log(volume)
                thetas[data_set, draw, row] = (1 - share) * near + share * far
            log_jacobian[data_set, draw] = log_volume + math.log(volume)
    return thetas, log_jacobian
