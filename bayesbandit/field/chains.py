"""Running the sampler until its draws are good enough to report."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import FitError
from bayesbandit.core.export import CHAINS
from bayesbandit.field.gibbs import MEAN_SD, State, Structure, advance
from bayesbandit.field.mixing import mixing

LEAST_ENTRY_ESS = 400
# An estimate of 100 is itself out by a third now and then.
LEAST_VARIANCE_ESS = 150
MOST_R_HAT = 1.05
MOST_STORED = 100_000_000

_WARM_UP = 150
_MOST_THINNING = 256
# Small trials are cheap enough to thin from the start, which brings their draws close to independent.
_PLOTS_WORTH_THINNING = 12_000


@dataclass(frozen=True, eq=False)
class Chains:
    """Standardised draws by (chain, draw, …)."""

    effects: NDArray[np.float32]
    deviations: Floats
    residual: Floats
    """Each plot's posterior mean."""
    sweeps: int
    entry_ess: float = np.nan
    """The least over the entries."""
    variance_ess: float = np.nan
    r_hat: float = np.nan


class _Chain:
    def __init__(self, model: Structure, rng: Generator, stored: int) -> None:
        self.model, self.rng, self.stored = model, rng, stored
        log_sd = rng.normal(-1, 0.5, len(model.start) + 2)
        log_sd[0] = np.log(MEAN_SD)
        # Starting with the entries ahead of their interactions saves a long walk where few entries link the years.
        log_sd[1] += 1
        offset = np.zeros((2, model.group.max() + 1))
        width = np.full(len(model.moves) + 2, 2.0)
        self.state = State(np.zeros(model.start[-1]), model.value.copy(), log_sd, offset, width)
        self.deviations = len(log_sd) + offset.size

    def warm_up(self, sweeps: int) -> None:
        unused = np.empty((1, 0), np.float32), np.empty((1, self.deviations)), np.empty(0)
        advance(self.model, self.state, sweeps, True, self.rng, *unused)


def _run(chains: list[_Chain], draws: int, thin: int, warm_up: int) -> Chains:
    first = chains[0]
    effects = np.empty((len(chains), draws, first.stored), np.float32)
    deviations = np.empty((len(chains), draws, first.deviations))
    residual = np.zeros((len(chains), len(first.model.value)))

    def fill(number: int) -> None:
        chain, outputs = chains[number], (effects[number], deviations[number], residual[number])
        chain.warm_up(warm_up)
        advance(chain.model, chain.state, thin, False, chain.rng, *outputs)

    if len(chains) == 1:
        fill(0)
    else:
        with ThreadPoolExecutor(len(chains)) as pool:
            list(pool.map(fill, range(len(chains))))
    return Chains(effects, deviations, residual.mean(axis=0), len(chains) * draws * thin)


def quick_chain(model: Structure, needed: int, rng: Generator, draws: int = 200) -> Chains:
    """One short chain, unchecked, for the thousands of refits in a replay."""
    return _run([_Chain(model, rng, needed)], draws, 1, _WARM_UP // 2)


def checked_chains(model: Structure, needed: int, rng: Generator, draws: int) -> Chains:
    """Four chains of `draws` each, thinned more and more until they have mixed. Term 1 is the entry.

    Only the first `needed` effects are stored where all would take too much memory.
    """
    stored = int(model.start[-1] if model.start[-1] * draws * CHAINS <= MOST_STORED else needed)
    fewer = min(draws, max(MOST_STORED // (stored * CHAINS), 200))
    chains = [_Chain(model, stream, stored) for stream in rng.spawn(CHAINS)]
    thin, warm_up = max(min(_PLOTS_WORTH_THINNING // len(model.value), 4), draws // fewer), _WARM_UP
    terms = len(model.start) - 1
    spreads = [terms + 1 + kind for kind in range(2) if model.group[kind].any()]
    while True:
        run = _run(chains, fewer, thin, warm_up)
        entry_ess, entry_r_hat = mixing(run.effects[..., model.start[1] : model.start[2]])  # type: ignore[arg-type]
        variance_ess, variance_r_hat = mixing(np.exp(run.deviations[..., [*range(1, terms + 1), *spreads]]))
        found = entry_ess.min(), variance_ess.min(), max(entry_r_hat.max(), variance_r_hat.max())
        shortfall = max(LEAST_ENTRY_ESS / found[0], LEAST_VARIANCE_ESS / found[1])
        if shortfall <= 1 and found[2] <= MOST_R_HAT:
            return Chains(run.effects, run.deviations, run.residual, run.sweeps, *map(float, found))
        if thin >= _MOST_THINNING or not np.isfinite(shortfall):
            raise FitError(
                f"The posterior could not be sampled accurately: after {run.sweeps:,} sweeps there are "
                f"{found[0]:.0f} effective draws of some entry and {found[1]:.0f} of some variance. "
                "This happens where the data has next to no noise, or trials are barely linked."
            )
        # The run so far has served as warm-up.
        thin, warm_up = min(int(thin * np.clip(1.5 * shortfall + 1, 2, 16)), _MOST_THINNING), 0
        del run
