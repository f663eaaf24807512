"""One replicate's linear regression, kept as the triangular factor R of [X y] and changed a row at a time.

There is a factor for each arm, with columns (intercept, features, y). With shared features there is one in all,
with columns (each arm's intercept and features, then shared features, y): in that order, one arm's rows never
touch another's columns. A column whose pivot is 0 has met neither data nor a prior, and is left out.
"""

import math

import numpy as np

from bayesbandit.conjugate.linear_update import ROUNDING
from bayesbandit.conjugate.tally import COUNT, LEAST_LEFT, SPREAD, TOTAL, borrowed_sd
from bayesbandit.core.arrays import Floats
from bayesbandit.core.jit import leaf, pasted_leaf

# Places in a model's settings, after those that every conjugate model has.
INTERCEPT, SHARED, SHARED_RANK, PRECISION, WEIGHT, NOISE_SD, NOISE_DF, BORROW, SETTINGS = range(5, 14)
ORIGIN, LOW, HIGH, MEAN = range(4)
"""Fields of `extent`: where each feature is measured from, and the range and mean that it has shown."""

# Shared coefficients are all but flat, so that adjusting for covariates gives the classical answer.
_SHARED_WEIGHT = 1e-8
# Each wider range costs as much as a reward for every arm. Past this, ranges may lag by up to a half.
_MANY_FEATURES = 200
# Without an intercept a context of zeros is certain, but a posterior needs some width.
LEAST_LEVERAGE = 1e-200


@leaf
def absorb(factor: Floats, row: Floats) -> None:
    """RᵀR + row rowᵀ, by Givens rotations. The row is left as zeros."""
    for j in range(len(row)):
        if row[j] != 0:
            length = math.sqrt(factor[j, j] ** 2 + row[j] ** 2)
            if length > 0:
                cos, sin, upper, lower = (
                    factor[j, j] / length,
                    row[j] / length,
                    factor[j, j + 1 :],
                    row[j + 1 :],
                )
                for k in range(len(lower)):
                    upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]
            factor[j, j], row[j] = length, 0


@leaf
def release(factor: Floats, row: Floats) -> bool:
    """RᵀR − row rowᵀ, by hyperbolic rotations. False if that would lose too many digits; R is then spoilt."""
    for j in range(len(row)):
        if row[j] != 0:
            left = 1 - (row[j] / factor[j, j]) ** 2
            if not left > math.sqrt(LEAST_LEFT):
                return False
            cos, sin = math.sqrt(left), row[j] / factor[j, j]
            factor[j, j] *= cos
            for k in range(j + 1, len(row)):
                factor[j, k] = (factor[j, k] - sin * row[k]) / cos
                row[k] = cos * row[k] - sin * factor[j, k]
    return True


@pasted_leaf
def fill_row(model: Floats, extent: Floats, arm: int, x: Floats, reward: float, row: Floats) -> int:
    """Write one row of [X y], and give the index of its factor."""
    shared, intercept = int(model[SHARED]), int(model[INTERCEPT])
    own = len(x) - shared
    start = arm * (own + intercept) if shared else 0
    for column in range(len(row)):
        row[column] = 0
    row[start] = intercept
    for feature in range(len(x)):
        column = feature + (start + intercept if feature < own else len(row) - 1 - len(x))
        row[column] = x[feature] - extent[ORIGIN, feature]
    row[-1] = reward
    return 0 if shared else arm


@leaf
def add_prior(model: Floats, extent: Floats, factor: Floats, share: float, only: int, row: Floats) -> None:
    """Absorb a share of the prior: of all of it if `only` is −1, or else of that feature's coefficients."""
    shared, intercept = int(model[SHARED]), int(model[INTERCEPT])
    own, first_shared = extent.shape[1] - shared, len(row) - 1 - shared
    for column in range(len(row)):
        row[column] = 0
    for column in range(len(row) - 1):
        feature = (
            column % (own + intercept) - intercept if column < first_shared else own + column - first_shared
        )
        if only >= 0 and feature != only:
            continue
        if model[PRECISION] > 0:
            row[column] = math.sqrt(share * model[PRECISION])
        elif feature >= 0 and extent[HIGH, feature] > extent[LOW, feature]:
            weight = model[WEIGHT] if column < first_shared else _SHARED_WEIGHT
            row[column] = math.sqrt(share * weight) * (extent[HIGH, feature] - extent[LOW, feature]) / 4
        absorb(factor, row)


@leaf
def widen(model: Floats, extent: Floats, factors: Floats, x: Floats, row: Floats) -> None:
    """Take x into the features' ranges, and add the prior precision that wider ranges bring."""
    for feature in range(0 if model[PRECISION] > 0 else len(x)):
        low, high = extent[LOW, feature], extent[HIGH, feature]
        slack = max(high - low, 0.0) / 2 if len(x) > _MANY_FEATURES else 0.0
        if not low - slack <= x[feature] <= high + slack:
            extent[LOW, feature], extent[HIGH, feature] = min(low, x[feature]), max(high, x[feature])
            if low > high:
                extent[ORIGIN, feature] = x[feature]
                continue
            share = 1 - ((high - low) / (extent[HIGH, feature] - extent[LOW, feature])) ** 2
            for block in range(len(factors)):
                add_prior(model, extent, factors[block], share, feature, row)


