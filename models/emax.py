"""Dose-response: placebo + e_max × dose / (ed50 + dose), on the outcome's scale or, if `binary`, the logit scale.

`dose` has one value an arm. The priors follow the top dose and the outcomes' spread, so units do not matter.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from .covariates import adjustment


def emax(arm: Any, outcome: Any, dose: Any, binary: bool = False, **covariates: Any) -> None:
    dose = pt.as_tensor(dose)
    if dose.data.min() < 0 or dose.data.max() <= 0:
        raise ValueError("doses must be 0 or more, and not all 0")
    centre, unit = (0.0, 1.0) if binary else (outcome.mean(), outcome.std())
    placebo = pm.Deterministic("placebo", centre + unit * pm.Normal("placebo_standardised", 0, 2.5))
    ed50 = pm.Deterministic("ed50", dose.max() * pm.LogNormal("ed50_over_top_dose", -1, 1.2))
    # The data know the effect at the top dose far better than the limit that the curve tends to.
    at_top = unit * pm.Normal("top_effect_standardised", 0, 2.5)
    e_max = pm.Deterministic("e_max", at_top * (ed50 + dose.max()) / dose.max())
    curve = pm.Deterministic(
        "log_odds" if binary else "mean", placebo + e_max * dose / (ed50 + dose), dims="arm"
    )
    score = curve[arm] + adjustment(covariates, unit)
    if binary:
        pm.Bernoulli("y", logit_p=score, observed=outcome, dims="row")
    else:
        sd = pm.Deterministic("sd", unit * pm.LogNormal("sd_standardised", 0, 1.5))
        pm.Normal("y", score, sd, observed=outcome, dims="row")
