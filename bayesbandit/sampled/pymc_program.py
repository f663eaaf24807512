"""From a PyMC model's graph to the JAX functions that inference runs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pymc as pm
import pytensor.scalar as scalars
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile import mode
from pytensor.graph.basic import Constant
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import toposort

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DataError, listed
from bayesbandit.sampled.graphs import (
    Batched,
    Variable,
    depends,
    descendants,
    evaluate,
    in_jax,
    run,
    scalar_op,
    value_of,
)
from bayesbandit.sampled.program import MOST_PIVOTS, Bound, Export, Levels, Pivot, Program, Staged
from bayesbandit.sampled.pymc_graph import ModelGraph
from bayesbandit.sampled.pymc_source import Opened


class BoundPymc(Bound):
    def __init__(self, opened: Opened, levels: Levels) -> None:
        self.opened, self.levels = opened, levels
        self.graph = ModelGraph(self.opened, levels)
        self._flat: dict[int | None, FlatGraph] = {}

    def flat(self, rows: int) -> "FlatGraph":
        key = None if self.graph.separable else rows
        if key not in self._flat:
            self._flat[key] = FlatGraph(self, key)
        return self._flat[key]

    def program(self, rows: int) -> Program:
        return self.flat(rows).program

    def export(self, table: Floats, parameters: Floats | None, draws: int, seed: int) -> Export:
        from bayesbandit.sampled.pymc_export import export

        return export(self, table, parameters, draws, seed)


class FlatGraph:
    """The graph as a function of one vector of parameters, one of statistics, and the columns.

    Where rows interact it holds for one number of `rows` only, and the columns are among the statistics.
    """

    def __init__(self, bound: BoundPymc, rows: int | None) -> None:
        self.bound, self.graph, self.rows = bound, bound.graph, rows
        graph = self.graph
        starts = evaluate(graph.starts, graph.given(graph.stand_ins(3 if rows is None else rows)))
        self.shapes = [np.shape(start) for start in starts]
        self.parameters, self._values = _unpacked(graph.values, self.shapes)
        held, shapes = list(graph.statistics), list(graph.statistic_shapes)
        if rows is not None:
            held, shapes = held + graph.columns, shapes + [(rows,)] * len(graph.columns)
        self.statistics, self._held = _unpacked(held, shapes)
        # A statistic may need a parameter's shape, though never its value.
        blanks = {
            value: pt.zeros(shape, value.dtype)
            for value, shape in zip(graph.values, self.shapes, strict=True)
        }
        self._summaries = Batched(
            clone_replace([*held, *graph.starts, *graph.in_range], blanks), graph.columns
        )
        self._variables: dict[str, Batched] = {}

    def flatten(self, outputs: Sequence[Variable], arm: Variable | None = None) -> list[Variable]:
        swaps = self._values | self._held | ({} if arm is None else {self.graph.columns[0]: arm})
        return list(clone_replace(list(outputs), swaps))

    def summarise(self, tables: Floats) -> tuple[Floats, Floats]:
        count, held, size = len(tables), len(self._held), self.parameters.type.shape[0]
        if self.graph.statistics and not tables.shape[1]:
            return np.full((count, self.statistics.type.shape[0]), np.nan), np.zeros((count, size))
        whole = [
            name for name, c in zip(self.graph.names, self.graph.columns, strict=True) if "int" in c.dtype
        ]
        numbered = [name for name in whole if name not in self.graph.levels]
        if any((tables[..., self.graph.names.index(name)] % 1).any() for name in numbered):
            raise DataError(f"The model needs whole numbers in {listed(numbered)}.")
        results = self._summaries(list(np.ascontiguousarray(np.moveaxis(tables, 2, 0))))
        parts = [result.reshape(count, -1) for result in results]
        if not all(part.all() for part in parts[held + len(self.shapes) :]):
            raise DataError(
                f"The model indexes an array with numbers from the data ({listed(numbered) or 'computed'}) "
                "that are outside it. Indices count from 0; or declare the column under `labels`."
            )
        statistics = np.hstack([np.zeros((count, 0)), *parts[:held]])
        return statistics, np.hstack(parts[held : held + len(self.shapes)]).astype(float)

    def variable(self, name: str, parameters: Floats, statistics: Floats) -> Floats | None:
        if self.graph.model.named_vars_to_dims.get(name) != ("arm",) or name not in self.graph.named:
            return None
        if name not in self._variables:
            flat = self.flatten([self.graph.named[name]])
            if not descendants(toposort(flat), self.graph.columns, shapes=True).isdisjoint(flat):
                return None
            self._variables[name] = Batched(flat, [self.parameters, self.statistics])
        return np.asarray(self._variables[name]([parameters, statistics])[0], float)

    @cached_property
    def program(self) -> Program:
        graph, arms = self.graph, len(self.graph.levels["arm"])
        reward = self.flatten([graph.reward])[0]
        read = tuple(index for index, c in enumerate(graph.columns) if index and depends(reward, [c]))
        shared: dict[str, Any] = {
            "size": self.parameters.type.shape[0],
            "statistics": self.statistics.type.shape[0],
            "interacting": self.rows is not None,
            "arms": arms,
            "summarise": self.summarise,
            "reward_columns": read,
            "variable": self.variable,
            "flat": graph.improper,
        }
        if (stages := self._stages(reward)) is not None:
            return Program(density=stages[0], reward=stages[1], pivots=self._pivots(), **shared)
        from bayesbandit.sampled.pymc_sampler import PymcSampler

        sampler, unused = PymcSampler(self), Staged(lambda *_: (0.0, ()), None)
        return Program(
            density=unused, reward=unused, sampler=sampler.sample, sampled_rewards=sampler.rewards, **shared
        )

    def _stages(self, reward: Variable) -> tuple[Staged, Staged] | None:
        """The density and the reward, or None if JAX cannot run and differentiate them."""
        graph = self.graph
        if not all(value.dtype.startswith("float") for value in graph.values):
            return None
        terms = self.flatten(list(graph.terms.values()))
        by_row = [self.rows is None and term in graph.by_row for term in graph.terms.values()]
        prior = sum((term.sum() for term, row in zip(terms, by_row, strict=True) if not row), pt.zeros(()))
        if self.rows is None:
            likelihood = sum(term for term, row in zip(terms, by_row, strict=True) if row)
            stages = self._staged(prior, likelihood), self._staged(pt.zeros(()), reward)
        else:
            arm = graph.columns[0]
            assigned = (
                pt.constant(np.full(self.rows, k, arm.dtype)) for k in range(len(graph.levels["arm"]))
            )
            means = pt.stack([self.flatten([graph.reward], codes)[0].mean() for codes in assigned])
            stages = self._staged(prior, None), self._staged(means, None)
        return stages if self._differentiable(stages) else None

    def _differentiable(self, stages: Sequence[Staged]) -> bool:
        def total(parameters: Any, statistics: Any, row: Any) -> Any:
            parts = [(stage, *stage.common(parameters, statistics)) for stage in stages]
            return sum(jnp.sum(base) + (s.row(carried, row) if s.row else 0) for s, base, carried in parts)

        lengths = self.parameters.type.shape[0], self.statistics.type.shape[0], len(self.graph.columns)
        try:
            with jax.enable_x64(True):
                jax.eval_shape(jax.grad(total), *(np.zeros(length) for length in lengths))
        except (NotImplementedError, TypeError, ValueError, IndexError):
            return False
        return True

    def _staged(self, base: Variable, by_row: Variable | None) -> Staged:
        inputs = [self.parameters, self.statistics, *self.graph.columns]
        rewritten = FunctionGraph(inputs, [base] if by_row is None else [base, by_row], clone=True)
        in2out(local_check_parameter_to_ninf_switch).rewrite(rewritten)
        mode.JAX.optimizer.rewrite(rewritten)
        (parameters, statistics, *columns), nodes = rewritten.inputs, rewritten.toposort()
        of_rows = descendants(nodes, columns, shapes=True)
        late = [node for node in nodes if node.outputs[0] in of_rows]
        early = [node for node in nodes if node.outputs[0] not in of_rows]
        wanted = dict.fromkeys([*(v for node in late for v in node.inputs), *rewritten.outputs[1:]])
        carried = [v for v in wanted if v not in of_rows and not isinstance(v, Constant)]
        known: dict[Variable, Any] = {}

        def common(theta: Any, numbers: Any) -> tuple[Any, Any]:
            values = run(early, {parameters: theta, statistics: numbers}, in_jax)
            known.update({v: values[v] for v in carried if not isinstance(values[v], jax.Array)})
            traced = {index: values[v] for index, v in enumerate(carried) if v not in known}
            return jnp.asarray(value_of(rewritten.outputs[0], values), jnp.float64), traced

        def row(traced: dict[int, Any], cells: Any) -> Any:
            given = known | {carried[index]: value for index, value in traced.items()}
            given |= {column: cells[at : at + 1].astype(column.dtype) for at, column in enumerate(columns)}
            return jnp.sum(value_of(rewritten.outputs[1], run(late, given, in_jax)), dtype=float)

        return Staged(common, None if by_row is None else row)

    def _pivots(self) -> tuple[Pivot, ...]:
        model, found, index = self.graph.model, [], 0
        nodes = list(toposort(model.basic_RVs))
        for variable, shape in zip(model.free_RVs, self.shapes, strict=True):
            mixture = isinstance(variable.owner.op, pm.Mixture)
            logged = any(scalar_op(node) is scalars.Exp and variable in node.inputs for node in nodes)
            bounded = logged or model.rvs_to_transforms[variable] is not None
            count = int(np.prod(shape))
            if (bounded or mixture) and count <= MOST_PIVOTS:
                parent = any(depends(other, [variable]) for other in model.free_RVs if other is not variable)
                found += [Pivot(index + at, bounded, mixture, parent, count > 1) for at in range(count)]
            index += count
        return tuple(sorted(found, key=lambda pivot: pivot.element)[:MOST_PIVOTS])


def _unpacked(
    variables: Sequence[Variable], shapes: Sequence[tuple[int, ...]]
) -> tuple[Variable, dict[Variable, Variable]]:
    """One vector, and the piece of it that stands for each variable."""
    ends = np.cumsum([0, *(int(np.prod(shape)) for shape in shapes)])
    vector = pt.vector(shape=(int(ends[-1]),), dtype="float64")
    pieces = {}
    for variable, shape, first, end in zip(variables, shapes, ends, ends[1:], strict=False):
        piece = vector[int(first) : int(end)].reshape(shape) if shape else vector[int(first)]
        pieces[variable] = variable.type.filter_variable(piece.astype(variable.dtype))
    return vector, pieces
