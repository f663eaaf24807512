"""Binary outcomes: logit P(event) = log_odds[arm] + covariates."""

from typing import Any

import pymc as pm

from .covariates import adjustment


def logistic(arm: Any, outcome: Any, **covariates: Any) -> None:
    log_odds = pm.Normal("log_odds", 0, 2.5, dims="arm")
    pm.Bernoulli("y", logit_p=log_odds[arm] + adjustment(covariates), observed=outcome, dims="row")
