"""The "time machine" for binary outcomes: logit P(event) = log_odds[arm] + drift[period] + covariates.

The drift is a random walk over the periods, in the order of their labels. The data tell how large its steps are.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from .covariates import adjustment


def period_adjusted(arm: Any, outcome: Any, period: Any, step_scale: float = 0.5, **covariates: Any) -> None:
    periods = len(pm.modelcontext(None).coords["period"])
    log_odds = pm.Normal("log_odds", 0, 2.5, dims="arm")
    score = log_odds[arm] + adjustment(covariates)
    if periods > 1:
        steps = pm.HalfNormal("step_sd", step_scale) * pm.Normal("steps", 0, 1, shape=periods - 1)
        score += pm.Deterministic("drift", pt.concatenate([[0.0], pt.cumsum(steps)]), dims="period")[period]
    pm.Bernoulli("y", logit_p=score, observed=outcome, dims="row")
