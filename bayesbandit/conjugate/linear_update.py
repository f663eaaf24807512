"""Bayesian linear regression on any design matrix, for many data sets at once.

With outcome ~ Normal(X β, σ²), β ~ Normal(m, σ² Λ⁻¹) and σ² ~ Scaled-Inv-χ²(df, sd²), β is Student's t with

    location  b = (Λ + XᵀX)⁻¹ (Λ m + Xᵀy)
    degrees   df + n, less 1 for each direction in which the prior is flat
    scale     (Λ + XᵀX)⁻¹ (df sd² + |y − X b|² + (b − m)ᵀ Λ (b − m)) / degrees

All of it is read from the triangular factor of [X y] stacked on the prior's rows, so XᵀX is never formed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesbandit.conjugate.correlated import TOLERANCES, CorrelatedPosterior
from bayesbandit.core.arrays import Floats, Mask, Replicated
from bayesbandit.core.model import Effort
from bayesbandit.core.streams import Streams

# A pivot this much smaller than its column is rounding error, which must not pass for information.
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class LinearPrior:
    """β ~ Normal(mean, σ² (rowsᵀ rows)⁻¹), flat where `rows` has fewer rows than columns.

    σ is `sd` where `df` is infinite. Otherwise σ² ~ InverseGamma(df / 2, df sd² / 2).
    """

    mean: Floats
    """By coefficient, or by (replicate, coefficient)."""
    rows: Floats
    """Linearly independent, by (row, coefficient) or (replicate, row, coefficient)."""
    sd: float = 0.0
    df: float = 0.0

    @classmethod
    def known_noise(cls, mean: Floats, covariance: Floats, sd: float) -> Self:
        """β ~ Normal(mean, covariance), whatever the noise."""
        return cls(mean, sd * np.linalg.inv(np.linalg.cholesky(covariance)), sd, np.inf)

    @classmethod
    def normal_inverse_gamma(cls, mean: Floats, covariance: Floats, shape: float, scale: float) -> Self:
        """β ~ Normal(mean, σ² covariance), and σ² ~ InverseGamma(shape, scale)."""
        return cls(
            mean, np.linalg.inv(np.linalg.cholesky(covariance)), float(np.sqrt(scale / shape)), 2 * shape
        )


@dataclass(frozen=True, eq=False)
class Coefficients(Replicated):
    """β = location + root · t, for a standard Student vector t."""

    location: Floats
    """By (replicate, coefficient); NaN where the posterior is not yet proper."""
    root: Floats
    degrees: Floats
    noise: Floats
    """By replicate: σ² ~ Scaled-Inv-χ²(degrees, noise²)."""

    @classmethod
    def from_factor(cls, factor: Floats, noise: Floats, degrees: Floats, proper: Mask) -> Self:
        """From the upper triangle R with RᵀR = [X y]ᵀ[X y], the prior's rows included."""
        inverse = np.linalg.inv(
            np.where(proper[:, None, None], factor[:, :-1, :-1], np.eye(factor.shape[1] - 1))
        )
        location = np.where(proper[:, None], np.matvec(inverse, factor[:, :-1, -1]), np.nan)
        noise = np.where(proper, noise, np.nan)
        return cls(location, inverse * noise[:, None, None], np.maximum(degrees, 1), noise)

    def rewards(
        self, design: Floats, offset: float | Floats = 0.0, effort: Effort = "decision"
    ) -> CorrelatedPosterior:
        """The posterior of design · β + offset, for a design by (arm, coefficient) or with replicates first."""
        root = design @ self.root
        if root.shape[2] > root.shape[1]:
            root = np.linalg.qr(np.nan_to_num(root).mT, mode="r").mT
        location = np.matvec(design, self.location) + offset
        degrees = np.broadcast_to(self.degrees, len(location))
        return CorrelatedPosterior(location, root, degrees, tolerance=TOLERANCES[effort])

    def draw(self, streams: Streams, count: int) -> tuple[Floats, Floats]:
        """Joint draws of β by (replicate, draw, coefficient), and of σ by (replicate, draw)."""
        drawn, stretch = CorrelatedPosterior(self.location, self.root, self.degrees).draw_with_stretch(
            streams, count
        )
        return drawn, self.noise[:, None] * stretch


def fit_linear(
    prior: LinearPrior, design: Floats, outcome: Floats, weights: Floats | None = None
) -> Coefficients:
    """Fit outcomes by (replicate, row), ignoring NaN, to a design by (replicate, row, coefficient).

    A row's noise has variance σ² / weight.
    """
    (replicates, rows), width, prior_rows = outcome.shape, design.shape[-1], prior.rows.shape[-2]
    known = ~np.isnan(outcome) if weights is None else ~np.isnan(outcome) & (weights > 0)
    stacked = np.zeros((replicates, max(rows + prior_rows, width + 1), width + 1))
    data, pseudo = stacked[:, :rows], stacked[:, rows : rows + prior_rows]
    data[..., :-1], data[..., -1] = design, outcome
    data[~known] = 0
    if weights is not None:
        data *= np.sqrt(np.where(known, weights, 0))[..., None]
    pseudo[..., :-1], pseudo[..., -1] = prior.rows, np.matvec(prior.rows, prior.mean)
    factor = np.linalg.qr(stacked, mode="r")

    pivots = np.abs(np.diagonal(factor, axis1=1, axis2=2))
    informed = pivots > ROUNDING * np.linalg.norm(factor, axis=1)
    degrees = prior.df + known.sum(axis=1) - (width - prior_rows)
    if np.isinf(prior.df):
        noise = np.full(replicates, prior.sd)
    else:
        squares = prior.df * prior.sd**2 + np.where(informed[:, -1], pivots[:, -1], 0) ** 2
        noise = np.sqrt(squares / np.maximum(degrees, 1))
    proper = informed[:, :-1].all(axis=1) & (degrees >= 1) & (noise > 0)
    return Coefficients.from_factor(factor, noise, degrees, proper)
