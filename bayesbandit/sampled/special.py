"""Special functions that XLA turns into a few SIMD instructions. They take most of a likelihood's time.

The logistic ones have a relative error of 3e-7 × (1 + |x|), and log Γ an absolute error under 1e-9.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_LOG1P_OVER_X = np.polynomial.Chebyshev.interpolate(lambda x: np.log1p(x) / x, 7, [0, 1])
_LOG1P_TERMS: list[Any] = [float(term) for term in _LOG1P_OVER_X.convert(kind=np.polynomial.Polynomial).coef]
_STIRLING_FROM = 6


def _decay(x: Array) -> Array:
    return jnp.exp(-jnp.abs(jnp.asarray(x, jnp.float32)))


@jax.custom_jvp
def sigmoid(x: Array) -> Array:
    decay = _decay(x)
    smaller = (decay / (1 + decay)).astype(x.dtype)
    return jnp.where(x < 0, smaller, 1 - smaller)


@sigmoid.defjvp
def _sigmoid_slope(values: Any, changes: Any) -> tuple[Array, Array]:
    value = sigmoid(values[0])
    return value, value * sigmoid(-values[0]) * changes[0]


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def softplus(x: Array, mirrored: bool = False) -> Array:
    """log(1 + eˣ) = max(x, 0) + log(1 + e^−|x|).

    `mirrored` takes |x| from −x, which lets XLA see that softplus(y) and softplus(−y) share their second term.
    """
    decay = _decay(-x if mirrored else x)
    # Estrin's scheme, whose steps do not wait for each other as Horner's do.
    terms, power = list(_LOG1P_TERMS), decay
    while len(terms) > 1:
        terms, power = (
            [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=True)],
            power * power,
        )
    return jnp.where(x > 0, x, 0) + jnp.asarray(terms[0] * decay, x.dtype)


@softplus.defjvp
def _softplus_slope(mirrored: bool, values: Any, changes: Any) -> tuple[Array, Array]:
    return softplus(values[0], mirrored), sigmoid(values[0]) * changes[0]


def power(x: Array, y: Array) -> Array:
    """For values only: its slopes are wrong at 0. XLA's own goes one number at a time."""
    size = jnp.where(y == 0, 1, jnp.exp(y * jnp.log(jnp.abs(x))))
    below_zero = jnp.where(jnp.floor(y) != y, jnp.nan, jnp.where(jnp.floor(y / 2) == y / 2, size, -size))
    return jnp.where(x < 0, below_zero, size)


def log_gamma(x: Array) -> Array:
    """Stirling's series, after moving a small x up by Γ(x + 1) = x Γ(x). NaN below 0."""
    small = x < _STIRLING_FROM
    low = jnp.where(small, x, 1.0)
    pair = low * (low + 5)
    product = jnp.where(small, pair * (pair + 4) * (pair + 6), 1.0)
    y = jnp.where(small, x + _STIRLING_FROM, x)
    inverse = 1 / y
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    value = (y - 0.5) * jnp.log(y) - y + np.log(2 * np.pi) / 2 + series - jnp.log(product)
    return jnp.where(x < 0, jnp.nan, value)
