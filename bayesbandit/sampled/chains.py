"""Markov chains for the data sets that Laplace's approximation does not suit, and their diagnosis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.fits import Fit, Run, Standard
from bayesbandit.sampled.nuts_kernel import STATISTICS, STEPS
from bayesbandit.sampled.program import BUILDING, Program
from bayesbandit.sampled.rewards import expected_rewards

type Chains = tuple[Floats, Floats, dict[str, Any]]
"""Parameters and rewards by (chain, draw, …), and the sampler's statistics."""

_MOST_DENSE = 60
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
    root: Floats,
    warm: bool,
    streams: Streams,
    standard: Standard,
) -> Fit:
    """Chains begin at `starts`, with `root` as a first guess at a root of the covariance.

    A `warm` guess comes from the last look's draws, and halves the first warm-up.
    """

    def sample(attempt: int, run: Run) -> Chains:
        rng = streams.part(attempt).generator(position)
        state = _State(batch, position, starts[np.arange(run.chains) % len(starts)], root, rng)
        warm_up = run.warm_up // 2 if warm and not attempt else run.warm_up
        for share in (0.1, 0.2, 0.5):
            state.rescale(state.advance(int(share * warm_up), run.acceptance)[0])
        state.advance(min(int(0.2 * warm_up), STEPS), run.acceptance)
        thetas, records = state.advance(run.draws, 0.0)
        statistics = dict(zip(STATISTICS, np.moveaxis(records, 2, 0), strict=True))
        statistics["diverging"] = statistics["diverging"] > 0
        flat = thetas.reshape(1, -1, thetas.shape[2])
        weights = np.full(flat.shape[:2], 1 / flat.shape[1])
        rewards = expected_rewards(batch, np.array([position]), flat, weights, standard)
        return thetas, rewards.reshape(run.chains, run.draws, -1), statistics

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


class _State:
    """Chains of one data set, which learn their scale together."""

    def __init__(
        self, batch: Batch, position: int, points: Floats, root: Floats, rng: np.random.Generator
    ) -> None:
        self.batch, self.which, self.points, self.rng = batch, np.full(len(points), position), points, rng
        self.scale = root if batch.program.size <= _MOST_DENSE else np.linalg.norm(root, axis=1)
        self.step_sizes = np.full(len(points), 0.3)

    def advance(self, steps: int, acceptance: float) -> tuple[Floats, Floats]:
        chains, parts = len(self.points), []
        scales = np.ascontiguousarray(np.broadcast_to(self.scale, (chains, *self.scale.shape)))
        for done in range(0, steps, STEPS):
            count = min(STEPS, steps - done)
            keys = self.rng.integers(2**32, size=(chains, 2), dtype=np.uint32)
            settings = np.column_stack([np.full(chains, count), self.step_sizes, np.full(chains, acceptance)])
            draws, records, self.step_sizes = self.batch.kernels.nuts(
                self.batch.pool, self.which, keys, self.points, scales, settings
            )
            self.points = draws[:, count - 1]
            parts.append((draws[:, :count], records[:, :count]))
        draws, records = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        return draws, records

    def rescale(self, draws: Floats) -> None:
        """The covariance within the chains, with correlations shrunk in the coordinates now in use."""
        late = draws[:, draws.shape[1] // 4 :]
        centred = (late - late.mean(axis=1, keepdims=True)).reshape(-1, draws.shape[2])
        with np.errstate(all="ignore"):
            z = centred / self.scale if self.scale.ndim == 1 else np.linalg.solve(self.scale, centred.T).T
            variances = (z**2).mean(axis=0) + 1e-3 * 5 / (len(z) + 5)
        if not np.isfinite(variances).all():
            return
        if self.scale.ndim == 1:
            self.scale = self.scale * np.sqrt(variances)
        else:
            trust = len(z) / (len(z) + 10 * z.shape[1])
            self.scale = self.scale @ np.linalg.cholesky(
                trust * z.T @ z / len(z) + (1 - trust) * np.diag(variances)
            )
