"""A posterior as a small table by (field, arm), which kernels can read and a log can keep.

    BETA         a, b
    GAMMA        shape, rate
    STUDENT      location, scale, degrees
    CORRELATED   location, scale, degrees, then the root's directions
    OTHER        mean, standard deviation, and one figure that the policy asked for

The second field is NaN for an arm whose posterior is not yet proper.
"""

import math

import numpy as np

from bayesbandit.conjugate.beta_bernoulli import BetaPosterior
from bayesbandit.conjugate.correlated import CorrelatedPosterior
from bayesbandit.conjugate.curves import BETA, GAMMA, MOST_DEGREES, STUDENT
from bayesbandit.conjugate.gamma_poisson import GammaPosterior
from bayesbandit.conjugate.normal import StudentPosterior
from bayesbandit.core import ziggurat
from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import inlined, leaf, pasted_leaf
from bayesbandit.core.philox import Address, bits
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.samplers import log_gamma

CORRELATED, OTHER = 3, 4
# A standard error of 0.1% of a chance of one half, and less of a small one.
_TOLERANCE = 5e-4
# Each draw owns this many slots of the stream: one for its words, and spares.
_SLOTS = 8


def pack(posterior: Posterior) -> tuple[int, Floats]:
    """The family, and beliefs by (replicate, field, arm)."""
    if isinstance(posterior, BetaPosterior):
        return BETA, _fields(posterior.a, posterior.b)
    if isinstance(posterior, GammaPosterior):
        return GAMMA, _fields(posterior.shape, posterior.rate)
    if isinstance(posterior, StudentPosterior):
        return STUDENT, _fields(posterior.location, posterior.scale, posterior.degrees)
    if isinstance(posterior, CorrelatedPosterior):
        joined = np.concatenate([pack(posterior.marginal)[1], posterior.root.mT], axis=1)
        return CORRELATED, np.ascontiguousarray(joined)
    mean, sd = posterior.mean(), np.where(posterior.proper, posterior.sd(), np.nan)
    return OTHER, _fields(mean, sd, mean)


def _fields(*parts: Floats) -> Floats:
    beliefs = np.empty((len(parts[0]), len(parts), parts[0].shape[1]))
    for field, part in enumerate(parts):
        beliefs[:, field] = part
    return beliefs


def unpack(family: int, beliefs: Floats) -> Posterior:
    first, second = beliefs[:, 0].copy(), beliefs[:, 1].copy()
    if family == CORRELATED:
        location = np.where(np.isnan(second), np.nan, first)
        return CorrelatedPosterior(
            location, beliefs[:, 3:].mT.copy(), beliefs[:, 2, 0].copy(), tolerance=_TOLERANCE
        )
    if family == STUDENT:
        return StudentPosterior(first, second, beliefs[:, 2].copy())
    return (BetaPosterior if family == BETA else GammaPosterior)(first, second)


@inlined
def moments(family: int, first: float, second: float) -> tuple[float, float]:
    """The mean and the standard deviation; for Student's t the scale, which is finite."""
    if family == BETA:
        n = first + second
        return first / n, math.sqrt(first * second / (n + 1)) / n
    if family == GAMMA:
        return first / second, math.sqrt(first) / second
    return first, second


@leaf
def draw_scores(family: int, beliefs: Floats, address: Address, scores: Floats) -> None:
    """One joint draw of the arms' expected rewards, or of an increasing function of them."""
    arms = len(scores)
    if family in (BETA, GAMMA):
        # A shape below 1 can give a draw that underflows, so those are compared by their logs.
        by_log = False
        for arm in range(arms):
            by_log |= (beliefs[0, arm] < 1) | (family == BETA and beliefs[1, arm] < 1)
        for arm in range(arms):
            a, b, slot = beliefs[0, arm], beliefs[1, arm], _SLOTS * arm
            words = bits(address, slot, 0)
            top = ziggurat.gamma(a, words[0], words[1], address, slot + 1) if a >= 1 else 1.0
            bottom = b if family == GAMMA else 1.0
            if family == BETA and b >= 1:
                bottom = ziggurat.gamma(b, words[2], words[3], address, slot + 3)
            scores[arm] = top / bottom
            if by_log:
                scores[arm] = math.log(scores[arm]) + (log_gamma(address, slot + 5, a) if a < 1 else 0.0)
                scores[arm] -= log_gamma(address, slot + 6, b) if family == BETA and b < 1 else 0.0
    elif family == STUDENT:
        for arm in range(arms):
            stretch, z = _stretch_and_normal(beliefs[2, arm], address, _SLOTS * arm)
            scores[arm] = beliefs[0, arm] + beliefs[1, arm] * stretch * z
    else:
        stretch = _stretch_and_normal(beliefs[2, 0], address, int(np.int64(0)))[0]
        for arm in range(arms):
            scores[arm] = beliefs[0, arm]
        for direction in range(3, len(beliefs)):
            z = _stretch_and_normal(math.inf, address, _SLOTS * direction)[1]
            for arm in range(arms):
                scores[arm] += beliefs[direction, arm] * stretch * z


@pasted_leaf
def _stretch_and_normal(degrees: float, address: Address, slot: int) -> tuple[float, float]:
    """√(degrees / χ²) and a normal draw, whose product is Student's t."""
    words, half = bits(address, slot, 0), degrees / 2
    z = ziggurat.normal(words[0], address, slot + 1)
    if not 0 < degrees < MOST_DEGREES:
        return 1.0, z
    if half < 1:
        return math.sqrt(half / math.exp(log_gamma(address, slot + 2, half))), z
    return math.sqrt(half / ziggurat.gamma(half, words[1], words[2], address, slot + 2)), z
