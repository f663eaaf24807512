"""The draws that each data set ends up with, and how much accuracy is asked of them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.model import Effort

METHODS = ("laplace", "nuts", "mcmc")


class Round(NamedTuple):
    draws: int
    effective: int
    """The least effective sample size that passes."""


class Run(NamedTuple):
    chains: int
    warm_up: int
    draws: int
    acceptance: float


class Standard(NamedTuple):
    rounds: tuple[Round, ...]
    """Of importance sampling. Each adapts to the one before."""
    single: bool
    """Whether to try single precision first."""
    kept: int
    """The most draws that are stored."""
    depth: float
    """How far the log mass must fall at the ends of the slices."""
    reward_rows: int
    reward_error: float
    """The rows that rewards are first averaged over, and the error allowed, in standard deviations."""
    runs: tuple[Run, ...]
    """Of Markov chains. Each is tried if the one before fails."""
    threads: bool
    """Whether they run side by side. A simulation has the cores busy already."""
    effective: int
    r_hat: float
    divergent: float


STANDARDS: dict[Effort, Standard] = {
    "simulation": Standard(
        rounds=(Round(512, 320), Round(1024, 520), Round(8192, 1400), Round(65536, 2000)),
        single=True,
        kept=2048,
        depth=7.0,
        reward_rows=12,
        reward_error=0.06,
        runs=(Run(2, 300, 768, 0.8), Run(2, 600, 3072, 0.95)),
        threads=False,
        effective=700,
        r_hat=1.05,
        divergent=0.01,
    ),
    "decision": Standard(
        rounds=(Round(16384, 10000), Round(65536, 16000)),
        single=False,
        kept=16384,
        depth=10.0,
        reward_rows=128,
        reward_error=0.003,
        runs=(Run(4, 1000, 4096, 0.85), Run(4, 2000, 8192, 0.95), Run(4, 3000, 16384, 0.99)),
        threads=True,
        effective=4000,
        r_hat=1.01,
        divergent=0.001,
    ),
}


@dataclass(frozen=True, eq=False)
class Fit:
    """Draws for some data sets of a batch, by (data set, draw, …)."""

    which: Ints
    parameters: Floats
    weights: Floats
    rewards: Floats
    method: str
    problem: str = ""
    """What is wrong with the draws, if anything."""
    statistics: dict[str, Any] = field(default_factory=dict)
    """A sampler's, by (data set, chain, draw)."""


def resample(weights: Floats, count: int) -> Ints:
    """Systematic resampling: positions by (data set, draw) that stand for the weighted draws equally."""
    reached = np.floor(np.cumsum(weights, axis=1) * count + 0.5).astype(np.int64).clip(0, count)
    reached[:, -1] = count
    copies = np.diff(reached, axis=1, prepend=0)
    return np.repeat(np.tile(np.arange(weights.shape[1]), len(weights)), copies.ravel()).reshape(-1, count)


def pick[T: np.generic](values: NDArray[T], positions: Ints) -> NDArray[T]:
    """Values by (data set, draw, …) at positions by (data set, draw)."""
    return values[np.arange(len(values))[:, None], positions]
