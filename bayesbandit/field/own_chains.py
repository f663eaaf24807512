"""NUTS for a breeder's model, with a further move that suits its thousands of effects."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS
from bayesbandit.sampled.nuts_chains import NutsChains
from bayesbandit.sampled.nuts_kernel import nuts_steps

type Density = Callable[[Any], Any]

_WARM_UP = 330


class OwnChains:
    """Each run goes on from the last."""

    def __init__(
        self, density: Density, start: Floats, stretches: list[tuple[int, slice]], rng: Generator
    ) -> None:
        with_gradient = jax.jit(jax.value_and_grad(density))
        between = partial(_stretched, density, stretches) if stretches else None
        steps = jax.jit(partial(nuts_steps, with_gradient, between=between))
        with jax.enable_x64(True):
            points, slopes = zip(
                *(_first_point(with_gradient, start, rng) for _ in range(CHAINS)), strict=True
            )
            compiled = steps.lower(np.zeros(2, np.uint32), start, start, np.zeros(4)).compile()

        def stretch(*arguments: Any) -> list[Floats]:
            with jax.enable_x64(True):
                return [np.asarray(result) for result in compiled(*arguments)]

        scale = np.clip(np.abs(slopes).mean(axis=0), 1, 1e10) ** -0.5
        self._chains, self._tuned_for = NutsChains(stretch, np.array(points), scale, rng, threads=True), 0.0

    def run(self, draws: int, thin: int, acceptance: float) -> tuple[Floats, dict[str, Any]]:
        if acceptance != self._tuned_for:
            self._chains.warm_up(_WARM_UP, acceptance)
            self._tuned_for = acceptance
        return self._chains.draw(draws, thin)


def _stretched(density: Density, stretches: list[tuple[int, slice]], key: Any, parameters: Any) -> Any:
    """Metropolis steps on each deviation with its effects held still (the interweaving of Yu & Meng 2011).

    Where the data pins the effects down, as it does the sites', NUTS alone moves their deviation very slowly.
    """
    index = jnp.arange(len(parameters))

    def step(now: Any, move: Any) -> Any:
        (position, first, end), noise, threshold = move
        change = noise * 1.7 / (end - first) ** 0.5
        shrunk = jnp.where((index >= first) & (index < end), jnp.exp(-change), 1)
        point = now[0] * shrunk + change * (index == position)
        height = density(point)
        accepted = height - now[1] - change * (end - first) > -threshold
        return jax.tree.map(lambda new, old: jnp.where(accepted, new, old), (point, height), now), None

    moves = np.array([(position, block.start, block.stop) for position, block in stretches] * 2)
    first_key, second_key = jax.random.split(key)
    noise, thresholds = (
        jax.random.normal(first_key, (len(moves),)),
        jax.random.exponential(second_key, (len(moves),)),
    )
    return jax.lax.scan(step, (parameters, density(parameters)), (moves, noise, thresholds))[0][0]


def _first_point(with_gradient: Density, start: Floats, rng: Generator) -> tuple[Floats, Floats]:
    for reach in (0.5, 0.1, 0):
        height, slope = with_gradient(point := start + rng.uniform(-reach, reach, len(start)))
        if np.isfinite(height) and np.isfinite(slope).all():
            return point, np.asarray(slope)
    raise ModelError(
        "The model's log density is not finite at its initial values. Check that scales are above 0, "
        "that every plot's value is within the likelihood's support, and any `initval`."
    )
