"""Analysis of covariance: outcome ~ Normal(mean[arm] + covariates, sd).

The priors are wide on the scale of the outcomes themselves, so their units do not matter.
"""

from typing import Any

import pymc as pm

from .covariates import adjustment


def linear(arm: Any, outcome: Any, **covariates: Any) -> None:
    centre, unit = outcome.mean(), outcome.std()
    mean = pm.Deterministic(
        "mean", centre + unit * pm.Normal("mean_standardised", 0, 5, dims="arm"), dims="arm"
    )
    sd = pm.Deterministic("sd", unit * pm.LogNormal("sd_standardised", 0, 1.5))
    pm.Normal("y", mean[arm] + adjustment(covariates, unit), sd, observed=outcome, dims="row")
