"""A PyMC model's graph, taken apart into statistics of the data, terms by row and all the rest.

`x − x.mean()` ties the rows together, but only through a number that does not depend on the parameters. Such
statistics are computed apart, on each data set's own rows. What is left can usually go one row at a time.
"""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.subtensor import AdvancedSubtensor

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import ModelError
from bayesbandit.core.support import Support
from bayesbandit.sampled import pymc_checks as checks
from bayesbandit.sampled.graphs import Node, Values, Variable, descendants, evaluate, run, value_of
from bayesbandit.sampled.program import Levels
from bayesbandit.sampled.pymc_source import Opened


class ModelGraph:
    """All graphs are functions of `values` (the unconstrained parameters) and `columns`."""

    def __init__(self, opened: Opened, levels: Levels) -> None:
        model = self.model = opened.model
        self.levels, self.names = levels, list(opened.data)
        self.support = checks.outcome_support(opened)
        if not model.free_RVs:
            raise ModelError("The model has no parameters to learn. Give it at least one prior.")
        self.improper = any(isinstance(v.owner.op, pm.Flat | pm.HalfFlat) for v in model.free_RVs)
        reward = checks.reward_of(opened)
        checks.check_labels(opened, levels)
        self.values = [model.rvs_to_values[variable] for variable in model.free_RVs]
        self.columns = [data.type(name) for name, data in opened.data.items()]
        dims = {dim for data in opened.data.values() for dim in model.named_vars_to_dims.get(data.name, ())}
        self.row_counts = [
            model.dim_lengths[dim] for dim in dims if isinstance(model.dim_lengths.get(dim), SharedVariable)
        ]
        factors, named = [*model.basic_RVs, *model.potentials], [*model.free_RVs, *model.deterministics]
        graphs = [
            *model.logp(factors, sum=False),
            *_starts(model),
            *model.replace_rvs_by_values([*named, reward]),
        ]
        found = iter(self._detached(graphs, list(opened.data.values())))
        self.terms = {factor.name: next(found) for factor in factors}
        self.starts = [next(found) for _ in self.values]
        self.named = {variable.name: next(found) for variable in named}
        self.reward = next(found)
        self._examine()

    def given(self, table: Floats) -> Values:
        return {column: x.astype(column.dtype) for column, x in zip(self.columns, table.T, strict=True)}

    def stand_ins(self, rows: int) -> Floats:
        """Rows to try the model on, among which every label occurs."""
        rng = np.random.default_rng(rows)
        table = rng.uniform(0.1, 0.9, (rows, len(self.columns)))
        for index, (name, column) in enumerate(zip(self.names, self.columns, strict=True)):
            discrete = name == "outcome" and self.support in (Support.BINARY, Support.COUNT)
            if name in self.levels or name == "status" or discrete or column.dtype.startswith("int"):
                table[:, index] = rng.permutation(rows) % len(self.levels.get(name, "01"))
            elif name != "outcome":
                table[:, index] *= 5
        return table

    def _detached(self, graphs: Sequence[Variable], data: Sequence[Variable]) -> list[Variable]:
        # PyMC's initial points hold copies of the shared variables, which have the same storage.
        swapped = {old.container: new for old, new in zip(data, self.columns, strict=True)}
        swapped |= {count.container: self.columns[0].shape[0] for count in self.row_counts}
        swaps = {
            old: swapped[old.container]
            if old.container in swapped
            else pt.constant(old.get_value(), dtype=old.dtype)
            for old in graph_inputs(graphs)
            if isinstance(old, SharedVariable) and hasattr(old, "dtype")
        }
        copies = clone_replace([pt.as_tensor(graph) for graph in graphs], swaps)
        merged = FunctionGraph(outputs=copies, clone=False)
        MergeOptimizer().rewrite(merged)
        return list(merged.outputs)

    def _examine(self) -> None:
        rows = max(7, *map(len, self.levels.values())) + 4
        outputs = [*self.terms.values(), self.reward]
        nodes = list(toposort(outputs))
        (few, table), (more, _) = self._try(nodes, rows), self._try(nodes, rows + 2)
        self.by_row = {variable for variable in few if np.shape(few[variable]) != np.shape(more[variable])}
        if self.reward not in self.by_row and np.shape(few[self.reward]) == (len(self.levels["arm"]),):
            self.reward = self.reward[self.columns[0]]
            return self._examine()
        self.statistics = self._statistics(outputs, nodes)
        self.statistic_shapes = [np.shape(few[variable]) for variable in self.statistics]
        if self.reward not in descendants(
            toposort([self.reward], blockers=self.statistics), self.columns[:1]
        ):
            raise ModelError(
                "The model ignores `arm`: every arm would have the same expected reward. "
                "Index a parameter with it, as in effect[arm]."
            )
        if np.shape(few[self.reward]) != (rows,):
            raise ModelError("The model's expected reward must be one number for each participant.")
        self.in_range = self._index_checks(nodes, few)
        self.separable = self._is_separable(outputs, few, table)
        return None

    def _try(self, nodes: Sequence[Node], rows: int) -> tuple[Values, Floats]:
        table = self.stand_ins(rows)
        given, rng = self.given(table), np.random.default_rng(0)
        try:
            for value, start in zip(self.values, evaluate(self.starts, given), strict=True):
                jitter = rng.uniform(-0.5, 0.5, np.shape(start)) * value.dtype.startswith("float")
                given[value] = np.asarray(start + jitter, value.dtype)
            return run(nodes, given), table
        except IndexError as error:
            sizes = ", ".join(f"{name} has {len(labels)}" for name, labels in self.levels.items())
            raise ModelError(
                f"The model indexes an array that is too short for the labels ({sizes}): {error}. "
                "Give it `dims`, so that its length follows the data."
            ) from error
        except (ValueError, AssertionError) as error:
            raise ModelError(
                f"The model's arrays do not fit together for {rows} participants: {error}. "
                "An array with one value a participant must come from the model's columns."
            ) from error

    def _statistics(self, outputs: Sequence[Variable], nodes: Sequence[Node]) -> list[Variable]:
        """The last variables that come from the data alone and do not grow with the rows."""
        of_parameters, of_data = descendants(nodes, self.values), descendants(nodes, self.columns)
        of_shapes = descendants(nodes, self.columns, shapes=True)
        found, seen, stack = [], set(), list(outputs)
        while stack:
            if (variable := stack.pop()) in seen or variable not in of_shapes:
                continue
            seen.add(variable)
            number = variable in of_data or getattr(variable, "dtype", "").startswith("float")
            if number and variable not in of_parameters and variable not in self.by_row:
                found.append(variable)
            elif (node := variable.owner) is not None:
                stack += node.inputs[:1] if isinstance(node.op, CheckAndRaise) else node.inputs
        return found

    def _index_checks(self, nodes: Sequence[Node], values: Values) -> list[Variable]:
        """JAX clamps an index that is out of range, so those that are not labels are checked apart."""
        labels = [
            column for name, column in zip(self.names, self.columns, strict=True) if name in self.levels
        ]
        of_parameters, of_data = descendants(nodes, self.values), descendants(nodes, self.columns)
        found = []
        for node in nodes:
            if isinstance(node.op, AdvancedSubtensor) and node.inputs[0] not in self.by_row:
                shape = np.shape(value_of(node.inputs[0], values))
                for length, slot in zip(shape, node.op.idx_list, strict=False):
                    index: Variable = None if isinstance(slot, slice) else node.inputs[1 + slot]
                    unchecked = index in of_data and index not in of_parameters
                    if unchecked and index.dtype != "bool" and checks.bare(index) not in labels:
                        found.append(pt.all((index >= 0) & (index < length)))
        return found

    def _is_separable(self, outputs: Sequence[Variable], together: Values, table: Floats) -> bool:
        """Whether each step of the calculation gives a row the same number alone as among others."""
        if not self.by_row.isdisjoint(self.values):
            return False
        nodes = list(toposort(outputs, blockers=self.statistics))
        of_rows = descendants(nodes, self.columns)
        for output in (of_rows | self.by_row).intersection(outputs):
            if np.shape(together[output]) != (len(table),):
                return False
        fixed = {variable: together[variable] for variable in [*self.values, *self.statistics]}
        steps = [v for node in nodes for v in node.outputs if getattr(v, "dtype", "").startswith("float")]
        for row in (0, 1, len(table) // 2, len(table) - 1):
            try:
                alone = run(nodes, fixed | self.given(table[row : row + 1]))
            except (IndexError, ValueError, AssertionError):
                return False
            if not all(_agree(together[step], alone[step], row, len(table)) for step in steps):
                return False
            if any(step in of_rows and step not in self.by_row for step in steps):
                return False
        return True


def _agree(together: Floats, alone: Floats, row: int, rows: int) -> bool:
    axes = [
        axis for axis, (a, b) in enumerate(zip(np.shape(together), np.shape(alone), strict=True)) if a != b
    ]
    if axes:
        if len(axes) > 1 or np.shape(together)[axes[0]] != rows or np.shape(alone)[axes[0]] != 1:
            return False
        together = np.take(together, [row], axes[0])
    return bool(np.allclose(together, alone, rtol=1e-11, atol=1e-13, equal_nan=True))


def _starts(model: Variable) -> list[Variable]:
    chosen = {
        variable: None if isinstance(value, str) else value
        for variable, value in model.rvs_to_initial_values.items()
    }
    return list(
        make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=chosen,
            return_transformed=True,
        )
    )
