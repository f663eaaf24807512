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
_RESOLVED = 1e-3


def expected_rewards(
    batch: Batch, which: Ints, thetas: Floats, weights: Floats, standard: Standard
) -> Floats:
    rewards = _averaged(batch, which, thetas, weights, standard)
    if standard.single:
        # Single precision serves where it resolves the differences between arms to four digits.
        few = rewards[:, :LANES]
        with np.errstate(invalid="ignore"):
            resolved = _spreads(few)[:, few.shape[2] :] > _RESOLVED * np.median(np.abs(few), axis=1)
        rough = ~(resolved.all(axis=1) & np.isfinite(rewards.reshape(len(which), -1).sum(axis=1)))
        if (rough := rough & (batch.distinct_participants[which] > 0)).any():
            double = standard._replace(single=False)
            rewards[rough] = _averaged(batch, which[rough], thetas[rough], weights[rough], double)
    return rewards


def _spreads(rewards: Floats) -> Floats:
    """Of each arm, then of its difference from the one before, which can be far better known."""
    return np.dstack([rewards, rewards - np.roll(rewards, 1, axis=2)]).std(axis=1)


def _averaged(batch: Batch, which: Ints, thetas: Floats, weights: Floats, standard: Standard) -> Floats:
    participants = batch.distinct_participants[which]
    anchors = LANES * max(-(-(thetas.shape[2] + _SPARE_ANCHORS) // LANES), thetas.shape[1] // 2048)
    rows = standard.reward_rows if 4 * anchors <= thetas.shape[1] else int(participants.max(initial=1))
    stride = np.where(participants > 3 * rows, participants // rows, 1)
    rewards = batch.rewards(which, thetas, stride, standard.single)
    rough = np.flatnonzero(stride > 1)
    if not len(rough):
        return rewards
    at = resample(weights[rough], anchors)
    points = thetas[rough[:, None], at]
    exact = batch.rewards(which[rough], points, 1, standard.single)
    while len(rough):
        slopes, offset, close = _regress(points, exact, rewards[rough[:, None], at], standard.reward_error)
        if close.all() and len(rough) == len(which):
            return np.asarray(rewards + (thetas @ slopes + offset))
        rewards[rough[close]] += thetas[rough[close]] @ slopes[close] + offset[close]
        rough, at, points, exact = rough[~close], at[~close], points[~close], exact[~close]
        stride[rough] = np.where(stride[rough] >= 9, stride[rough] // 3, 1)
        rewards[rough] = batch.rewards(which[rough], thetas[rough], stride[rough], standard.single)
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
        slopes /= scale.transpose(0, 2, 1)
        return slopes, level - middle @ slopes, (_spreads(left) <= allowed * _spreads(exact)).all(axis=1)
