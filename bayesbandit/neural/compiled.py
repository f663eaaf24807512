"""All that runs in JAX: a network's forward pass and its training steps, on one flat vector of weights.

Shapes are fixed, so nothing is compiled again as data grows, and every array is float32 by name, so JAX's
64-bit switch changes nothing.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bayesbandit.core.errors import ModelError
from bayesbandit.core.functions import load_function
from bayesbandit.neural.scales import Singles
from bayesbandit.neural.training import Batches

MOST_WEIGHTS = 5_000_000
_DEFAULT = "bayesbandit.models.network:network"
_BLOCK = 256
_ADAM = optax.scale_by_adam(b2=0.99, eps=1e-6)


class Network:
    """A user's network with a linear output for each arm. The outputs' weights end the vector, arm by arm."""

    def __init__(self, build: Callable[..., Any], inputs: int) -> None:
        try:
            self._init, self._apply = build(inputs)
            leaves, self._tree = jax.tree.flatten(self._init(np.random.default_rng(0)))
            self._shapes = [np.shape(leaf) for leaf in leaves]
            self._ends = np.cumsum([0, *map(np.size, leaves)]).tolist()
            shapes = (jax.ShapeDtypeStruct(shape, jnp.float32) for shape in ((self._ends[-1],), (1, inputs)))
            _, self.width = jax.eval_shape(self._features, *shapes).shape
            self._plain = self._runs_on_numpy(inputs)
        except Exception as error:
            raise ModelError(
                "network(inputs) must return init(rng), which gives the weights, and apply(weights, x), which "
                f"gives one context's features as a vector. It raised {type(error).__name__}: {error}"
            ) from error
        if self._ends[-1] > MOST_WEIGHTS:
            raise ModelError(f"The network has {self._ends[-1]:,} weights. The limit is {MOST_WEIGHTS:,}.")
        self.shared = self._ends[-1]
        self._members = jax.jit(jax.vmap(self._forward, (0, None)))
        self.played = jax.jit(self._played_in_round)
        self.train = jax.jit(self._train, static_argnames="binary")

    def draw(self, rng: np.random.Generator, arms: int, output_sd: float) -> Singles:
        """Fresh weights."""
        leaves = [np.ravel(leaf) for leaf in jax.tree.leaves(self._init(rng))]
        last = rng.normal(0, output_sd / np.sqrt(self.width), arms * (self.width + 1))
        return np.concatenate([*leaves, last], dtype=np.float32)

    def run(self, weights: Singles, x: Singles) -> tuple[Singles, Singles]:
        """Features and outputs by (member, row, ·), for weights by (member, ·)."""
        if len(x) == 1 and self._plain:
            # Handing one row to JAX's threads takes longer than the arithmetic.
            features = np.array(
                [[self._apply(self._unflattened(each), x[0])] for each in weights], np.float32
            )
            last = weights[:, self.shared :].reshape(len(weights), -1, self.width + 1).mT
            return features, features @ last[:, :-1] + last[:, -1:]
        if len(x) == 1:
            both = np.asarray(self._members(weights, x))
        else:
            padded = np.zeros((max(-(-len(x) // _BLOCK), 1), _BLOCK, x.shape[1]), np.float32)
            padded.reshape(len(padded) * _BLOCK, x.shape[1])[: len(x)] = x
            placed = jax.device_put(weights)
            both = np.concatenate([self._members(placed, block) for block in padded], axis=1)[:, : len(x)]
        return both[..., : self.width], both[..., self.width :]

    def _runs_on_numpy(self, inputs: int) -> bool:
        """Whether the network is written with operators alone, so that NumPy arrays stay NumPy's."""
        weights, x = np.ones(self._ends[-1], np.float32), np.zeros(inputs, np.float32)
        try:
            with np.errstate(all="ignore"):
                return isinstance(self._apply(self._unflattened(weights), x), np.ndarray)
        except (AttributeError, TypeError):
            return False

    def _unflattened(self, weights: Any) -> Any:
        spans = zip(self._ends, self._ends[1:], self._shapes, strict=False)
        return jax.tree.unflatten(
            self._tree, [weights[start:end].reshape(shape) for start, end, shape in spans]
        )

    def _features(self, weights: jax.Array, x: jax.Array) -> jax.Array:
        return jnp.asarray(jax.vmap(self._apply, (None, 0))(self._unflattened(weights), x), jnp.float32)

    def _forward(self, weights: jax.Array, x: jax.Array) -> jax.Array:
        features = self._features(weights, x)
        last = weights[self.shared :].reshape(-1, self.width + 1)
        return jnp.concatenate([features, features @ last[:, :-1].T + last[:, -1]], axis=1)

    def _played(self, shared: jax.Array, last: jax.Array, x: jax.Array, arm: jax.Array) -> jax.Array:
        """The output for each row's own arm."""
        own = last.reshape(-1, self.width + 1)[arm]
        return (self._features(shared, x) * own[:, :-1]).sum(axis=1) + own[:, -1]

    def _played_in_round(self, weights: jax.Array, batches: Any) -> jax.Array:
        return jax.vmap(self._played, (None, None, 0, 0))(
            weights, weights[self.shared :], batches.x, batches.arm
        )

    def _train(
        self,
        weights: jax.Array,
        moments: jax.Array,
        batches: Batches,
        rates: jax.Array,
        decay: jax.Array,
        heat: jax.Array,
        kicks: jax.Array | None,
        binary: bool,
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Adam on the mean loss + decay |weights|² / 2. Gives the weights, Adam's moments and the residuals.

        With `kicks`, each step adds kick × √(2 heat × its preconditioned step size): Langevin dynamics.
        """

        def loss(parts: tuple[jax.Array, jax.Array], batch: Any) -> tuple[jax.Array, jax.Array]:
            output = self._played(*parts, batch.x, batch.arm) + batch.offset
            if binary:
                each = optax.sigmoid_binary_cross_entropy(output, batch.target)
                return (batch.weight * each).mean(), batch.target - jax.nn.sigmoid(output)
            return (batch.weight * optax.l2_loss(output, batch.target)).mean(), batch.target - output

        def step(carried: Any, given: Any) -> tuple[Any, jax.Array]:
            (weights, adam), (batch, rate, kick) = carried, given
            parts = weights[: self.shared], weights[self.shared :]
            gradient, residual = jax.grad(loss, has_aux=True)(parts, batch)
            direction, adam = _ADAM.update(jnp.concatenate(gradient) + decay * weights, adam)
            weights -= rate * direction
            if kick is not None:
                weights += kick * jnp.sqrt(2 * heat * rate / (jnp.sqrt(adam.nu) + 1e-6))
            return (weights, adam), residual

        # The moments are carried over from earlier rounds, so they need no correction for starting at 0.
        adam = optax.ScaleByAdamState(jnp.int32(10_000), moments[0], moments[1])
        (weights, adam), residuals = jax.lax.scan(step, (weights, adam), (batches, rates, kicks))
        return weights, jnp.stack([adam.mu, adam.nu]), residuals


@functools.lru_cache(maxsize=16)
def compiled(network: Callable[..., Any] | None, inputs: int) -> Network:
    """Models with the same network and inputs share its compiled code."""
    return Network(load_function(network or _DEFAULT, Path(), "network"), inputs)
