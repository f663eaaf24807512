"""The predictive probability that an arm will be superior at the last look.

For Beta posteriors it is the exact sum in `predictive_counts`. Otherwise, with z = Φ⁻¹(P(better) now),
z* = Φ⁻¹(the last look's threshold) and r the share of the final information that is in, it is

    Φ((z − z* √r) / √(1 − r))

That is exact for normal outcomes of known variance, and a large-sample approximation otherwise. It serves every
model, and needs no simulation inside the simulation.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from bayesbandit.conjugate.beta_bernoulli import BetaBernoulli
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.trial.look_in_progress import LookInProgress
from bayesbandit.trial.predictive_counts import chance_of_winning
from bayesbandit.trial.sections import at_look

# A fixed bar acts as a control with this many outcomes, and none to come.
_OUTCOMES_OF_A_BAR = 1e8


def predictive_probability(look: LookInProgress, asked: Mask, better: Floats) -> Floats:
    """Outcomes still to come are taken to be shared among the active arms as they are now."""
    design, shares = look.design, look.shares * look.active
    remaining = np.maximum(look.final_information - look.observed.sum(axis=1, keepdims=True), 0)
    to_come = remaining * shares / np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    threshold = at_look(design.stopping.superiority, -1)
    if design.model_name == "beta-bernoulli" or isinstance(design.model.source, BetaBernoulli):
        return _summed(look, asked, np.rint(to_come), threshold)
    # A conjugate prior is worth so many outcomes.
    prior = design.model.prior.get("weight") or design.model.prior.get("rate")
    known = look.observed + design.by_arm(prior, "model.prior", 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        fraction = np.nan_to_num(_variance(look, known + to_come) / _variance(look, known))
    fraction = np.minimum(fraction, 1 - 1e-12)
    # Beyond these, the probability is below the accuracy with which it was computed.
    z = ndtri(np.clip(better, 1e-7, 1 - 1e-7))
    return np.asarray(ndtr((z - ndtri(threshold) * np.sqrt(fraction)) / np.sqrt(1 - fraction)))


def _variance(look: LookInProgress, outcomes: Floats) -> Floats:
    """Of each arm's comparison, in units of one outcome's variance."""
    if look.design.control is None:
        return 1 / outcomes
    return np.asarray(1 / outcomes + 1 / np.take_along_axis(outcomes, look.control[:, None], axis=1))


def _summed(look: LookInProgress, asked: Mask, to_come: Floats, threshold: float) -> Floats:
    """A Beta distribution is known by its mean and sd, which a ledger can record and replay."""
    rows, arms = np.nonzero(asked)
    pairs = rows[:, None], np.column_stack([arms, look.control[rows]])
    mean, more = look.posterior.mean()[pairs], to_come[pairs]
    size = mean * (1 - mean) / look.posterior.sd()[pairs] ** 2 - 1
    if (bar := look.design.stopping.bar) is not None:
        mean[:, 1], size[:, 1], more[:, 1] = bar, _OUTCOMES_OF_A_BAR, 0
    good = mean if look.design.sign > 0 else 1 - mean
    chance = np.zeros(asked.shape)
    chance[asked] = chance_of_winning(size * good, size * (1 - good), more, threshold)
    return chance
