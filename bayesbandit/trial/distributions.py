"""Quantiles of the distributions in scenarios, and the spread of the covariates' total effect."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from bayesbandit.core.arrays import Floats
from bayesbandit.trial.scenario import Covariate, Distribution

type Atoms = tuple[Floats, Floats]
"""Values and their probabilities."""

_MOST_ATOMS = 128


def quantile(law: Distribution, level: Floats) -> Floats:
    """For a categorical distribution, the position of the label."""
    match law.distribution:
        case "normal":
            value = law.mean + law.sd * special.ndtri(level)
        case "lognormal":
            value = law.median * np.exp(law.sd * special.ndtri(level))
        case "uniform":
            value = law.low + (law.high - law.low) * level
        case "beta":
            value = special.betaincinv(law.a, law.b, level)
        case "gamma":
            value = special.gammaincinv(law.shape, level) / law.rate
        case "bernoulli":
            value = level > 1 - law.probability
        case "categorical":
            bounds = np.cumsum(list(law.probabilities.values()))
            value = np.searchsorted(bounds[:-1] / bounds[-1], level, side="right")
    return np.asarray(value, float)


def effect_of(covariate: Covariate, values: Floats) -> Floats:
    if isinstance(covariate.effect, dict):
        effects = [covariate.effect.get(label, 0.0) for label in covariate.probabilities]
        return np.asarray(np.take(effects, values.astype(int)))
    return covariate.effect * values


def atoms(law: Distribution) -> Atoms:
    """A discrete stand-in whose expectations of smooth functions are accurate."""
    if law.distribution in ("bernoulli", "categorical"):
        chances = np.array(list(law.probabilities.values()) or [1 - law.probability, law.probability])
        return np.arange(len(chances), dtype=float), chances / chances.sum()
    z = np.linspace(-6, 6, 97)
    weights = np.exp(-z * z / 2)
    return quantile(law, special.ndtr(z)), weights / weights.sum()


def total_effect(covariates: Iterable[Covariate]) -> Atoms:
    values, weights = np.zeros(1), np.ones(1)
    for covariate in covariates:
        if covariate.effect:
            levels, chances = atoms(covariate)
            sums = np.add.outer(values, effect_of(covariate, levels)).ravel()
            values, weights = _merged(sums, np.outer(weights, chances).ravel())
    return values, weights


def _merged(values: Floats, weights: Floats) -> Atoms:
    """Replace the atoms in each of some narrow bins by two with the same mean and variance."""
    if len(values) <= _MOST_ATOMS:
        return values, weights
    _, bins = np.unique(
        np.digitize(values, np.linspace(values.min(), values.max(), _MOST_ATOMS // 2)), return_inverse=True
    )
    mass = np.maximum(np.bincount(bins, weights), np.finfo(float).tiny)
    mean = np.bincount(bins, weights * values) / mass
    sd = np.sqrt(np.bincount(bins, weights * (values - mean[bins]) ** 2) / mass)
    return np.concatenate([mean - sd, mean + sd]), np.tile(mass / 2, 2)
