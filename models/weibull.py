"""Survival times with proportional hazards: H(t) = exp(log_hazard[arm] + covariates) × (t / unit)^shape.

`status` is 1 for an event and 0 for a time that is censored. The unit is the follow-up for each event, so the
units of time do not matter. The reward is the mean survival time.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from .covariates import adjustment


def weibull(arm: Any, outcome: Any, status: Any, **covariates: Any) -> None:
    log_unit = pt.log(outcome.sum() / (status.sum() + 0.5))
    log_hazard = pm.Normal("log_hazard", 0, 2.5, dims="arm")
    shape = pm.LogNormal("shape", 0, 0.5)
    log_scale = log_unit - (log_hazard[arm] + adjustment(covariates)) / shape
    follow_up = pt.switch(status, pt.inf, outcome)
    pm.CustomDist(
        "time",
        log_scale,
        shape,
        follow_up,
        dist=_censored,
        logp=_log_likelihood,
        observed=outcome,
        dims="row",
    )
    pm.Deterministic("reward", pt.exp(log_scale + pt.gammaln(1 + 1 / shape)), dims="row")


def _censored(log_scale: Any, shape: Any, follow_up: Any, size: Any) -> Any:
    return pt.minimum(pm.Weibull.dist(shape, pt.exp(log_scale), size=size), follow_up)


def _log_likelihood(time: Any, log_scale: Any, shape: Any, follow_up: Any) -> Any:
    """log h(t) − H(t) for an event, and −H(t) for a censored time."""
    log_cumulative = shape * (pt.log(time) - log_scale)
    return (time < follow_up) * (pt.log(shape) - pt.log(time) + log_cumulative) - pt.exp(log_cumulative)
