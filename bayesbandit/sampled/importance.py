"""Correcting Laplace's approximation by importance sampling, whose weights also check it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.fits import Fit, Round, Standard, pick, resample
from bayesbandit.sampled.modes import Modes
from bayesbandit.sampled.proposals import directions, place, standard_draws
from bayesbandit.sampled.rewards import expected_rewards
from bayesbandit.sampled.slices import Slices

_NUMBERS_AT_ONCE = 2**19
_HOPELESS_SHARE = 0.01
# No draw may count for more than this many effective draws, or a tail is too thinly covered.
_HEAVIEST = 8
# With this much beyond this normal score of a pivot, about 0.1% would lie beyond the slices.
_OUTER_SCORE, _OUTER_WEIGHT = 2.5, 0.03
_ROUNDING = 0.005
_MOST_MATCHINGS = 24


def corrected(
    batch: Batch, which: Ints, slices: Slices, streams: Streams, standard: Standard
) -> Iterator[Fit]:
    """Fits of the data sets that pass. `streams` are those of the whole batch."""
    size, pivots = batch.program.size, slices.pivots.shape[1]
    rotation = directions(batch, which, slices, standard.single)
    shift, stretch = np.zeros((len(which), 1, size)), np.tile(np.eye(size), (len(which), 1, 1))
    going = np.arange(len(which))
    for number, round_ in enumerate(standard.rounds):
        again, at_once = [going[:0]], max(_NUMBERS_AT_ONCE // (round_.draws * size), 1)
        for part in (going[first : first + at_once] for first in range(0, len(going), at_once)):
            own = streams.take(which[part]).part(number)
            z, log_proposal = standard_draws(own, round_.draws, size, batch.program.arms + pivots)
            if number:
                z = shift[part] + z @ stretch[part].transpose(0, 2, 1)
            thetas, log_jacobian = place(slices.take(part), rotation[part], z)
            weights = _weights(batch, which[part], thetas, log_proposal - log_jacobian, standard.single)
            effective = _effective(weights)
            cut_off = _cut_off(z[..., :pivots], weights)
            passed = _passes(weights, effective, round_) & ~cut_off
            if passed.any():
                kept = slice(None) if passed.all() else passed
                yield _fit(batch, which[part[kept]], thetas[kept], weights[kept], standard)
            retry = ~passed & (effective > _HOPELESS_SHARE * round_.draws) & ~(cut_off & (number > 0))
            shift[part[retry]], stretch[part[retry]] = _moments(z[retry], weights[retry], effective[retry])
            again.append(part[retry])
        going = np.concatenate(again)


def moment_matched(batch: Batch, which: Ints, rough: Modes, streams: Streams) -> Modes:
    """A normal approximation where Newton's method finds none, as at the kink of a Laplace prior.

    Draws move and stretch to match their own weights, again and again.
    """
    size, going = batch.program.size, np.arange(len(which))
    centre, root = rough.centre.copy(), rough.root.copy()
    draws = 2 ** max(int(np.log2(64 * size)), 9)
    for number in range(_MOST_MATCHINGS):
        z, log_proposal = standard_draws(streams.take(which[going]).part(number), draws, size, 0)
        thetas = centre[going, None] + z @ root[going].transpose(0, 2, 1)
        weights, power = _tempered(batch.density(which[going], thetas, True) - log_proposal)
        shift, stretch = _moments(z, weights, _effective(weights))
        centre[going] += (shift @ root[going].transpose(0, 2, 1))[:, 0]
        root[going] = root[going] @ stretch
        if not len(going := going[power < 0.99]):
            break
    return replace(rough, centre=centre, root=root)


def _tempered(log_weights: Floats) -> tuple[Floats, Floats]:
    """Weights to the highest power, up to 1, that leaves a quarter of the draws effective; and that power."""
    log_power = np.full((len(log_weights), 1), -16.0)
    for halving in range(12):
        weights = np.nan_to_num(_normalised(log_weights * np.exp(log_power)), nan=1 / log_weights.shape[1])
        log_power += np.where(_effective(weights) > weights.shape[1] / 4, 8, -8)[:, None] / 2**halving
    return weights, np.exp(log_power[:, 0])


def _effective(weights: Floats) -> Floats:
    return np.asarray(1 / np.einsum("td,td->t", weights, weights))


def _weights(batch: Batch, which: Ints, thetas: Floats, log_proposal: Floats, single: bool) -> Floats:
    """Rounding that matters shows in the heaviest draw, so single precision is checked against double there."""
    log_density = batch.density(which, thetas, single)
    weights = _normalised(log_density - log_proposal)
    if single:
        heaviest = np.arange(len(which)), weights.argmax(axis=1)
        with np.errstate(invalid="ignore"):
            rough = ~(np.abs(batch.curvature(which, thetas[heaviest])[0] - log_density[heaviest]) < _ROUNDING)
        if rough.any():
            weights[rough] = _weights(batch, which[rough], thetas[rough], log_proposal[rough], False)
    return weights


def _normalised(log_weights: Floats) -> Floats:
    """A point where the density cannot be computed has no weight, as a sampler would reject it."""
    log_weights[~np.isfinite(log_weights)] = -1e300
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    weights[log_weights.max(axis=1) == -1e300] = np.nan
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _passes(weights: Floats, effective: Floats, round_: Round) -> Mask:
    heaviest = _HEAVIEST * (round_.effective / 320) ** 0.3 / round_.effective
    return np.asarray((effective >= round_.effective) & (weights.max(axis=1) <= heaviest))


def _cut_off(scores: Floats, weights: Floats) -> Mask:
    """Whether the posterior leans on an end of the slices, as it does where pivots are strongly correlated.

    No draw lies beyond the ends, so the weights alone cannot show what is missing.
    """
    outer = np.concatenate([scores > _OUTER_SCORE, scores < -_OUTER_SCORE], axis=2)
    return np.asarray((np.matmul(weights[:, None], outer, dtype=float)[:, 0] > _OUTER_WEIGHT).any(axis=1))


def _moments(z: Floats, weights: Floats, effective: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and a root of the covariance, drawn towards the identity where draws are few."""
    size = z.shape[2]
    trust = (effective / (effective + 2 * size))[:, None, None]
    mean = weights[:, None] @ z
    centred = z - mean
    covariance = (centred * weights[..., None]).transpose(0, 2, 1) @ centred
    return trust * mean, np.linalg.cholesky(trust * covariance + (1 - trust) * np.eye(size))


def _fit(batch: Batch, which: Ints, thetas: Floats, weights: Floats, standard: Standard) -> Fit:
    if thetas.shape[1] > standard.kept:
        thetas = pick(thetas, resample(weights, standard.kept))
        weights = np.full(thetas.shape[:2], 1 / standard.kept)
    # Far-out draws of no weight can overflow the rewards, so they give way to the heaviest.
    sets, draws = np.nonzero(weights < 1e-12)
    thetas[sets, draws] = thetas[sets, weights.argmax(axis=1)[sets]]
    return Fit(which, thetas, weights, expected_rewards(batch, which, thetas, weights, standard), "laplace")
