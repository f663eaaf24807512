"""Telling whether two PyMC models are the same, so that one is not prepared twice.

The function that made them is no guide: it may read a constant that has changed since.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort

from bayesbandit.sampled.graphs import Variable, value_of


class _OpaqueError(Exception):
    """The graph runs Python of the user's, which it does not show."""


def fingerprint(model: Any) -> bytes | None:
    """Equal only for models with the same graphs, constants, names and labels. None where that cannot be told."""
    transformed = [
        transform.backward(model.rvs_to_values[variable], *variable.owner.inputs)
        for variable, transform in model.rvs_to_transforms.items()
        if transform is not None
    ]
    roles = model.free_RVs, model.observed_RVs, model.potentials, model.deterministics, model.data_vars
    observed = [model.rvs_to_values[variable] for variable in model.observed_RVs]
    if any(value is not None for value in model.rvs_to_initial_values.values()):
        return None
    try:
        steps = list(_steps([*(v for role in roles for v in role), *observed, *transformed]))
    except _OpaqueError:
        return None
    names = (
        [[variable.name for variable in role] for role in roles],
        [value.name for value in model.value_vars],
    )
    return hashlib.sha256(repr((steps, names, model.named_vars_to_dims, model.coords)).encode()).digest()


def _steps(outputs: Sequence[Variable], inputs: Sequence[Variable] = ()) -> Iterator[Any]:
    numbers = {variable: number for number, variable in enumerate(inputs)}

    def known_as(variable: Variable) -> Any:
        if variable in numbers:
            return numbers[variable]
        numbers[variable] = len(numbers)
        held = isinstance(variable, SharedVariable) or hasattr(variable, "data")
        is_array = held and hasattr(variable, "dtype")
        value = np.asarray(value_of(variable, {})) if is_array else None
        content = getattr(variable, "data", None) if value is None else (value.shape, value.tobytes())
        return str(variable.type), variable.name, content

    for node in toposort(outputs):
        yield _described(node.op), [known_as(variable) for variable in node.inputs]
        numbers.update({variable: len(numbers) + at for at, variable in enumerate(node.outputs)})
    yield [known_as(output) for output in outputs]


def _described(op: Any) -> Any:
    is_ours = type(op).__module__.startswith(("pytensor.", "pymc."))
    if not is_ours or isinstance(op, CustomDistRV | CustomSymbolicDistRV | FromFunctionOp):
        raise _OpaqueError
    if isinstance(op, OpFromGraph):
        return type(op).__qualname__, list(_steps(op.inner_outputs, op.inner_inputs))
    if isinstance(op, HasInnerGraph):
        raise _OpaqueError
    inner = [_described(getattr(op, name)) for name in ("scalar_op", "core_op") if hasattr(op, name)]
    return (
        type(op).__qualname__,
        str(op),
        [str(getattr(op, name)) for name in getattr(op, "__props__", ())],
        inner,
    )
