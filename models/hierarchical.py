"""Binary outcomes in arms or baskets that borrow strength: log_odds[arm] ~ Normal(centre, spread).

A larger `spread_scale` borrows less. The default allows anything from full pooling to rates far apart.
"""

from typing import Any

import pymc as pm

from .covariates import adjustment


def hierarchical(arm: Any, outcome: Any, spread_scale: float = 1.0, **covariates: Any) -> None:
    centre = pm.Normal("centre", 0, 2.5)
    spread = pm.HalfNormal("spread", spread_scale)
    log_odds = pm.Deterministic(
        "log_odds", centre + spread * pm.Normal("offset", 0, 1, dims="arm"), dims="arm"
    )
    pm.Bernoulli("y", logit_p=log_odds[arm] + adjustment(covariates), observed=outcome, dims="row")
