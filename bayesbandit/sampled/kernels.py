"""The few functions that XLA compiles for a model, in shapes that never change.

Each takes a list of tasks of fixed capacity, and loops over as many tasks and rows as there are. So nothing
is compiled again as rows arrive or replicates stop, and no task's result depends on the others.
"""

import hashlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bayesbandit.sampled.nuts_kernel import nuts_steps
from bayesbandit.sampled.precision import in_single_precision, narrowed
from bayesbandit.sampled.program import BUILDING, Program, Staged, remembered

LANES = 32
"""Draws that go through each row together, in SIMD registers."""
BLOCK = 32
"""Rows that are differentiated together."""
_NUMBERS_A_CALL = 2**17


class Pool(NamedTuple):
    """Many data sets' rows, end to end."""

    rows: Any
    """By (row, column), with the number of participants that a row stands for in the last column."""
    spans: Any
    """Each data set's first row and number of rows."""
    statistics: Any


def announce(what: str) -> None:
    print(f"Compiling {what} (once; some seconds)...", file=sys.stderr, flush=True)


def _copied(array: Any, first: Any, count: int = 1) -> Any:
    """A slice that XLA makes once. If it let several steps of a loop read the large array itself, it would take
    them for large, and pass them between threads, which can be twenty times slower than compiling them as one."""
    return lax.optimization_barrier(
        lax.dynamic_slice_in_dim(array, first, count, allow_negative_indices=False)
    )