@leaf
def measure_afresh(model: Floats, extent: Floats, x: Floats) -> None:
    """Take the features' origins and ranges from these rows alone. The factors must then be made afresh too."""
    for feature in range(0 if model[PRECISION] > 0 else x.shape[1]):
        low = high = extent[ORIGIN, feature] = x[-1, feature] if model[INTERCEPT] else 0.0
        for n in range(len(x)):
            low, high = min(low, x[n, feature]), max(high, x[n, feature])
        extent[LOW, feature], extent[HIGH, feature] = low, high


@leaf
def fade_factor(model: Floats, extent: Floats, factor: Floats, discount: float, row: Floats) -> None:
    """γ RᵀR + (1 − γ) prior, so that a direction without data returns to its prior and no further."""
    kept = math.sqrt(discount)
    for j in range(len(row)):
        for k in range(j, len(row)):
            factor[j, k] = factor[j, k] * kept if kept * abs(factor[j, k]) > 1e-140 else 0.0
    add_prior(model, extent, factor, 1 - discount, int(np.int64(-1)), row)


@pasted_leaf
def project(factor: Floats, row: Floats) -> tuple[float, float]:
    """xᵀb and xᵀ(RᵀR)⁻¹x for a row whose last entry is 0, by forward substitution. The row is left as R⁻ᵀx."""
    leverage = 0.0
    for j in range(len(row) - 1):
        if row[j] != 0:
            solved = row[j] * (1 / factor[j, j]) if factor[j, j] > 0 else 0.0
            upper, lower, row[j] = factor[j, j + 1 :], row[j + 1 :], solved
            leverage += solved * solved
            for k in range(len(lower)):
                lower[k] -= solved * upper[k]
    return -row[-1], leverage


@pasted_leaf
def noise(model: Floats, tally: Floats, factor: Floats, arm: int) -> tuple[float, float]:
    """The noise's scale and degrees of freedom. The scale is NaN for too few rewards, and 0 if none has varied."""
    flat = model[PRECISION] == 0
    degrees, size = model[NOISE_DF] - (model[SHARED_RANK] if flat else 0), 0.0
    for other in range(0 if model[SHARED] else arm, tally.shape[1] if model[SHARED] else arm + 1):
        if tally[COUNT, other] > 0:
            degrees += tally[COUNT, other] - (model[INTERCEPT] if flat else 0)
            size += tally[SPREAD, other] + tally[TOTAL, other] ** 2 / tally[COUNT, other]
    if degrees < 1 or (flat and tally[COUNT, arm] == 0):
        return math.nan, max(degrees, 1.0)
    if degrees == math.inf:
        return model[NOISE_SD], degrees
    squares = model[NOISE_DF] * model[NOISE_SD] ** 2 + factor[-1, -1] ** 2
    return math.sqrt(squares / degrees) if squares > ROUNDING**2 * size else 0.0, degrees


@pasted_leaf
def pooled_sd(model: Floats, tally: Floats, factors: Floats) -> float:
    """The noise of all arms together, where the arms borrow it, and else 0.

    n quiet rewards leave room for a rare large one. So for choices, no arm's noise is less than this over n:
    otherwise an arm that seldom pays would be written off, for good, after two or three pulls.
    """
    squares, count = 0.0, 0.0
    for arm in range(len(factors) if model[BORROW] and not (model[NOISE_DF] or model[SHARED]) else 0):
        squares, count = squares + factors[arm, -1, -1] ** 2, count + tally[COUNT, arm]
    return math.sqrt(squares / count) if count else 0.0


@pasted_leaf
def doubt(model: Floats, tally: Floats, factor: Floats, arm: int, pooled: float) -> tuple[float, float, bool]:
    """`noise` with what the arm borrows from the others, and whether all of it is borrowed."""
    sd, degrees = noise(model, tally, factor, arm)
    if sd == 0:
        return borrowed_sd(tally, arm) if model[BORROW] else math.nan, degrees, True
    least = pooled / max(tally[COUNT, arm], 1.0)
    return least if sd < least else sd, degrees, False


@leaf
def believe_linear(
    model: Floats, tally: Floats, factors: Floats, extent: Floats, x: Floats, row: Floats, beliefs: Floats
) -> None:
    """Each arm's Student distribution at x. One whose rewards have not varied shows no slopes to doubt.

    Arms that share coefficients also get a root: a direction for each arm, then one for each shared feature.
    """
    arms, shared, pooled = tally.shape[1], int(model[SHARED]), pooled_sd(model, tally, factors)
    for arm in range(arms):
        factor = factors[fill_row(model, extent, arm, x, 0.0, row)]
        location, leverage = project(factor, row)
        sd, degrees, borrowed = doubt(model, tally, factor, arm, pooled)
        scale = sd * math.sqrt(1 / tally[COUNT, arm] if borrowed else max(leverage, LEAST_LEVERAGE))
        beliefs[0, arm], beliefs[1, arm], beliefs[2, arm] = location, scale, degrees
        if shared:
            own, first_shared = LEAST_LEVERAGE, len(row) - 1 - shared
            for column in range(first_shared):
                own += row[column] ** 2
            for other in range(arms):
                beliefs[3 + other, arm] = 0
            beliefs[3 + arm, arm] = scale if borrowed else sd * math.sqrt(own)
            for feature in range(shared):
                beliefs[3 + arms + feature, arm] = 0.0 if borrowed else sd * row[first_shared + feature]
