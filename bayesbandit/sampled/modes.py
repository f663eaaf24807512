"""Posterior modes by Newton's method, for many data sets at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask, Replicated
from bayesbandit.core.jit import kernel
from bayesbandit.sampled.batch import Batch

_MOST_STEPS = 100
_SHORTEST_STEP = 1e-30
_LEVEL = 1e-12


@dataclass(frozen=True, eq=False)
class Modes(Replicated):
    """Laplace's approximation: parameters = centre + root z, with z standard normal."""

    centre: Floats
    root: Floats
    """Upper triangular. A parameter that was held fixed has the row and column of the identity."""
    height: Floats
    """The log density at the centre."""
    settled: Mask
    stuck: Mask
    """On a slope, as at a kink. A saddle, which lies between modes, is neither settled nor stuck."""

    @property
    def log_mass(self) -> Floats:
        return np.asarray(self.height + log_scales(self.root).sum(axis=1))

    def put(self, positions: Ints, others: "Modes") -> None:
        for field in fields(self):
            getattr(self, field.name)[positions] = getattr(others, field.name)


def log_scales(root: Floats) -> Floats:
    return np.log(np.diagonal(root, axis1=1, axis2=2))


def holding(positions: Sequence[int], size: int) -> Mask:
    return np.isin(np.arange(size), positions)


def find_modes(
    batch: Batch, which: Ints, start: Floats, held: Sequence[int], tolerance: float = 0.02
) -> Modes:
    """Climb until the next step is under √tolerance standard deviations, with some parameters `held` fixed."""
    fixed = holding(held, start.shape[1])
    centre = start.copy()
    height, gradient, precision = batch.curvature(which, centre)
    step, root, gain, concave = newton_steps(precision, gradient, fixed)
    length, settled = np.ones(len(which)), np.zeros(len(which), bool)
    going = np.flatnonzero(np.isfinite(height + gain))
    for _ in range(_MOST_STEPS):
        settled[going] = concave[going] & (gain[going] < tolerance)
        going = going[~settled[going] & (length[going] > _SHORTEST_STEP) & (gain[going] > _LEVEL)]
        if not len(going):
            break
        trial = centre[going] + length[going, None] * step[going]
        reached, gradient, precision = batch.curvature(which[going], trial)
        there = newton_steps(precision, gradient, fixed)
        with np.errstate(invalid="ignore"):
            better = (reached > height[going]) & np.isfinite(reached + there[2])
        moved = going[better]
        centre[moved], height[moved] = trial[better], reached[better]
        step[moved], root[moved], gain[moved], concave[moved] = (part[better] for part in there)
        length[going] = np.where(better, np.minimum(8 * length[going], 1), length[going] / 4)
    centre[settled] += step[settled]
    height[settled] += gain[settled] / 2
    return Modes(centre, root, height, settled, ~settled & (gain > _LEVEL))


@kernel
def newton_steps(precision: Floats, gradient: Floats, fixed: Mask) -> tuple[Floats, Floats, Floats, Mask]:
    """The step H⁻¹g, a root of H⁻¹, gᵀH⁻¹g, and whether H was positive definite without Marquardt's damping."""
    tasks, size = gradient.shape
    step, root, gain = np.zeros((tasks, size)), np.zeros((tasks, size, size)), np.zeros(tasks)
    concave, lower = np.zeros(tasks, np.bool_), np.zeros((size, size))
    for task in range(tasks):
        damping = 0.0
        while damping < 1e12 and not _cholesky(precision[task], fixed, damping, lower):
            damping = max(4 * damping, 0.01)
        concave[task] = damping == 0
        gain[task] = 0.0 if damping < 1e12 else np.nan
        for column in range(size):
            root[task, column, column] = 1 / lower[column, column]
            for row in range(column):
                total = 0.0
                for k in range(row, column):
                    total += root[task, row, k] * lower[column, k]
                root[task, row, column] = -total / lower[column, column]
            if not fixed[column]:
                along = 0.0
                for row in range(column + 1):
                    along += 0.0 if fixed[row] else root[task, row, column] * gradient[task, row]
                gain[task] += along**2
                for row in range(column + 1):
                    step[task, row] += root[task, row, column] * along
    return step, root, gain, concave


@kernel
def _cholesky(matrix: Floats, fixed: Mask, damping: float, lower: Floats) -> bool:
    for row in range(len(matrix)):
        for column in range(row + 1):
            value = 1.0 * (row == column) if fixed[row] or fixed[column] else matrix[row, column]
            if row == column and not fixed[row]:
                value += damping * (abs(value) if value != 0 else 1.0)
            least = 1e-13 * abs(value)
            for k in range(column):
                value -= lower[row, k] * lower[column, k]
            if row == column and not least < value < np.inf:
                return False
            lower[row, column] = np.sqrt(value) if row == column else value / lower[column, column]
    return True