def with_gradient(density: Staged, pool: Pool, which: Any, theta: Any) -> tuple[Any, Any]:
    """The log density and its gradient. JAX cannot reverse a loop of unknown length, so each block of rows is
    differentiated within the loop, and the sum goes back through what the rows share."""
    (prior, carried), backward = jax.vjp(lambda at: density.common(at, pool.statistics[which]), theta)
    if (of_row := density.row) is None:
        return prior, backward((jnp.ones_like(prior), jax.tree.map(_nothing, carried)))[0]
    first, count = pool.spans[which]

    def likelihood(shared: Any, block: Any) -> Any:
        rows = _copied(pool.rows, first + block * BLOCK, BLOCK)
        terms = jax.vmap(of_row, (None, 0))(shared, rows)
        return jnp.where(rows[:, -1] > 0, rows[:, -1] * terms, 0).sum()

    value, slopes = _summed(likelihood, carried, jnp.zeros_like(count), -(-count // BLOCK))
    return prior + value, backward((jnp.ones_like(prior), slopes))[0]


def _summed(term: Callable[[Any, Any], Any], carried: Any, first: Any, end: Any) -> tuple[Any, Any]:
    """The sum of `term(carried, index)`, and its slopes along what is carried, of which whole numbers have none."""
    leaves, tree = jax.tree.flatten(carried)
    real = [at for at, leaf in enumerate(leaves) if jnp.issubdtype(jnp.result_type(leaf), jnp.floating)]

    def rebuilt(rest: list[Any], varying: list[Any]) -> Any:
        placed = dict(zip(real, varying, strict=True))
        return jax.tree.unflatten(tree, [placed.get(at, leaf) for at, leaf in enumerate(rest)])

    def add(index: Any, total: Any) -> Any:
        value, backward = jax.vjp(lambda varying: term(rebuilt(leaves, varying), index), point)
        return jax.tree.map(jnp.add, total, (value, *backward(jnp.ones_like(value))))

    point = [leaves[at] for at in real]
    zero = jnp.zeros_like(jax.eval_shape(term, carried, first))
    value, slopes = lax.fori_loop(first, end, add, (zero, [jnp.zeros_like(leaf) for leaf in point]))
    return value, rebuilt([_nothing(leaf) for leaf in leaves], slopes)


def _nothing(value: Any) -> Any:
    is_real = jnp.issubdtype(jnp.result_type(value), jnp.floating)
    return jnp.zeros_like(value) if is_real else np.zeros(jnp.shape(value), jax.dtypes.float0)


def _curvature(program: Program, pool: Pool, which: Any, theta: Any) -> Any:
    def slope(parameters: Any) -> Any:
        value, gradient = with_gradient(program.density, pool, which, parameters)
        return gradient, (value, gradient)

    hessian, (value, gradient) = jax.jacfwd(slope, has_aux=True)(theta)
    return value, gradient, -hessian


def _nuts(program: Program, pool: Pool, which: Any, *arguments: Any) -> Any:
    return nuts_steps(partial(with_gradient, program.density, pool, which), *arguments)


def _across_lanes(
    stage: Staged, single: bool, pool: Pool, which: Any, thetas: Any
) -> tuple[Any, Callable[[Any], Any]]:
    """The common part, and the function that gives a row's. Sums over the rows stay in double precision."""
    base, carried = jax.vmap(stage.common, (1, None), -1)(thetas.T, pool.statistics[which])
    if stage.row is None:
        return base, jnp.zeros_like
    of_row = jax.vmap(stage.row, (-1, None), axis_size=LANES)
    if single:
        of_row, carried = in_single_precision(of_row, carried, pool.rows[0]), jax.tree.map(narrowed, carried)
    return base, lambda row: of_row(carried, row).astype(jnp.float64)


def _density(program: Program, single: bool, pool: Pool, which: Any, thetas: Any) -> Any:
    prior, of_row = _across_lanes(program.density, single, pool, which, thetas)
    if program.density.row is None:
        return (prior,)
    first, count = pool.spans[which]

    def add(index: Any, total: Any) -> Any:
        row = _copied(pool.rows, index)[0]
        return total + row[-1] * of_row(row)

    return (lax.fori_loop(first, first + count, add, prior),)


def _rewards(program: Program, single: bool, pool: Pool, which: Any, thetas: Any, stride: Any) -> Any:
    """Each arm's reward, averaged over every `stride`-th row."""
    whole, of_row = _across_lanes(program.reward, single, pool, which, thetas)
    if program.reward.row is None:
        return (whole.T,)
    first, count = pool.spans[which]
    skipped = (count - 1) % stride // 2

    def average(arm: Any) -> Any:
        def add(index: Any, sums: Any) -> Any:
            row = _copied(pool.rows, first + skipped + index * stride)[0]
            assigned = jnp.concatenate([arm[None], row[1:]])
            return sums[0] + row[-1] * of_row(assigned), sums[1] + row[-1]

        total, weight = lax.fori_loop(0, -(-count // stride), add, (jnp.zeros(LANES), jnp.zeros(())))
        return total / weight

    return (lax.map(average, jnp.arange(program.arms, dtype=jnp.float64)).T,)


class Kernel:
    """`task(pool, *arguments)` for any number of tasks, whose arguments come with one more axis in front."""

    def __init__(self, task: Callable[..., Any], numbers: int, name: str | None = None) -> None:
        """`numbers` is about how many a task takes or gives."""
        self._task, self._name = jax.jit(task), name
        self._capacity = int(np.clip(_NUMBERS_A_CALL // numbers, 1, 512))
        self._compiled: dict[int, Any] = {}

    def __call__(self, pool: Pool, *arguments: Any) -> list[Any]:
        count, results = len(arguments[0]), []
        with jax.enable_x64(True):
            for first in range(0, max(count, 1), self._capacity):
                size = min(self._capacity, count - first)
                padded = [self._padded(argument[first : first + size]) for argument in arguments]
                outputs = self._executable(pool, padded)(pool, np.int64(size), padded)
                results.append([np.asarray(output)[:size] for output in outputs])
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _padded(self, argument: Any) -> Any:
        if len(argument) == self._capacity:
            return argument
        padded = np.zeros((self._capacity, *argument.shape[1:]), argument.dtype)
        padded[: len(argument)] = argument
        return padded

    def _executable(self, pool: Pool, arguments: Sequence[Any]) -> Any:
        if len(pool.rows) not in self._compiled:
            with BUILDING:
                if len(pool.rows) not in self._compiled:
                    if self._name:
                        announce(self._name)
                    lowered = jax.jit(self._every).lower(pool, np.int64(0), arguments)
                    self._compiled[len(pool.rows)] = lowered.compile()
        return self._compiled[len(pool.rows)]

    def _every(self, pool: Pool, count: Any, arguments: Sequence[Any]) -> Any:
        def one(index: Any, outputs: Any) -> Any:
            results = self._task(pool, *(_copied(argument, index)[0] for argument in arguments))
            return [
                lax.dynamic_update_index_in_dim(o, r, index, 0) for o, r in zip(outputs, results, strict=True)
            ]

        shapes = self._task.eval_shape(pool, *(argument[0] for argument in arguments))
        return lax.fori_loop(0, count, one, [jnp.zeros((self._capacity, *s.shape), s.dtype) for s in shapes])


class Kernels:
    """Each is compiled when it is first called."""

    def __init__(self, program: Program) -> None:
        size = program.size
        self.curvature = Kernel(partial(_curvature, program), size * size, "the model")
        # Each in double precision, then in single.
        self.density = [Kernel(partial(_density, program, single), LANES * size) for single in (False, True)]
        widest = LANES * max(size, program.arms)
        self.rewards = [Kernel(partial(_rewards, program, single), widest) for single in (False, True)]
        self.nuts = Kernel(partial(_nuts, program), _NUMBERS_A_CALL, "NUTS for the model")


def kernels_for(program: Program, columns: int) -> Kernels:
    """Models share compiled code only where they compute the very same thing, constants included."""

    def everything(theta: Any, numbers: Any, row: Any) -> Any:
        parts = [(stage, *stage.common(theta, numbers)) for stage in (program.density, program.reward)]
        return [(base, stage.row and stage.row(carried, row)) for stage, base, carried in parts]

    def look_up() -> Kernels:
        shapes = [np.zeros(length) for length in (program.size, program.statistics, columns + 1)]
        with jax.enable_x64(True):
            text = jax.jit(everything, keep_unused=True).lower(*shapes).as_text()
        return remembered(
            ("kernels", program.arms, hashlib.sha256(text.encode()).digest()), lambda: Kernels(program)
        )

    return remembered(("kernels of", program), look_up)
