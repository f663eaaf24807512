"""The default network of the neural models. Copy it, change it, and pass yours as `network=`.

A network turns one scaled context into features. The model adds a linear output for each arm. Any JAX code
will do; one that uses only operators, as here, also makes single choices without calling JAX, which is quicker.
"""

from collections.abc import Callable
from itertools import pairwise

import jax
import numpy as np
from numpy.typing import NDArray

type Layers = list[tuple[NDArray[np.float32], NDArray[np.float32]]]


def network(
    inputs: int, hidden: tuple[int, ...] = (64, 64)
) -> tuple[Callable[[np.random.Generator], Layers], Callable[[Layers, jax.Array], jax.Array]]:
    """A multilayer perceptron with rectified linear units."""

    def init(rng: np.random.Generator) -> Layers:
        return [
            (
                rng.normal(0, np.sqrt(2 / max(before, 1)), (before, after)).astype(np.float32),
                rng.normal(0, 0.3, after).astype(np.float32),
            )
            for before, after in pairwise((inputs, *hidden))
        ]

    def apply(layers: Layers, x: jax.Array) -> jax.Array:
        for matrix, bias in layers:
            x = x @ matrix + bias
            x = x * (x > 0)
        return x

    return init, apply
