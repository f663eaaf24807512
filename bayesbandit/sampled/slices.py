"""Laplace's approximation in slices along one parameter (Tierney & Kadane 1986).

A hierarchy's posterior is a funnel, which no normal distribution fits. But with its spread held fixed it is
close to normal, and the mass of each such slice is the spread's marginal density.
"""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask, Replicated
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.modes import Modes, find_modes, log_scales, newton_steps

SLICES_A_SIDE = 20
_FALL_A_STEP = 1.3


@dataclass(frozen=True, eq=False)
class Slices(Replicated):
    """Normal approximations by (data set, slice). With one slice and no pivot (−1) it is plain Laplace."""

    pivot: Ints
    centres: Floats
    roots: Floats
    log_mass: Floats
    span: Ints
    """The first and last slices in use."""

    @staticmethod
    def single(modes: Modes) -> "Slices":
        count = len(modes.centre)
        centres, roots = modes.centre[:, None], modes.root[:, None]
        return Slices(
            np.full(count, -1), centres, roots, np.zeros((count, 1)), np.zeros((count, 2), np.int64)
        )


def bends(batch: Batch, which: Ints, modes: Modes, start: Floats) -> Floats:
    """By (data set, pivot): how far the others' log scales move as the pivot moves two standard deviations."""
    found = np.zeros((len(which), len(batch.program.pivots)))
    middle = np.where(modes.settled[:, None], modes.centre, start)
    for number, pivot in enumerate(batch.program.pivots):
        row = modes.root[:, pivot.position]
        with np.errstate(all="ignore"):
            along = np.einsum("tij,tj->ti", modes.root, row) / np.linalg.norm(row, axis=1, keepdims=True)
        along[~modes.settled] = np.eye(batch.program.size)[pivot.position]
        _, gradient, precision = batch.curvature(
            np.tile(which, 2), np.vstack([middle - 2 * along, middle + 2 * along])
        )
        _, root, _, _ = newton_steps(precision, gradient, np.full(2 * len(which), pivot.position))
        with np.errstate(all="ignore"):
            below, above = np.split(log_scales(root), 2)
            found[:, number] = (
                np.nan_to_num(np.abs(above - below).max(axis=1) / 2, nan=10) + 20 * pivot.mixture
            )
    return found


def slice_along(
    batch: Batch, which: Ints, modes: Modes, start: Floats, choice: Ints, depth: float
) -> tuple[Slices, Mask]:
    """Walk out both ways until the log mass has fallen by `depth`. Also gives where that succeeded."""
    count, size, middle = len(which), batch.program.size, SLICES_A_SIDE
    pivot = np.array([p.position for p in batch.program.pivots])[choice]
    longest = np.array([1.0 if p.bounded else np.inf for p in batch.program.pivots])[choice]
    centres, roots = np.zeros((count, 2 * middle + 1, size)), np.zeros((count, 2 * middle + 1, size, size))
    log_mass, span = np.full((count, 2 * middle + 1), -np.inf), np.full((count, 2), middle)

    first = find_modes(batch, which, np.where(modes.settled[:, None], modes.centre, start), pivot)
    whole = first.settled.copy()
    centres[:, middle], roots[:, middle] = first.centre, first.root
    log_mass[whole, middle] = first.take(np.flatnonzero(whole)).log_mass
    with np.errstate(all="ignore"):
        sd = np.where(modes.settled, np.linalg.norm(modes.root[np.arange(count), pivot], axis=1), 1)

    sets, side = np.repeat(np.flatnonzero(whole), 2), np.tile([0, 1], int(whole.sum()))
    length = np.minimum(0.8 * sd, 0.6 * longest)[sets]
    drift = np.eye(size)[pivot[sets]]
    for _ in range(middle):
        if not len(sets):
            break
        last, sign = span[sets, side], 2 * side - 1
        guess = centres[sets, last] + (sign * length)[:, None] * drift
        reached = find_modes(batch, which[sets], guess, pivot[sets], tolerance=0.2)
        with np.errstate(all="ignore"):
            mass = np.where(reached.settled, reached.log_mass, -np.inf)
        # A slice with no mode, or far down a cliff, is tried again from nearer.
        kept = mass > log_mass[sets, last] - 6 * _FALL_A_STEP
        at = sets[kept], (last + sign)[kept]
        centres[at], roots[at], log_mass[at] = reached.centre[kept], reached.root[kept], mass[kept]
        span[sets[kept], side[kept]] = at[1]
        drift[kept] = ((reached.centre - centres[sets, last]) / (sign * length)[:, None])[kept]
        fall = np.abs(mass - log_mass[sets, last])
        length = np.minimum(length * np.clip(_FALL_A_STEP / (fall + 1e-9), 0.4, 1.5) ** 0.75, longest[sets])
        going = log_mass[sets, span[sets, side]] > log_mass[sets].max(axis=1) - depth
        sets, side, length, drift = sets[going], side[going], length[going], drift[going]
    whole[sets] = False
    return Slices(pivot, centres, roots, log_mass, span), whole
