"""The mean of an observed variable: PyMC's, and a few that it lacks."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import log_diff_normal_cdf
from pymc.distributions.mixture import _HurdleRV
from pymc.distributions.moments.means import mean
from pymc.distributions.truncated import TruncatedRV

from bayesbandit.sampled.graphs import Variable


def mean_of(variable: Variable) -> Variable:
    """Raises what PyMC's `mean` does where there is none."""
    op, inputs = variable.owner.op, variable.owner.inputs
    if isinstance(op, pm.Categorical):
        return (inputs[-1] * pt.arange(inputs[-1].shape[-1])).sum(axis=-1)
    if isinstance(op, pm.TruncatedNormal):
        return _truncated_normal(*inputs[-4:])
    if isinstance(op, _HurdleRV):
        return inputs[-3][..., 1] * _above_zero(inputs[-1])
    return mean(variable)


def _truncated_normal(centre: Variable, sd: Variable, lower: Variable, upper: Variable) -> Variable:
    # Bounds far beyond any weight stand in for infinite ones, which have no slope.
    low, high = (pt.clip(bound, centre - 1e3 * sd, centre + 1e3 * sd) for bound in (lower, upper))
    log_mass = log_diff_normal_cdf(centre, sd, high, low) + np.log(2 * np.pi) / 2
    at_low, at_high = (pt.exp(-(((bound - centre) / sd) ** 2) / 2 - log_mass) for bound in (low, high))
    return centre + sd * (at_low - at_high)


def _above_zero(part: Variable) -> Variable:
    """A hurdle's counts are cut off below 1, and its other parts are never 0."""
    if not isinstance(part.owner.op, TruncatedRV):
        return mean(part)
    whole = part.owner.op.base_rv_op.make_node(*part.owner.inputs[:-2]).default_output()
    return mean(whole) / -pt.expm1(pm.logp(whole, 0))
