"""Each arm's expected reward for each draw, averaged over the participants.

Doing so in full costs draws × participants × arms, several times the likelihood. So the average is taken over
a few participants, and in full at a few draws only. The gap between the two is all but linear in the
parameters: a regression removes it, and its residuals tell whether more participants are needed.
"""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.fits import Standard, resample
from bayesbandit.sampled.kernels import LANES

_SPARE_ANCHORS = 16


def expected_rewards(
    batch: Batch, which: Ints, thetas: Floats, weights: Floats, standard: Standard
) -> Floats:
    participants = batch.distinct_participants[which]
    anchors = LANES * max(-(-(thetas.shape[2] + _SPARE_ANCHORS) // LANES), thetas.shape[1] // 2048)
    rows = standard.reward_rows if 4 * anchors <= thetas.shape[1] else int(participants.max(initial=1))
    stride = np.where(participants > 3 * rows, participants // rows, 1)
    rewards = batch.rewards(which, thetas, stride)
    rough = np.flatnonzero(stride > 1)
    if not len(rough):
        return rewards
    at = resample(weights[rough], anchors)
    points = thetas[rough[:, None], at]
    exact = batch.rewards(which[rough], points)
    while len(rough):
        slopes, offset, close = _regress(points, exact, rewards[rough[:, None], at], standard.reward_error)
        if close.all() and len(rough) == len(which):
            return np.asarray(rewards + (thetas @ slopes + offset))
        rewards[rough[close]] += thetas[rough[close]] @ slopes[close] + offset[close]
        rough, at, points, exact = rough[~close], at[~close], points[~close], exact[~close]
        stride[rough] = np.where(stride[rough] >= 9, stride[rough] // 3, 1)
        rewards[rough] = batch.rewards(which[rough], thetas[rough], stride[rough])
        still = stride[rough] > 1
        rough, at, points, exact = rough[still], at[still], points[still], exact[still]
    return rewards


def _regress(points: Floats, exact: Floats, rough: Floats, allowed: float) -> tuple[Floats, Floats, Mask]:
    """Slopes and offset of exact − rough on the parameters, and whether what is left is small enough."""
    anchors, size = points.shape[1:]
    with np.errstate(all="ignore"):
        middle, scale = points.mean(axis=1, keepdims=True), points.std(axis=1, keepdims=True) + 1e-300
        x, gap = (points - middle) / scale, exact - rough
        level = gap.mean(axis=1, keepdims=True)
        turned = x.transpose(0, 2, 1)
        slopes = np.linalg.solve(turned @ x + 1e-8 * np.eye(size), turned @ (gap - level))
        left = (gap - level - x @ slopes) * np.sqrt(anchors / (anchors - size - 1))
        # Differences between arms can be far better known than their common level.
        errors, spreads = (np.dstack([v, v - np.roll(v, 1, axis=2)]).std(axis=1) for v in (left, exact))
        slopes /= scale.transpose(0, 2, 1)
        return slopes, level - middle @ slopes, (errors <= allowed * spreads).all(axis=1)
