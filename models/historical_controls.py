"""Binary outcomes, with a robust prior for the control from earlier trials' control arms.

With chance `weight` the control is like those, whose log odds differ from trial to trial by `between_sd`.
Otherwise it has the other arms' vague prior, which takes over where the new data disagree with the old.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .covariates import adjustment


def historical_controls(
    arm: Any,
    outcome: Any,
    control: str,
    events: Any,
    participants: Any,
    weight: float = 0.8,
    between_sd: float = 0.25,
    **covariates: Any,
) -> None:
    arms = list(pm.modelcontext(None).coords["arm"])
    if control not in arms:
        raise ValueError(f"the control {control!r} is not among the arms {arms}")
    centre, sd = _predicted(np.atleast_1d(events), np.atleast_1d(participants), between_sd)
    if not 0 < weight < 1:
        raise ValueError("weight must be between 0 and 1")
    of_control = pm.NormalMixture("control_log_odds", [weight, 1 - weight], mu=[centre, 0], sigma=[sd, 2.5])
    others = pm.Normal("other_log_odds", 0, 2.5, shape=len(arms) - 1)
    at = arms.index(control)
    log_odds = pm.Deterministic(
        "log_odds", pt.concatenate([others[:at], of_control[None], others[at:]]), dims="arm"
    )
    pm.Bernoulli("y", logit_p=log_odds[arm] + adjustment(covariates), observed=outcome, dims="row")


def _predicted(events: Any, participants: Any, between_sd: float) -> tuple[float, float]:
    """The mean and sd of a new trial's log odds, from a random-effects meta-analysis."""
    if (
        events.shape != participants.shape
        or not ((events >= 0) & (events <= participants) & (participants > 0)).all()
    ):
        raise ValueError(
            "events and participants need one count for each earlier trial, with events ≤ participants"
        )
    yes, no = events + 0.5, participants - events + 0.5
    precision = 1 / (1 / yes + 1 / no + between_sd**2)
    centre = np.average(np.log(yes / no), weights=precision)
    return float(centre), float(np.sqrt(1 / precision.sum() + between_sd**2))
