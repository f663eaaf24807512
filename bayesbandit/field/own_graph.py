"""A breeder's PyMC model on one harvest, as functions of a vector of parameters.

Trials fit small models to thousands of data sets, row by row. Here there is one data set and thousands of
effects, so the density works on whole columns.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile import mode
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import in2out

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import check_size, data_tree
from bayesbandit.field.harvest import crossed, first_of
from bayesbandit.sampled.graphs import Batched, Variable, depends, evaluate, in_jax
from bayesbandit.sampled.program import Levels
from bayesbandit.sampled.pymc_program import BoundPymc
from bayesbandit.sampled.pymc_source import FunctionSource

if TYPE_CHECKING:
    from xarray import DataTree

MOST_PARAMETERS = 200_000
_PLOTS_AT_ONCE = 64
_NUMBERS_AT_ONCE = 2**21


class _NonCentred(Transform):  # type: ignore[misc]
    """A normal effect as mean + sd × z, which takes the funnel out of a hierarchy and changes nothing else."""

    name, ndim_supp = "z", 0

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


class OwnGraph:
    """`table` is by (plot; arm, outcome, then the model's other columns). Parameters are by (draw, parameter)."""

    def __init__(self, source: FunctionSource, levels: Levels, table: Floats) -> None:
        opened = source.open(levels)
        model = opened.model
        for effect in model.free_RVs:
            plain = isinstance(effect.owner.op, pm.Normal) and model.rvs_to_transforms[effect] is None
            if plain and depends(effect.owner.inputs[-1], model.free_RVs):
                model.rvs_to_transforms[effect] = _NonCentred()
        self.table, self.flat = table, BoundPymc(opened, levels).flat(len(table))
        (statistics,), (self.start,) = self.flat.summarise(table[None])
        if len(self.start) > MOST_PARAMETERS:
            raise ModelError(
                f"The model has {len(self.start):,} parameters for these plots, and the limit is {MOST_PARAMETERS:,}."
            )
        self._graph = self.flat.graph
        self._known = self._graph.given(table) | {self.flat.statistics: statistics}
        ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in self.flat.shapes)]).tolist()
        self._blocks = [slice(first, end) for first, end in pairwise(ends) if end - first > 1]
        self.deviations = [
            first
            for (first, end), variable in zip(pairwise(ends), model.free_RVs, strict=True)
            if end - first == 1 and model.rvs_to_transforms[variable] is not None
        ]
        """The positions of the bounded parameters that are one number, which are mostly log deviations."""

    @cached_property
    def stretches(self) -> list[tuple[int, slice]]:
        """Each log deviation with the effects that it scales: as one grows and the others shrink, the fit stays."""
        blocks, fitted = (
            self._blocks,
            Batched(self.flat.flatten([self._graph.reward]), [self.flat.parameters]),
        )
        point, found = self.start + np.random.default_rng(0).uniform(0.1, 0.5, len(self.start)), []
        for position in self.deviations:
            moved = np.tile(point, (len(blocks) + 2, 1))
            moved[1:, position] += 1
            for row, block in zip(moved[2:], blocks, strict=True):
                row[block] /= np.e
            (values,) = fitted([moved], self._known)
            alone, *both = np.abs(values[1:] - values[0]).reshape(len(moved) - 1, -1).max(axis=1)
            found += [(position, b) for b, change in zip(blocks, both, strict=True) if change < 1e-6 * alone]
        return found

    @cached_property
    def density(self) -> Callable[[Any], Any] | None:
        """The log density in JAX, or None if JAX cannot run and differentiate it."""
        if not all(value.dtype.startswith("float") for value in self._graph.values):
            return None
        total = pt.add(*(term.sum() for term in self.flat.flatten(list(self._graph.terms.values()))))
        density = self._in_jax(total, [self.flat.parameters])
        try:
            with jax.enable_x64(True):
                jax.eval_shape(jax.grad(density), self.start)
        except (NotImplementedError, TypeError, ValueError, IndexError):
            return None
        return density

    def variable(self, name: str, dims: tuple[str, ...], parameters: Floats) -> Floats | None:
        """Draws of the model's variable of this name, if it has one."""
        if name not in self._graph.named:
            return None
        if self._graph.model.named_vars_to_dims.get(name) != dims:
            raise ModelError(f"The model's {name!r} must have dims={dims!r}. Give it those, or another name.")
        found = Batched(self.flat.flatten([self._graph.named[name]]), [self.flat.parameters])
        return np.concatenate([found([part], self._known)[0] for part in _parts(parameters)])

    def means(self, parameters: Floats, plots: Ints) -> Floats:
        """By (draw, entry): the expected outcome over these plots, had the entry been sown in them all."""
        if self.flat.rows is not None:
            blocks = [(self.table, np.bincount(plots, minlength=len(self.table)))]
        else:
            # Plots that differ only in their entry and outcome count as one.
            own = self.table[plots]
            alike = crossed(plots * 0, *(np.unique(c, return_inverse=True)[1] for c in own[:, self._read].T))
            spare = (0, -(alike.max() + 1) % _PLOTS_AT_ONCE)
            rows = own[np.pad(first_of(alike), spare)].reshape(-1, _PLOTS_AT_ONCE, own.shape[1])
            blocks = list(zip(rows, np.pad(np.bincount(alike), spare).reshape(len(rows), -1), strict=True))
        with jax.enable_x64(True):
            totals = [
                sum(np.asarray(self._totals(part, rows, counts)) for rows, counts in blocks)
                for part in _parts(parameters)
            ]
        return np.concatenate(totals) / len(plots)

    def to_arviz(self, parameters: Floats, statistics: dict[str, Any], method: str, seed: int) -> "DataTree":
        """From parameters by (chain, draw)."""
        check_size(len(self.table), parameters.shape[1])
        groups, dims, coords = self.flat.bound.export(self.table, parameters, parameters.shape[1], seed)
        return data_tree(groups | {"sample_stats": statistics}, dims, coords, method)

    @cached_property
    def _read(self) -> list[int]:
        (reward,) = self.flat.flatten([self._graph.reward])
        return [at for at, column in enumerate(self._graph.columns) if at and depends(reward, [column])]

    @cached_property
    def _totals(self) -> Callable[[Floats, Floats, Ints], Any]:
        """(parameters, some plots, their counts) → the sum of their expected outcomes, by (draw, entry)."""
        columns, entries = self._graph.columns, np.arange(len(self._graph.levels["arm"]))
        arm = columns[0].type("assigned")
        (reward,) = self.flat.flatten([self._graph.reward], arm)
        inputs = [arm, *columns[1:]]

        def given(entry: Any, rows: Any) -> list[Any]:
            values = [0 * rows[:, 0] + entry, *rows.T[1:]]
            return [value.astype(column.dtype) for value, column in zip(values, inputs, strict=True)]

        if self.density is None:
            expected = Batched([reward], [self.flat.parameters])
            return lambda parameters, rows, counts: np.column_stack(
                [
                    expected([parameters], self._known | dict(zip(inputs, given(entry, rows), strict=True)))[
                        0
                    ]
                    @ counts
                    for entry in entries
                ]
            )
        in_rows = self._in_jax(reward, [self.flat.parameters, *inputs])

        def totals(parameters: Any, rows: Any, counts: Any) -> Any:
            def total(theta: Any, entry: Any) -> Any:
                return in_rows(theta, *given(entry, rows)) @ counts

            return jax.lax.map(lambda theta: jax.vmap(total, (None, 0))(theta, entries), parameters)

        return jax.jit(totals)

    def _in_jax(self, output: Variable, inputs: Sequence[Variable]) -> Callable[..., Any]:
        known = {variable: value for variable, value in self._known.items() if variable not in inputs}
        graph = FunctionGraph([*inputs, *known], [output], clone=True)
        in2out(local_check_parameter_to_ninf_switch).rewrite(graph)
        mode.JAX.optimizer.rewrite(graph)
        return lambda *values: evaluate(
            graph.outputs, dict(zip(graph.inputs, [*values, *known.values()], strict=True)), in_jax
        )[0]


def _parts(parameters: Floats) -> list[Floats]:
    """Of equal length where that can be, so that one compiled function serves them all."""
    most = max(_NUMBERS_AT_ONCE // parameters.shape[1], 1)
    length = next((n for n in range(most, most // 2, -1) if len(parameters) % n == 0), most)
    return [parameters[first : first + length] for first in range(0, len(parameters), length)]
