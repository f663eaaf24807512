"""Laplace's approximation in slices along a few parameters, the pivots (Tierney & Kadane 1986).

A hierarchy's posterior is a funnel, which no normal distribution fits. But with its spreads held fixed it is
close to normal, and the mass of each such slice is their marginal density. A grid over several pivots would grow
exponentially, so each is moved alone from one central slice, and their effects are composed.
"""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask, Replicated
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.modes import Modes, find_modes, holding, log_scales, newton_steps
from bayesbandit.sampled.program import Pivot

SLICES_A_SIDE = 20
_FALL_A_STEP = 1.3
_MOST_MOVES = 3


@dataclass(frozen=True, eq=False)
class Slices(Replicated):
    """Normal approximations by (data set, pivot, slice). With no pivots it is plain Laplace."""

    centre: Floats
    root: Floats
    """Of the central slice, which all pivots share."""
    pivots: Ints
    centres: Floats
    roots: Floats
    log_mass: Floats
    span: Ints
    """The first and last slices in use."""

    @staticmethod
    def begun(origin: Modes, pivots: list[int]) -> "Slices":
        """With only the central slice."""
        (count, size), middle = origin.centre.shape, SLICES_A_SIDE
        shape = count, len(pivots), 2 * middle + 1
        centres, roots, log_mass = (
            np.zeros((*shape, size)),
            np.zeros((*shape, size, size)),
            np.full(shape, -np.inf),
        )
        centres[:, :, middle], roots[:, :, middle] = origin.centre[:, None], origin.root[:, None]
        with np.errstate(all="ignore"):
            log_mass[:, :, middle] = origin.log_mass[:, None]
        positions, span = np.tile(np.array(pivots, np.int64), (count, 1)), np.full((*shape[:2], 2), middle)
        return Slices(origin.centre, origin.root, positions, centres, roots, log_mass, span)


def bends(
    batch: Batch, which: Ints, modes: Modes, start: Floats, pivots: list[Pivot], held: list[int]
) -> Floats:
    """By (data set, pivot): how far the others' log scales move as the pivot moves two standard deviations."""
    found, size = np.full((len(which), len(pivots)), np.inf), batch.program.size
    middle = np.where(modes.settled[:, None], modes.centre, start)
    for number, pivot in enumerate(pivots):
        if pivot.position in held or pivot.mixture:
            continue
        row = modes.root[:, pivot.position]
        with np.errstate(all="ignore"):
            along = np.einsum("tij,tj->ti", modes.root, row) / np.linalg.norm(row, axis=1, keepdims=True)
        along[~modes.settled] = np.eye(size)[pivot.position]
        _, gradient, precision = batch.curvature(
            np.tile(which, 2), np.vstack([middle - 2 * along, middle + 2 * along])
        )
        _, root, _, _ = newton_steps(precision, gradient, holding([*held, pivot.position], size))
        with np.errstate(all="ignore"):
            below, above = np.split(log_scales(root), 2)
            found[:, number] = np.nan_to_num(np.abs(above - below).max(axis=1) / 2, nan=10)
    return found


def slice_along(
    batch: Batch, which: Ints, modes: Modes, start: Floats, pivots: list[Pivot], depth: float
) -> tuple[Slices, Mask]:
    """Slices out to where the log mass has fallen by `depth`. Also gives where that succeeded."""
    positions = [pivot.position for pivot in pivots]
    with np.errstate(all="ignore"):
        sd = np.where(modes.settled[:, None], np.linalg.norm(modes.root[:, positions], axis=2), 1)
    origin = find_modes(batch, which, np.where(modes.settled[:, None], modes.centre, start), positions)
    # Effects compose best near the central slice, so that is first moved to the bulk of the posterior.
    moving = np.flatnonzero(origin.settled & (len(pivots) > 1))
    for _ in range(_MOST_MOVES):
        if not len(moving):
            break
        uphill, _ = _walk(batch, which[moving], origin.take(moving), pivots, sd[moving], 1e-9)
        best = np.take_along_axis(uphill.centres, uphill.log_mass.argmax(axis=2)[..., None, None], axis=2)
        guess = uphill.centre + (best[:, :, 0] - uphill.centre[:, None]).sum(axis=1)
        gain = uphill.log_mass.max(axis=2).sum(axis=1) - uphill.log_mass[..., SLICES_A_SIDE].sum(axis=1)
        moved = find_modes(batch, which[moving], guess, positions)
        origin.put(moving[moved.settled], moved.take(np.flatnonzero(moved.settled)))
        moving = moving[moved.settled & (gain > 2)]
    return _walk(batch, which, origin, pivots, sd, depth)


def _walk(
    batch: Batch, which: Ints, origin: Modes, pivots: list[Pivot], sd: Floats, depth: float
) -> tuple[Slices, Mask]:
    """Both ways along each pivot. The arrays below have one entry for each (data set, pivot, side) still walking."""
    positions = [pivot.position for pivot in pivots]
    slices, whole = Slices.begun(origin, positions), origin.settled.copy()
    centres, roots, log_mass, span = slices.centres, slices.roots, slices.log_mass, slices.span
    longest = np.array([1.0 if pivot.bounded else np.inf for pivot in pivots])
    sets, axis, side = np.nonzero(np.broadcast_to(whole[:, None, None], span.shape))
    length = np.minimum(0.8 * sd, 0.6 * longest)[sets, axis]
    drift = np.eye(batch.program.size)[positions][axis]
    for _ in range(SLICES_A_SIDE):
        if not len(sets):
            break
        last, sign = span[sets, axis, side], 2 * side - 1
        before, step = centres[sets, axis, last], (sign * length)[:, None]
        reached = find_modes(batch, which[sets], before + step * drift, positions, tolerance=0.2)
        with np.errstate(all="ignore"):
            mass = np.where(reached.settled, reached.log_mass, -np.inf)
        fall = log_mass[sets, axis, last] - mass
        # A slice with no mode, or far down a cliff, is tried again from nearer.
        kept = fall < 6 * _FALL_A_STEP
        at = sets[kept], axis[kept], (last + sign)[kept]
        centres[at], roots[at], log_mass[at] = reached.centre[kept], reached.root[kept], mass[kept]
        span[*at[:2], side[kept]] = at[2]
        drift[kept] = ((reached.centre - before) / step)[kept]
        length = np.minimum(
            length * np.clip(_FALL_A_STEP / (abs(fall) + 1e-9), 0.4, 1.5) ** 0.75, longest[axis]
        )
        going = log_mass[sets, axis, span[sets, axis, side]] > log_mass[sets, axis].max(axis=1) - depth
        sets, axis, side, length, drift = sets[going], axis[going], side[going], length[going], drift[going]
    whole[sets] = False
    return slices, whole
