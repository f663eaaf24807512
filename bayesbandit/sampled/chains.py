"""Markov chains for the data sets that Laplace's approximation does not suit, and their diagnosis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.fits import Fit, Run, Standard
from bayesbandit.sampled.nuts_chains import NutsChains
from bayesbandit.sampled.program import BUILDING, Program
from bayesbandit.sampled.rewards import expected_rewards

type Chains = tuple[Floats, Floats, dict[str, Any]]
"""Parameters and rewards by (chain, draw, …), and the sampler's statistics."""

_MOST_DIAGNOSED = 100


def until_converged(
    position: int, method: str, sample: Callable[[int, Run], Chains], standard: Standard
) -> Fit:
    """Sample harder each time the diagnosis finds a problem, and report the last one."""
    for attempt, run in enumerate(standard.runs):
        thetas, rewards, statistics = sample(attempt, run)
        if not (problem := diagnose(thetas, rewards, statistics, standard)):
            break
    problem = problem and f"{problem}, even after sampling harder"
    every = max(thetas.shape[0] * thetas.shape[1] // standard.kept, 1)
    thetas, rewards = (part[:, ::every].reshape(1, -1, part.shape[2]) for part in (thetas, rewards))
    weights = np.full(thetas.shape[:2], 1 / thetas.shape[1])
    # Thinning must not hide a divergence.
    thinned = {name: values[None, :, ::every] for name, values in statistics.items()}
    thinned["diverging"] = statistics["diverging"].reshape(1, run.chains, -1, every).any(axis=3)
    return Fit(np.array([position]), thetas, weights, rewards, method, problem, thinned)


def diagnose(thetas: Floats, rewards: Floats, statistics: dict[str, Any], standard: Standard) -> str:
    """What is wrong with the chains, or ""."""
    from arviz_stats.base import array_stats

    if np.isnan(rewards).all():
        # With no participants yet there is nobody to average over, and the parameters stand in.
        rewards = thetas[..., :_MOST_DIAGNOSED]
    if not np.isfinite(rewards).all():
        return "some draws give an expected reward that is not a finite number"
    if (divergent := statistics["diverging"].mean()) > standard.divergent:
        return f"{divergent:.1%} of the sampler's transitions diverged"
    if (np.ptp(thetas, axis=1) == 0).all(axis=1).any() and "step_size" in statistics:
        return "a chain never moved"
    figures = _varying(np.dstack([rewards, rewards[..., 1:] - rewards[..., :1]]))
    others = _varying(thetas[..., :: thetas.shape[2] // _MOST_DIAGNOSED + 1])
    r_hat = np.nanmax(array_stats.rhat(np.concatenate([figures, others])), initial=1)
    if r_hat > standard.r_hat:
        return f"the chains disagree (R-hat {r_hat:.3f}, above {standard.r_hat})"
    if len(figures) and (effective := np.min(array_stats.ess(figures))) < standard.effective:
        return f"the rewards have {effective:.0f} effective draws, fewer than {standard.effective}"
    return ""


def _varying(draws: Floats) -> Floats:
    """By (quantity, chain, draw), without those that are constant."""
    return np.moveaxis(draws, 2, 0)[np.ptp(draws, axis=(0, 1)) > 0]


def nuts(
    batch: Batch,
    position: int,
    starts: Floats,
    scale: Floats,
    warm: bool,
    streams: Streams,
    standard: Standard,
) -> Fit:
    """Chains begin at `starts`, with `scale` as `NutsChains` takes it.

    A `warm` guess comes from the last look's draws, and halves the first warm-up.
    """

    def stretch(*arguments: Any) -> list[Any]:
        tasks = (np.array([argument]) for argument in (position, *arguments))
        return [result[0] for result in batch.kernels.nuts(batch.pool, *tasks)]

    def sample(attempt: int, run: Run) -> Chains:
        points, rng = starts[np.arange(run.chains) % len(starts)], streams.part(attempt).generator(position)
        chains = NutsChains(stretch, points, scale, rng, standard.threads)
        chains.warm_up(run.warm_up // 2 if warm and not attempt else run.warm_up, run.acceptance)
        thin = max(run.chains * run.draws // standard.kept, 1) if scale.ndim == 1 else 1
        thetas, statistics = chains.draw(run.draws // thin, thin)
        flat = thetas.reshape(1, -1, thetas.shape[2])
        weights = np.full(flat.shape[:2], 1 / flat.shape[1])
        rewards = expected_rewards(batch, np.array([position]), flat, weights, standard)
        return thetas, rewards.reshape(*thetas.shape[:2], -1), statistics

    return until_converged(position, "nuts", sample, standard)


def by_pymc(
    program: Program, position: int, rows: Floats, statistics: Floats, streams: Streams, standard: Standard
) -> Fit:
    def sample(attempt: int, run: Run) -> Chains:
        assert program.sampler is not None and program.sampled_rewards is not None
        seed = int(streams.part(attempt).generator(position).integers(2**31))
        with BUILDING:
            thetas, sample_stats = program.sampler(rows, seed, run.chains, run.draws, run.acceptance)
            rewards = program.sampled_rewards(thetas.reshape(-1, program.size), statistics, rows)
        return thetas, rewards.reshape(*thetas.shape[:2], -1), sample_stats

    return until_converged(position, "mcmc", sample, standard)
