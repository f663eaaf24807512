"""A stretch of one chain of BlackJAX's NUTS, for XLA to compile."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from bayesbandit.sampled.kernels import Pool, with_gradient
from bayesbandit.sampled.program import Program

STEPS = 256
STATISTICS = ("diverging", "energy", "lp", "acceptance_rate", "n_steps", "tree_depth", "step_size")


def nuts_steps(
    program: Program, pool: Pool, which: Any, key: Any, start: Any, scale: Any, settings: Any
) -> tuple[Any, Any, Any]:
    """Draws, their statistics, and the step size to go on with.

    The chain moves in coordinates z, with parameters = start + scale z; a vector `scale` is a diagonal.
    `settings` holds the number of steps, the step size, and the acceptance rate to adapt it to, or 0.
    """
    from blackjax.adaptation.step_size import dual_averaging_adaptation
    from blackjax.mcmc import nuts

    steps, step_size, target = settings

    def placed(z: Any) -> Any:
        return start + (scale * z if scale.ndim == 1 else (scale * z).sum(axis=1))

    both = jax.jit(lambda theta: with_gradient(program.density, pool, which, theta))
    log_density = jax.custom_vjp(lambda theta: both(theta)[0])
    log_density.defvjp(both, lambda gradient, change: (change * gradient,))

    def moved(z: Any) -> Any:
        return log_density(placed(z))

    begin, adapt, settle = dual_averaging_adaptation(target)
    transition, unit = nuts.build_kernel(), jnp.ones(program.size)
    keys = jax.random.split(jax.random.wrap_key_data(key, impl="threefry2x32"), STEPS)

    def step(index: Any, carry: Any) -> Any:
        state, averaging, draws, statistics = carry
        size = jnp.where(target > 0, jnp.exp(averaging.log_step_size), step_size)
        state, info = transition(keys[index], state, moved, size, unit)
        record = (
            *(info.is_divergent, info.energy, state.logdensity, info.acceptance_rate),
            *(info.num_integration_steps, info.num_trajectory_expansions, size),
        )
        return (
            state,
            adapt(averaging, info.acceptance_rate),
            draws.at[index].set(placed(state.position)),
            statistics.at[index].set(jnp.array(record, jnp.float64)),
        )

    empty = jnp.zeros((STEPS, program.size)), jnp.zeros((STEPS, len(STATISTICS)))
    initial = nuts.init(jnp.zeros(program.size), moved), begin(step_size), *empty
    _, averaging, draws, statistics = lax.fori_loop(0, steps.astype(jnp.int64), step, initial)
    return draws, statistics, jnp.where(target > 0, settle(averaging), step_size)
