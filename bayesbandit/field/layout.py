"""Randomising one field: complete blocks, alpha designs and augmented designs, in serpentine order."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Ints, Mask
from bayesbandit.field.season import Site

NO_ENTRY = -1
_TRIED_AT_ONCE = 150
_ROUNDS_OF_SEARCH = 12
_MOST_TERMS_SEARCHED = 60_000


@dataclass(frozen=True, eq=False)
class Layout:
    """By plot, in the order of sowing. All but the entries count from 1."""

    entry: Ints
    rep: Ints
    block: Ints
    """Within the replicate."""
    row: Ints
    col: Ints


def lay_out(site: Site, copies: Ints, is_check: Mask, rng: Generator) -> Layout:
    """`copies` is each entry's plots in a replicate. Plots that are left over hold NO_ENTRY."""
    order = rng.permutation(len(copies))
    sown = np.repeat(order, copies[order])
    if site.augmented:
        checks, others = sown[is_check[sown]], sown[~is_check[sown]]
        reps = [[[*checks, *others[block :: site.blocks]] for block in range(site.blocks)]]
    else:
        # With too few entries to link all the blocks, some blocks hold only fillers.
        linked = min(site.blocks, (len(sown) + 1) // 2)
        reps = [
            [list(sown[of == block]) for block in range(site.blocks)]
            for of in alpha_design(len(sown), linked, site.reps, rng)
        ]
    plots = []
    for rep, position in enumerate(rng.permutation(site.reps)):
        blocks = reps[position]
        size = site.plots // site.reps + (site.reps - rep <= site.plots % site.reps)
        for _ in range(size - sum(map(len, blocks))):
            min(blocks, key=len).append(NO_ENTRY)
        for block, which in enumerate(rng.permutation(len(blocks))):
            plots += [(entry, rep + 1, block + 1) for entry in rng.permutation(np.array(blocks[which], int))]
    width = site.columns or _usual_width(site)
    row, along = np.divmod(np.arange(site.plots), width)
    entry, rep_of, block_of = np.array(plots).T
    return Layout(entry, rep_of, block_of, row + 1, np.where(row % 2, width - along, along + 1))


def alpha_design(treatments: int, blocks: int, reps: int, rng: Generator) -> Ints:
    """Each treatment's block, by (replicate, treatment): a connected alpha design (Patterson & Williams 1976).

    Treatments fill the columns of an array with a row for each block, and each replicate rotates each column.
    A random search keeps the rotations that give the lowest mean variance of a difference.
    """
    column, place = np.divmod(np.arange(treatments), blocks)
    size = column[-1] + 1
    if blocks == 1:
        return np.zeros((reps, treatments), np.int64)
    tried = np.clip(_MOST_TERMS_SEARCHED // (blocks * reps * max(size, reps)), 1, _TRIED_AT_ONCE)
    frequencies = np.arange(1, blocks // 2 + 1)[:, None, None]
    shift = rng.integers(blocks, size=(tried, reps, size))
    for _ in range(_ROUNDS_OF_SEARCH):
        # Rotating one column by a single step against another links every block to the next.
        shift[:, 0], shift[:, :, 0], shift[:, 1, 1] = 0, 0, 1
        # The information matrix is circulant in blocks, so its eigenvalues come frequency by frequency.
        waves = np.exp(2j * np.pi * frequencies * shift[:, None] / blocks)
        lost = np.linalg.eigvalsh(waves @ waves.conj().swapaxes(2, 3)) / (reps * size)
        variance = (1 / np.maximum(1 - lost, 1e-12)).sum(axis=2) @ np.where(
            2 * frequencies.ravel() == blocks, 1, 2
        )
        best = shift[variance.argmin()]
        changed = rng.random(shift.shape) < np.linspace(0, 0.5, tried)[:, None, None]
        shift = np.where(changed, rng.integers(blocks, size=shift.shape), best)
    return np.asarray((place + best[:, column]) % blocks)


def _usual_width(site: Site) -> int:
    """As square a field as there can be with blocks, or else replicates, on whole rows."""
    side, size = np.sqrt(site.plots), site.plots // site.reps
    widths = [
        width for width in range(1, size + 1) if size % width == 0 and side / 2.5 <= width <= side * 2.5
    ]
    if site.block_size:
        widths = [
            width for width in widths if width % site.block_size == 0 or site.block_size % width == 0
        ] or widths
    return min(widths, key=lambda width: abs(np.log(width / side)), default=int(np.ceil(side)))
