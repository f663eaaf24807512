"""Adaptively weighted estimates (Hadad, Hirshberg, Zhan, Wager & Athey 2021).

An adaptive design gives more participants to an arm that has been lucky, so its plain mean is biased and not
normal. With eₜ the arm's probability for participant t, and mₜ its mean outcome before t, the score

    Γₜ = mₜ + 1{the arm was given} (Yₜ − mₜ) / eₜ

is unbiased whatever came before. Weights hₜ that even out its variance restore normality:

    Q = Σ hₜ Γₜ / Σ hₜ        V = Σ hₜ² (Γₜ − Q)² / (Σ hₜ)²

V comes out too small when an arm's rare, heavy rows happen not to be drawn. So it is kept at least at what the
probabilities foresee, σ² Σ (hₜ² / eₜ) / (Σ hₜ)², which has the same limit.

An arm that is starved for having had no events shows no variance either. So outcomes of 0 and 1 get Wilson's
interval, whose variance is that of the rate being tested, and their differences get Newcombe's.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from bayesbandit.core.arrays import Floats, Ints

type Weighting = Literal["constant", "two-point", "uniform"]

_POOLED_DEGREES = 10
_Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    """With its central 95% interval. All but the estimate is NaN where measurements show no spread."""

    estimate: float
    se: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: float, variance: float, degrees: float) -> "Estimate":
        se = float(np.sqrt(variance)) if variance > 0 and degrees > 0 else np.nan
        reach = float(stdtrit(max(degrees, 1), 0.975)) * se
        return cls(float(estimate), se, float(estimate - reach), float(estimate + reach))


UNDEFINED = Estimate(np.nan, np.nan, np.nan, np.nan)


class ArmFit(NamedTuple):
    """One arm's weighted mean, with what its interval needs."""

    mean: float
    variance: float
    """V, as the rows show it."""
    foreseen: float
    """What V should be, for outcomes with variance 1."""
    degrees: float
    outcomes: Floats


NO_FIT = ArmFit(np.nan, np.nan, np.nan, 0.0, np.zeros(0))


def arm_mean(
    arm: Ints,
    outcome: Floats,
    chance: Floats,
    index: int,
    weighting: Weighting = "constant",
    decay: float = 0.7,
) -> Estimate:
    """One arm's mean. Rows are in order of assignment, and `chance` is this arm's probability in each."""
    weight = evaluation_weights(chance, weighting, decay)
    return estimate_from([_fit(arm, outcome, chance, index, weight)], is_binary(outcome))


def difference(
    arm: Ints,
    outcome: Floats,
    chances: Floats,
    index: int,
    other: int,
    weighting: Weighting = "constant",
    decay: float = 0.7,
) -> Estimate:
    """One arm's mean less another's, from probabilities by (row, arm).

    Both arms' scores take the same weights, those for the probability 1 / (1/e + 1/e′). So drift that they
    share cancels, and rows count only while both arms were open.
    """
    own, theirs = chances[:, index], chances[:, other]
    weight = evaluation_weights(
        own * theirs / np.maximum(own + theirs, np.finfo(float).tiny), weighting, decay
    )
    fits = [_fit(arm, outcome, chances[:, each], each, weight) for each in (index, other)]
    return estimate_from(fits, is_binary(outcome))


def is_binary(outcome: Floats) -> bool:
    return bool(((outcome == 0) | (outcome == 1)).all())


def estimate_from(fits: list[ArmFit], binary: bool) -> Estimate:
    """One arm's mean, or the first of two less the second. No row has both arms, so their errors are uncorrelated."""
    if not all(len(fit.outcomes) for fit in fits):
        return UNDEFINED
    mean, shown, foreseen, degrees = np.array([fit[:4] for fit in fits]).T
    if binary:
        return _from_rates(np.clip(mean, 0, 1), np.nan_to_num(shown), foreseen)
    variance, estimate = np.zeros(len(fits)), mean[0] - mean[1:].sum()
    if degrees.min() > 1e-9 and any(np.ptp(fit.outcomes) > 0 for fit in fits):
        count = np.array([len(fit.outcomes) for fit in fits])
        spread = steadied(np.array([np.var(fit.outcomes) for fit in fits]) * count, count - 1)
        variance = np.maximum(shown, spread * foreseen)
    return Estimate.of(estimate, variance.sum(), satterthwaite(variance, degrees))


