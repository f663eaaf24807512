"""Ordered outcomes: logit P(outcome > level) = log_odds[arm] + covariates − cutpoint[level].

The reward is the mean level, counting from 0.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .covariates import adjustment


def proportional_odds(arm: Any, outcome: Any, **covariates: Any) -> None:
    levels = len(pm.modelcontext(None).coords["outcome"])
    shares = pm.Dirichlet("shares", np.ones(levels), dims="outcome")
    cutpoints = pm.Deterministic("cutpoints", pm.math.logit(pt.cumsum(shares)[:-1]))
    log_odds = pm.ZeroSumNormal("log_odds", 2.5, dims="arm")
    score = log_odds[arm] + adjustment(covariates)
    pm.OrderedLogistic("y", eta=score, cutpoints=cutpoints, compute_p=False, observed=outcome, dims="row")
    pm.Deterministic(
        "reward", sum(pt.sigmoid(score - cutpoints[level]) for level in range(levels - 1)), dims="row"
    )
