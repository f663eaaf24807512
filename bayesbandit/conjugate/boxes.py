"""The chance that a correlated normal or Student vector lies in a box.

Separation of variables (Genz 1992; Genz & Kwong 2000 for singular scales) turns it into a smooth integral over
the unit cube, which shifted Kronecker sequences estimate together with its standard error.
"""

import math

import numpy as np

from bayesbandit.conjugate.tails import normal_cdf, normal_quantile
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.jit import kernel

_SHIFTS, _FIRST_POINTS, _MOST_POINTS = 8, 8, 2**15
# A direction this much shorter than the arms' own scales is rounding error.
_FLAT = 1e-11


@kernel
def chance_of_leading(
    location: Floats, root: Floats, degrees: Floats, active: Mask, lead: float, tolerance: float
) -> Floats:
    """P(0 < arm − other < lead for every other active arm). Arms that are always equal share their chance."""
    replicates, arms, width = root.shape
    chance = np.zeros((replicates, arms))
    steps, shifts = _kronecker(arms + 1)
    gap, rows = np.empty(arms), np.empty((arms, width))
    for r in range(replicates):
        for arm in range(arms):
            if not active[r, arm]:
                continue
            count, twins, possible = 0, 1, True
            for other in range(arms):
                if other == arm or not active[r, other]:
                    continue
                gap[count], length, size = location[r, arm] - location[r, other], 0.0, 0.0
                for k in range(width):
                    rows[count, k] = root[r, arm, k] - root[r, other, k]
                    length += rows[count, k] ** 2
                    size += root[r, arm, k] ** 2
                if length > _FLAT**2 * size:
                    count += 1
                elif gap[count] ** 2 <= _FLAT**2 * size:
                    twins += 1
                elif not 0 < gap[count] < lead:
                    possible = False
            if possible:
                chance[r, arm] = _box(gap, rows, count, lead, degrees[r], tolerance, steps, shifts) / twins
    return chance


@kernel
def _kronecker(dimensions: int) -> tuple[Floats, Floats]:
    """Roots of the primes as steps, and fixed shifts from a Lehmer sequence."""
    steps, shifts = np.empty(dimensions), np.empty((_SHIFTS, dimensions))
    prime, seed = 1, 20_011
    for k in range(dimensions):
        divisor = 0
        while divisor * divisor <= prime:
            prime, divisor = prime + 1, 2
            while divisor * divisor <= prime and prime % divisor:
                divisor += 1
        steps[k] = math.sqrt(prime) % 1
        for shift in range(_SHIFTS):
            seed = seed * 48_271 % 2_147_483_647
            shifts[shift, k] = seed / 2_147_483_647
    return steps, shifts


@kernel
def _triangulate(gap: Floats, rows: Floats, count: int, lead: float, factor: Floats, last: Floats) -> int:
    """Gram-Schmidt, tightest constraint first. Gives the rank; `last` is the variable that settles each row."""
    width, rank = rows.shape[1], 0
    length, first_length = np.empty(count), np.empty(count)
    for row in range(count):
        last[row] = -1
    while True:
        pivot, least = -1, np.inf
        for row in range(count):
            if last[row] >= 0:
                continue
            squares = 0.0
            for k in range(width):
                squares += rows[row, k] ** 2
            length[row] = math.sqrt(squares)
            if rank == 0:
                first_length[row] = length[row]
            room = min(gap[row], lead - gap[row]) / length[row]
            if length[row] <= 1e-7 * first_length[row]:
                last[row] = rank - 1
            elif room < least or pivot < 0:
                pivot, least = row, room
        if pivot < 0:
            return rank
        last[pivot], factor[pivot, rank] = rank, length[pivot]
        for row in range(count):
            if last[row] < 0:
                along = 0.0
                for k in range(width):
                    along += rows[row, k] * rows[pivot, k] / length[pivot]
                factor[row, rank] = along
                for k in range(width):
                    rows[row, k] -= along * rows[pivot, k] / length[pivot]
        rank += 1


@kernel
def _box(
    gap: Floats,
    rows: Floats,
    count: int,
    lead: float,
    degrees: float,
    tolerance: float,
    steps: Floats,
    shifts: Floats,
) -> float:
    """P(0 < gap + rows · t < lead) for a standard Student vector t."""
    factor, last, z = np.empty((count, count)), np.empty(count), np.empty(count)
    rank = _triangulate(gap, rows, count, lead, factor, last)
    sums, weights = np.zeros(_SHIFTS), np.zeros(_SHIFTS)
    done, points, d = 0, _FIRST_POINTS, degrees / 2 - 1 / 3
    while True:
        mean, squares = 0.0, 0.0
        for shift in range(_SHIFTS):
            for point in range(done, points):
                stretch, weight = 1.0, 1.0
                if degrees < 1e7:
                    # χ² as the cube of a normal variable, weighted to be exact (Marsaglia & Tsang 2000).
                    x = normal_quantile(_tent(point * steps[rank - 1] + shifts[shift, rank - 1]))
                    cube = max(1 + x / math.sqrt(9 * d), 1e-100) ** 3
                    stretch = math.sqrt(2 * d * cube / degrees)
                    weight = math.exp(x * x / 2 + d * (1 - cube + math.log(cube)))
                inside = weight
                for k in range(rank):
                    low, high = -np.inf, np.inf
                    for row in range(count):
                        if last[row] == k:
                            value = stretch * gap[row]
                            for j in range(k):
                                value += factor[row, j] * z[j]
                            one, other = -value / factor[row, k], (stretch * lead - value) / factor[row, k]
                            low, high = max(low, min(one, other)), min(high, max(one, other))
                    above = normal_cdf(-high) if high < np.inf else 0.0
                    mass = max(normal_cdf(-low) - above, 0.0)
                    inside *= mass
                    if inside < 1e-16:
                        break
                    if k < rank - 1:
                        z[k] = -normal_quantile(above + mass * _tent(point * steps[k] + shifts[shift, k]))
                sums[shift] += inside
                weights[shift] += weight
            mean += sums[shift] / weights[shift] / _SHIFTS
            squares += (sums[shift] / weights[shift]) ** 2 / _SHIFTS
        # Chances near 0 and 1 decide trials, so they are held to a smaller error.
        allowed = tolerance**2 * (4 * mean * (1 - mean) + 1e-3)
        if (squares - mean**2) / (_SHIFTS - 1) <= allowed or points >= _MOST_POINTS:
            return mean
        done, points = points, 2 * points


@kernel
def _tent(x: float) -> float:
    return abs(2 * (x - math.floor(x)) - 1)
