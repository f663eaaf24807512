"""The units in which a neural model reads contexts and rewards, so that the user's units do not matter."""

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats, Ints

type Singles = NDArray[np.float32]

_ROWS_FOR_SCALES = 1024
_LINEAR_WITHIN = 4.0
_FARTHEST = 20.0
_LEAST_SCALE = 1e-150


def spaced(kept: int) -> slice:
    """Enough rows, evenly spaced, to set scales by."""
    return slice(0, kept, max(-(-kept // _ROWS_FOR_SCALES), 1))


def input_scales(x: Floats) -> Floats:
    """Each column's centre, and the factor that standardises it. Outliers set neither."""
    ordered = np.sort(x, axis=0)
    low, high = ordered[len(x) // 40], ordered[-1 - len(x) // 40]
    inner = np.clip(x, low, high)
    sd = np.where(low < high, inner.std(axis=0), (x - low).std(axis=0))
    # In a column that has never varied, any other value is as new as can be.
    return np.array([np.where(low < high, inner.mean(axis=0), low), 1 / np.maximum(sd, _LEAST_SCALE)])


def scaled(x: Floats, scales: Floats) -> Singles:
    """Standard scores, which grow only as a logarithm beyond 4, and stop near 7."""
    score = (x - scales[0]) * scales[1]
    size = np.abs(score)
    if size.max(initial=0) > _LINEAR_WITHIN:
        far = size > _LINEAR_WITHIN
        beyond = np.log1p(np.minimum(size[far] - _LINEAR_WITHIN, _FARTHEST))
        score[far] = np.copysign(_LINEAR_WITHIN + beyond, score[far])
    return np.asarray(score, np.float32)


def reward_scale(arm: Ints, reward: Floats) -> Floats:
    """The mean reward, and the spread around it with every arm counted equally, whichever is played most."""
    centre, pulls = reward.mean(), np.bincount(arm)
    squares = np.bincount(arm, (reward - centre) ** 2)[pulls > 0] / pulls[pulls > 0]
    if reward.min() == reward.max():
        return np.array([reward[0], max(abs(centre), _LEAST_SCALE) if centre else 1.0])
    return np.array([centre, max(np.sqrt(squares.mean()), _LEAST_SCALE)])
