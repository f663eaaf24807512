"""Running a JAX function in single precision, in which twice as many draws fit a register."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal, jaxprs_in_params

from bayesbandit.sampled.special import power

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def narrowed(value: Any) -> Any:
    return jnp.asarray(value, jnp.float32) if jnp.result_type(value) == jnp.float64 else value


def in_single_precision(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """For a function of one output, traced on these arguments. Loops and branches within it stay in double."""
    traced = jax.make_jaxpr(function)(*arguments)
    return lambda *given: _run(traced, jax.tree.leaves(given))[0]


def _run(closed: Any, arguments: Sequence[Any]) -> list[Any]:
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

    def read(variable: Any) -> Any:
        value = (
            jnp.asarray(variable.val, jnp.result_type(variable.aval))
            if isinstance(variable, Literal)
            else values[variable]
        )
        return narrowed(value)

    for step in jaxpr.eqns:
        inputs, primitive = [read(variable) for variable in step.invars], step.primitive
        if primitive.name in _CALLS:
            results = _run(step.params[_CALLS[primitive.name]], inputs)
        elif primitive.name == "pow" and inputs[1].dtype == jnp.float32:
            results = [power(*inputs)]
        else:
            if list(jaxprs_in_params(step.params)) or primitive.name == "bitcast_convert_type":
                inputs = [
                    x.astype(variable.aval.dtype) for x, variable in zip(inputs, step.invars, strict=True)
                ]
            results = primitive.bind(*inputs, **primitive.get_bind_params(step.params))
            results = results if primitive.multiple_results else [results]
        values.update(zip(step.outvars, results, strict=True))
    return [read(variable) for variable in jaxpr.outvars]
