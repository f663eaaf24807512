"""The predictive probability that an arm will be superior at the last look.

With z = Φ⁻¹(P(better) now), z* = Φ⁻¹(the last look's threshold) and r the share of the final information
that is in, it is

    Φ((z − z* √r) / √(1 − r))

This is exact for normal outcomes of known variance under a flat prior, and a large-sample approximation
otherwise. It serves every model, and needs no simulation inside the simulation.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from bayesbandit.core.arrays import Floats
from bayesbandit.trial.look_in_progress import LookInProgress
from bayesbandit.trial.sections import at_look


def predictive_probability(look: LookInProgress, better: Floats) -> Floats:
    """Outcomes still to come are taken to be shared among the active arms as they are now."""
    shares = look.shares * look.active
    to_come = np.maximum(look.final_information - look.observed.sum(axis=1, keepdims=True), 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        final = look.observed + to_come * shares / shares.sum(axis=1, keepdims=True)
        fraction = np.nan_to_num(_variance(look, final) / _variance(look, look.observed))
    fraction = np.minimum(fraction, 1 - 1e-12)
    # Beyond these, the probability is below the accuracy with which it was computed.
    z = ndtri(np.clip(better, 1e-7, 1 - 1e-7))
    needed = ndtri(at_look(look.design.stopping.superiority, -1))
    return np.asarray(ndtr((z - needed * np.sqrt(fraction)) / np.sqrt(1 - fraction)))


def _variance(look: LookInProgress, outcomes: Floats) -> Floats:
    """Of each arm's comparison, in units of one outcome's variance."""
    if look.design.control is None:
        return 1 / outcomes
    return np.asarray(1 / outcomes + 1 / np.take_along_axis(outcomes, look.control[:, None], axis=1))
