"""Running PyTensor graphs node by node: in NumPy with no compiling, or under JAX's tracing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as scalars
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import AllocEmpty
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape

type Variable = Any
type Node = Any
type Values = dict[Variable, Any]

# PyTensor runs these one element at a time in Python.
_WHOLE_ARRAY: dict[type, Callable[..., Any]] = {
    scalars.Softplus: lambda x: np.logaddexp(0, x),
    scalars.Cast: lambda x: x,
    scalars.Identity: lambda x: x,
    scalars.Second: lambda like, x: np.broadcast_to(x, np.broadcast_shapes(np.shape(like), np.shape(x))),
    scalars.Clip: np.clip,
    scalars.Add: lambda *terms: reduce(np.add, terms),
    scalars.Mul: lambda *factors: reduce(np.multiply, factors),
}


def scalar_op(node: Node) -> type | None:
    """The kind of arithmetic that a node does element by element, if it does."""
    return type(node.op.scalar_op) if isinstance(node.op, Elemwise) else None


def value_inputs(node: Node) -> Sequence[Variable]:
    """The inputs whose values, and not merely whose shapes or validity, make up a node's result."""
    if isinstance(node.op, Shape | Shape_i):
        return ()
    if isinstance(node.op, CheckAndRaise | SpecifyShape):
        return list(node.inputs[:1])
    return list(node.inputs[1:] if scalar_op(node) is scalars.Second else node.inputs)


def descendants(nodes: Iterable[Node], roots: Iterable[Variable], shapes: bool = False) -> set[Variable]:
    """The roots and all that is computed from their values, or from their shapes as well."""
    found = set(roots)
    for node in nodes:
        if not found.isdisjoint(node.inputs if shapes else value_inputs(node)):
            found.update(node.outputs)
    return found


def depends(output: Variable, roots: Iterable[Variable]) -> bool:
    return output in descendants(toposort([output]), roots)


def in_numpy(node: Node, arguments: list[Any]) -> list[Any]:
    if isinstance(node.op, CheckAndRaise):
        return arguments[:1]
    if isinstance(node.op, AllocEmpty):
        # Whatever the memory held would pass for a difference between two runs of the graph.
        return [np.zeros([int(length) for length in arguments], node.outputs[0].dtype)]
    if isinstance(node.op, OpFromGraph):
        return evaluate(node.op.inner_outputs, dict(zip(node.op.inner_inputs, arguments, strict=True)))
    if (kind := scalar_op(node)) and (
        node.outputs[0].dtype.startswith("float") or kind in (scalars.Add, scalars.Mul)
    ):
        # NumPy would take the reciprocal of a whole number as a whole number, and add booleans as "or".
        arguments = [
            argument if variable.dtype.startswith("float") else np.asarray(argument, node.outputs[0].dtype)
            for variable, argument in zip(node.inputs, arguments, strict=True)
        ]
    if whole := _WHOLE_ARRAY.get(kind or object):
        return [np.asarray(whole(*arguments)).astype(node.outputs[0].dtype, copy=False)]
    results: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, arguments, results)
    return [result[0] for result in results]


def in_jax(node: Node, arguments: list[Any]) -> list[Any]:
    """Shapes and constants stay in NumPy, so that JAX knows them while it traces."""
    import jax
    from pytensor.link.jax.dispatch import jax_funcify

    from bayesbandit.sampled import special

    if isinstance(node.op, Shape):
        return [np.array(np.shape(arguments[0]), np.int64)]
    if isinstance(node.op, Shape_i):
        return [np.array(np.shape(arguments[0])[node.op.i], np.int64)]
    if isinstance(node.op, CheckAndRaise | SpecifyShape):
        return arguments[:1]
    if not any(isinstance(argument, jax.Array) for argument in arguments):
        return in_numpy(node, arguments)
    if isinstance(node.op, OpFromGraph):
        inner = dict(zip(node.op.inner_inputs, arguments, strict=True))
        return evaluate(node.op.inner_outputs, inner, in_jax)
    if _is_certain(node):
        return [np.ones(np.broadcast_shapes(*map(np.shape, arguments)), bool)]
    quick: dict[type | None, Callable[..., Any]] = {
        scalars.Sigmoid: special.sigmoid,
        scalars.Softplus: lambda x: special.softplus(x, _is_negation(node.inputs[0])),
        scalars.GammaLn: special.log_gamma,
    }
    if function := quick.get(scalar_op(node)):
        return [function(arguments[0].astype(float))]
    if not isinstance(node.op, Elemwise) and np.ndim(arguments[0]):
        # A NumPy array cannot be indexed by a traced one.
        arguments = [jax.numpy.asarray(arguments[0]), *arguments[1:]]
    result = jax_funcify(node.op, node=node)(*arguments)
    return list(result) if len(node.outputs) > 1 else [result]


def _is_negation(variable: Variable) -> bool:
    return variable.owner is not None and scalar_op(variable.owner) is scalars.Neg


def _is_certain(node: Node) -> bool:
    """Whether it checks that a sigmoid is a probability, which would cost as much as the likelihood."""
    if scalar_op(node) not in (scalars.GE, scalars.LE):
        return False
    low, high = node.inputs if scalar_op(node) is scalars.LE else node.inputs[::-1]
    if isinstance(low, Constant):
        return bool(high.owner and scalar_op(high.owner) is scalars.Sigmoid and (low.data <= 0).all())
    is_sigmoid = low.owner and scalar_op(low.owner) is scalars.Sigmoid
    return bool(is_sigmoid and isinstance(high, Constant) and (high.data >= 1).all())


def run(
    nodes: Iterable[Node], values: Values, apply: Callable[[Node, list[Any]], list[Any]] = in_numpy
) -> Values:
    """Add the result of every node to the values."""
    with np.errstate(all="ignore"):
        for node in nodes:
            results = apply(node, [value_of(variable, values) for variable in node.inputs])
            values.update(zip(node.outputs, results, strict=True))
    return values


def value_of(variable: Variable, values: Values) -> Any:
    if isinstance(variable, Constant):
        return variable.data
    if isinstance(variable, SharedVariable) and variable not in values:
        return variable.get_value()
    return values[variable]


def evaluate(
    outputs: Sequence[Variable],
    given: Mapping[Variable, Any],
    apply: Callable[[Node, list[Any]], list[Any]] = in_numpy,
) -> list[Any]:
    values = run(toposort(outputs, blockers=given), dict(given), apply)
    return [value_of(output, values) for output in outputs]


class Batched:
    """Outputs of a graph in NumPy, where some inputs have one more axis in front."""

    def __init__(self, outputs: Sequence[Variable], inputs: Sequence[Variable]) -> None:
        self._inputs = [pt.tensor(dtype=old.dtype, shape=(None, *old.type.shape)) for old in inputs]
        self._outputs = vectorize_graph(list(outputs), dict(zip(inputs, self._inputs, strict=True)))
        self._nodes = list(toposort(self._outputs))
        self._ranks = [output.ndim for output in outputs]

    def __call__(self, arrays: Sequence[Any], fixed: Mapping[Variable, Any] | None = None) -> list[Any]:
        given = {new: np.asarray(array, new.dtype) for new, array in zip(self._inputs, arrays, strict=True)}
        values = run(self._nodes, given | dict(fixed or {}))
        results = [np.asarray(value_of(output, values)) for output in self._outputs]
        return [
            np.broadcast_to(result, (len(arrays[0]), *result.shape[result.ndim - rank :]))
            for result, rank in zip(results, self._ranks, strict=True)
        ]
