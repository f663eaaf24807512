"""Some data sets of one model, packed for its compiled kernels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.jit import kernel
from bayesbandit.sampled.fits import pick
from bayesbandit.sampled.kernels import BLOCK, LANES, Kernels, Pool
from bayesbandit.sampled.program import Program

MOST_SETS = 256
POOL_ROWS = 2**16


def room_for(rows: int) -> int:
    return (rows // BLOCK + 1) * BLOCK


class Batch:
    """`which` picks data sets by position, and may repeat them. Draws come in multiples of `LANES`."""

    def __init__(
        self, program: Program, kernels: Kernels, tables: Floats, known: Mask, statistics: Floats
    ) -> None:
        """`tables` is by (set, row, column), and `known` marks the rows that count."""
        self.program, self.kernels = program, kernels
        self._tables, self._known, self._statistics = tables, known, statistics

    def curvature(self, which: Ints, thetas: Floats) -> tuple[Floats, Floats, Floats]:
        """The log density, its gradient and minus its Hessian, at one point a task."""
        value, gradient, precision = self.kernels.curvature(self.pool, which.astype(np.int64), thetas)
        return value, gradient, precision

    def density(self, which: Ints, thetas: Floats, single: bool = False) -> Floats:
        """The log density at points by (task, draw, parameter)."""
        sets, lanes = _in_lanes(which, thetas)
        return np.asarray(self.kernels.density[single](self.pool, sets, lanes)[0].reshape(thetas.shape[:2]))

    def rewards(self, which: Ints, thetas: Floats, stride: Ints | int = 1, single: bool = False) -> Floats:
        """Expected rewards by (task, draw, arm), averaged over every `stride`-th distinct participant."""
        sets, lanes = _in_lanes(which, thetas)
        strides = np.repeat(np.broadcast_to(stride, len(which)), thetas.shape[1] // LANES).astype(np.int64)
        rewards = self.kernels.rewards[single](self._reward_pool[0], sets, lanes, strides)[0]
        return np.asarray(rewards.reshape(*thetas.shape[:2], self.program.arms))

    @property
    def distinct_participants(self) -> Ints:
        """How many rows each data set's rewards are averaged over."""
        return self._reward_pool[1]

    @cached_property
    def pool(self) -> Pool:
        return self._packed(range(self._tables.shape[2]), self._known)[0]

    @cached_property
    def _reward_pool(self) -> tuple[Pool, Ints]:
        if columns := self.program.reward_columns:
            # In order, every n-th participant stands for all far better than a random few do.
            order = np.lexsort([self._tables[..., column] for column in columns])
            return self._packed(columns, pick(self._known, order), pick(self._tables, order))
        anyone = np.zeros((len(self._tables), 1, self._tables.shape[2]))
        return self._packed((), np.ones(anyone.shape[:2], bool), anyone)

    def _packed(self, columns: Sequence[int], known: Mask, tables: Floats | None = None) -> tuple[Pool, Ints]:
        tables = self._tables if tables is None else tables
        capacity = POOL_ROWS
        while capacity < len(tables) * room_for(int(known.sum(axis=1).max())):
            capacity *= 8
        by_row = self.program.density.row is not None
        rows, spans = (
            _aligned((capacity if by_row else 1, tables.shape[2] + 1)),
            np.zeros((MOST_SETS, 2), np.int64),
        )
        if by_row:
            _collapse(tables, known, np.array(columns, np.int64), rows, spans)
        statistics = np.zeros((MOST_SETS, self._statistics.shape[1]))
        statistics[: len(tables)] = self._statistics
        with jax.enable_x64(True):
            pool = jax.device_put(Pool(rows, spans, statistics), jax.devices()[0], may_alias=True)
        return pool, spans[: len(tables), 1].copy()


def _in_lanes(which: Ints, thetas: Floats) -> tuple[Ints, Floats]:
    sets = np.repeat(which.astype(np.int64), thetas.shape[1] // LANES)
    return sets, thetas.reshape(len(sets), LANES, thetas.shape[2])


def _aligned(shape: tuple[int, int]) -> Any:
    """Zeros on a 64-byte boundary, which JAX uses in place, so that the unused part is never touched."""
    spare = np.zeros(shape[0] * shape[1] + 8)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + shape[0] * shape[1]].reshape(shape)


@kernel
def _collapse(tables: Floats, known: Mask, columns: Ints, pool: Floats, spans: Ints) -> None:
    """Rows that agree in the columns become one, with their count. Blocks are filled up with rows of count 0."""
    bits, width, first = tables.view(np.uint64), tables.shape[2], 0
    slots = np.empty(2 * tables.shape[1] + 1, np.int64)
    for data_set in range(len(tables)):
        slots[:] = -1
        end = first
        for row in range(tables.shape[1]):
            if not known[data_set, row]:
                continue
            code = np.uint64(0)
            for column in columns:
                code = (code ^ bits[data_set, row, column]) * np.uint64(0x9E3779B97F4A7C15)
                code ^= code >> np.uint64(32)
            slot = np.int64(code % np.uint64(len(slots)))
            while slots[slot] >= 0:
                differences = 0
                for column in columns:
                    differences += pool[slots[slot], column] != tables[data_set, row, column]
                if not differences:
                    break
                slot = (slot + 1) % len(slots)
            if slots[slot] < 0:
                slots[slot] = end
                for column in range(width):
                    pool[end, column] = tables[data_set, row, column]
                end += 1
            pool[slots[slot], width] += 1
        spans[data_set, 0], spans[data_set, 1] = first, end - first
        following = first + ((end - first) // BLOCK + 1) * BLOCK
        for row in range(end, following):
            for column in range(width):
                pool[row, column] = pool[first, column] if end > first else min(column, 1)
        first = following
