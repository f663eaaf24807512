"""A Bayesian linear regression for each arm, on features that the arms share.

With target ~ Normal(β₀ + φᵀβ, noise), β₀ ~ Normal(0, 1) and β ~ Normal(0, τ² I), an arm's coefficients have

    covariance  Σ = (ΦᵀΦ / noise + prior precision)⁻¹
    mean        Σ Φᵀy / noise
"""

from typing import NamedTuple

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.jit import simd_kernel
from bayesbandit.neural.memory import Held
from bayesbandit.neural.scales import Singles


class Heads(NamedTuple):
    """Coefficients by arm, the intercept last."""

    mean: Floats
    covariance: Floats

    @classmethod
    def held_in(cls, held: Held, name: str) -> "Heads":
        return cls(held[f"{name}_mean"], held[f"{name}_covariance"])

    @classmethod
    def prior(cls, arms: int, width: int, prior_variance: float) -> "Heads":
        return fit_heads(np.zeros((arms, width + 2, width + 2)), np.ones(arms), prior_variance)

    def named(self, name: str) -> Held:
        return {f"{name}_mean": self.mean, f"{name}_covariance": self.covariance}

    def at(self, features: Singles) -> tuple[Floats, Floats]:
        """The mean and variance of the regression, by (row, arm)."""
        design = _with_intercept(features)
        variance = np.vecdot(design @ self.covariance, design).T
        return design @ self.mean.T, np.maximum(variance, 1e-12)

    def absorb(self, features: Singles, arm: Ints, target: Floats, noise: Floats) -> None:
        """Take in a few rows, in place."""
        _kalman_steps(self.mean, self.covariance, _with_intercept(features), arm, target, noise)


def cross_products(features: Singles, arm: Ints, target: Floats, arms: int) -> Floats:
    """[Φ 1 y]ᵀ[Φ 1 y] for each arm."""
    order = np.argsort(arm, kind="stable")
    rows = np.column_stack([features[order], np.ones(len(arm)), target[order]])
    return np.array(
        [part.T @ part for part in np.split(rows, np.cumsum(np.bincount(arm, minlength=arms))[:-1])]
    )


def fit_heads(products: Floats, noise: Floats, prior_variance: float | Floats) -> Heads:
    """`noise` is by arm, and τ² may be."""
    scaled = products / noise[:, None, None]
    precision, slopes = scaled[:, :-1, :-1], np.arange(products.shape[1] - 2)
    precision[:, slopes, slopes] += 1 / np.reshape(prior_variance, (-1, 1))
    precision[:, -1, -1] += 1
    covariance = np.linalg.inv(precision)
    return Heads(np.matvec(covariance, scaled[:, :-1, -1]), covariance)


def likelier_prior(heads: Heads, prior_variance: Floats, guess: float, worth: float) -> Floats:
    """One step towards each arm's τ² of greatest evidence (MacKay 1992), from a guess worth some slopes."""
    remaining = np.diagonal(heads.covariance, axis1=1, axis2=2)[:, :-1] / prior_variance[:, None]
    return np.asarray(
        ((heads.mean[:, :-1] ** 2).sum(axis=1) + worth * guess) / ((1 - remaining).sum(axis=1) + worth)
    )


def _with_intercept(features: Singles) -> Floats:
    design = np.ones((len(features), features.shape[1] + 1))
    design[:, :-1] = features
    return design


@simd_kernel
def _kalman_steps(
    mean: Floats, covariance: Floats, design: Floats, arm: Ints, target: Floats, noise: Floats
) -> None:
    size = design.shape[1]
    gain = np.empty(size)
    for row in range(len(arm)):
        own, spread, x = mean[arm[row]], covariance[arm[row]], design[row]
        variance, residual = noise[arm[row]], target[row]
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += spread[i, j] * x[j]
            gain[i] = total
            variance += total * x[i]
            residual -= own[i] * x[i]
        for i in range(size):
            share = gain[i] / variance
            own[i] += share * residual
            for j in range(size):
                spread[i, j] -= share * gain[j]
