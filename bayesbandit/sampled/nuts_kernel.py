"""A stretch of one chain of BlackJAX's NUTS, for XLA to compile."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

STATISTICS = ("diverging", "energy", "lp", "acceptance_rate", "n_steps", "tree_depth", "step_size")


def stretch_length(size: int) -> int:
    """The most steps in one call, which for many parameters should still be small and soon over."""
    return min(256, max(2**16 // size, 4))


def nuts_steps(
    with_gradient: Callable[[Any], tuple[Any, Any]],
    key: Any,
    start: Any,
    scale: Any,
    settings: Any,
    between: Callable[[Any, Any], Any] | None = None,
) -> tuple[Any, Any, Any]:
    """Draws, their gradients in z, and their statistics.

    The chain moves in coordinates z, with parameters = start + scale z; a vector `scale` is a diagonal.
    `settings` holds the number of steps, the step size, the acceptance rate to adapt it to or 0, and how many
    steps have adapted it so far. `between(key, parameters)` is another move before each step, for a diagonal.
    """
    from blackjax.mcmc import nuts

    steps, step_size, target, earlier = settings
    both, length = jax.jit(with_gradient), stretch_length(len(start))
    log_density = jax.custom_vjp(lambda theta: both(theta)[0])
    log_density.defvjp(both, lambda gradient, change: (change * gradient,))

    def placed(z: Any) -> Any:
        return start + (scale * z if scale.ndim == 1 else (scale * z).sum(axis=1))

    def moved(z: Any) -> Any:
        return log_density(placed(z))

    transition, unit = nuts.build_kernel(), jnp.ones(len(start))
    keys = jax.random.split(jax.random.wrap_key_data(key, impl="threefry2x32"), (length, 2))

    def step(index: Any, carry: Any) -> Any:
        state, size, outputs = carry
        if between is not None:
            state = nuts.init((between(keys[index, 1], placed(state.position)) - start) / scale, moved)
        state, info = transition(keys[index, 0], state, moved, size, unit)
        # Robbins and Monro's rule, which unlike dual averaging is of use after a few steps.
        size *= jnp.exp(3 * (target > 0) * (info.acceptance_rate - target) / jnp.sqrt(earlier + index + 1))
        record = (
            *(info.is_divergent, info.energy, state.logdensity, info.acceptance_rate),
            *(info.num_integration_steps, info.num_trajectory_expansions, size),
        )
        results = placed(state.position), state.logdensity_grad, jnp.array(record, jnp.float64)
        return state, size, [output.at[index].set(new) for output, new in zip(outputs, results, strict=True)]

    empty = [jnp.zeros((length, width)) for width in (len(start), len(start), len(STATISTICS))]
    initial = nuts.init(jnp.zeros(len(start)), moved), step_size, empty
    draws, gradients, statistics = lax.fori_loop(0, steps.astype(jnp.int64), step, initial)[2]
    return draws, gradients, statistics
