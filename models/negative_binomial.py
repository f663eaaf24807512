"""Overdispersed counts: log mean = log_rate[arm] + covariates, and variance = mean + mean² / shape."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from .covariates import adjustment


def negative_binomial(arm: Any, outcome: Any, **covariates: Any) -> None:
    typical = (outcome.sum() + 0.5) / outcome.shape[0]
    log_rate = pm.Normal("log_rate", pt.log(typical), 2.5, dims="arm")
    shape = pm.LogNormal("shape", 1, 1.5)
    mean = pt.exp(log_rate[arm] + adjustment(covariates))
    pm.NegativeBinomial("y", mu=mean, alpha=shape, observed=outcome, dims="row")