def _from_rates(rate: Floats, shown: Floats, foreseen: Floats) -> Estimate:
    spread = rate * (1 - rate)
    # The reciprocal of the number of equally weighted rows that would say as much.
    noise = np.maximum(foreseen, shown / np.maximum(spread, foreseen))
    pull = _Z**2 * noise
    centre, reach = (rate + pull / 2) / (1 + pull), np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    below, above = rate - centre + reach, centre + reach - rate
    estimate = float(rate[0] - rate[1:].sum())
    down, up = float(np.linalg.norm([below[0], *above[1:]])), float(np.linalg.norm([above[0], *below[1:]]))
    return Estimate(estimate, (down + up) / (2 * _Z), estimate - down, estimate + up)


def evaluation_weights(chance: Floats, weighting: Weighting, decay: float) -> Floats:
    """ "constant" is hₜ = √eₜ. "two-point" breaks a stick: hₜ² / eₜ = λₜ × (1 − the pieces before), with

        λₜ = eₜ / (T − t + 1) + (1 − eₜ) t^−α / (t^−α + (T^(1−α) − t^(1−α)) / (1 − α))

    which suits a number of rows T fixed in advance, and probabilities whose floor decays as t^−α.
    """
    if weighting != "two-point":
        return np.sqrt(chance) if weighting == "constant" else (chance > 0).astype(float)
    last, t = len(chance), np.arange(1.0, len(chance) + 1)
    fading = t**-decay / (t**-decay + (last ** (1 - decay) - t ** (1 - decay)) / (1 - decay))
    rate = np.minimum(chance / (last - t + 1) + (1 - chance) * fading, 1)
    left = np.concatenate([[1.0], np.cumprod(1 - rate)[:-1]])[:last]
    return np.asarray(np.sqrt(chance * rate * left))


def fit_of_chosen(outcome: Floats, chance: Floats, weighting: Weighting = "constant") -> ArmFit:
    """From an arm's own rows alone, as an agent logs them.

    With mₜ = Q, the rows of other arms drop out of Σ hₜ (Γₜ − Q) = 0, which leaves weights hₜ / eₜ.
    """
    if not len(outcome):
        return NO_FIT
    weight = 1 / (np.sqrt(chance) if weighting == "constant" else chance)
    weight /= weight.sum()
    mean = outcome[0] + weight @ (outcome - outcome[0])
    # Each residual is shrunk by its own row's pull on the mean, which matters where a few weights dominate.
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = np.sum(weight**2 * (outcome - mean) ** 2 / (1 - weight))
    return ArmFit(float(mean), float(variance), float(weight @ weight), _effective_rows(weight) - 1, outcome)


def _scores(arm: Ints, outcome: Floats, chance: Floats, index: int) -> Floats:
    """Relative to the first outcome. Until an arm has one of its own, mₜ is the mean of all arms so far."""
    given, centred = arm == index, outcome - outcome[:1]
    count, total = np.cumsum(given) - given, np.cumsum(centred * given) - centred * given
    pooled = (np.cumsum(centred) - centred) / np.maximum(np.arange(len(arm)), 1)
    predicted = np.where(count > 0, total / np.maximum(count, 1), pooled)
    return np.asarray(predicted + np.divide(centred - predicted, chance, out=np.zeros(len(arm)), where=given))


def _fit(arm: Ints, outcome: Floats, chance: Floats, index: int, weight: Floats) -> ArmFit:
    # Nothing predicts the first outcome, so it only serves to predict the rest.
    weight = weight * (np.arange(len(weight)) > 0)
    if not (used := (arm == index) & (weight > 0)).any():
        return NO_FIT
    weight, scores = weight / weight.sum(), _scores(arm, outcome, chance, index)
    mean = float(weight @ scores)
    variance = float(np.sum(weight**2 * (scores - mean) ** 2))
    foreseen = float(np.sum(weight**2 / np.maximum(chance, np.finfo(float).tiny)))
    degrees = _effective_rows(weight[used] / chance[used]) - 1
    return ArmFit(mean + outcome[0], variance, foreseen, degrees, outcome[used])


def steadied(spread: Floats, degrees: Floats, pooled: Floats | None = None) -> Floats:
    """Variances drawn towards the pooled one, since an arm that was starved for its bad luck shows too little."""
    common = spread.sum() / degrees.sum() if pooled is None else pooled
    return (spread + _POOLED_DEGREES * common) / (degrees + _POOLED_DEGREES)


def satterthwaite(variances: Floats, degrees: Floats) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(variances.sum() ** 2 / np.sum(variances**2 / degrees))


def _effective_rows(weight: Floats) -> float:
    """How many equally weighted rows would estimate a variance as well."""
    squares = (weight / weight.max()) ** 2
    return float(squares.sum() ** 2 / (squares @ squares))
