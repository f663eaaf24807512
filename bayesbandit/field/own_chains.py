"""Chains of BlackJAX's NUTS for a model with thousands of effects."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import jax
import numpy as np
from blackjax.mcmc import nuts
from numpy.random import Generator

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS

# After each window but the last, the scales are learned afresh. Short early ones leave a poor guess quickly.
_WINDOWS = (10, 10, 10, 20, 50, 150, 80)
_STATISTICS = ("diverging", "energy", "acceptance_rate", "n_steps")


class NutsChains:
    """Each run goes on from the last."""

    def __init__(
        self, density: Callable[[Any], Any], start: Floats, stretches: list[tuple[int, slice]], rng: Generator
    ) -> None:
        kernel, begin = nuts.build_kernel(), jax.jit(lambda point: nuts.init(point, density))

        def transition(key: Any, state: Any, step_size: Any, variances: Any) -> Any:
            key, other = jax.random.split(jax.random.wrap_key_data(key, impl="threefry2x32"))
            if stretches:
                state = nuts.init(_stretched(other, state, density, stretches), density)
            state, info = kernel(key, state, density, step_size, variances)
            record = info.is_divergent, info.energy, info.acceptance_rate, info.num_integration_steps
            return state, jax.numpy.array(record, float)

        with jax.enable_x64(True):
            streams = rng.spawn(CHAINS)
            states = [_first_state(begin, start, stream) for stream in streams]
            compiled = jax.jit(transition).lower(np.zeros(2, np.uint32), states[0], 1.0, start).compile()
        self._stop = Event()
        self._chains = [_Chain(compiled, *own, self._stop) for own in zip(states, streams, strict=True)]
        self._tuned_for: float | None = None

    def run(self, draws: int, thin: int, acceptance: float) -> tuple[Floats, dict[str, Any]]:
        """Parameters and the sampler's statistics by (chain, draw)."""
        kept = np.empty((CHAINS, draws, len(self._chains[0].variances)))
        records = np.empty((CHAINS, draws, thin, len(_STATISTICS)))

        windows = () if acceptance == self._tuned_for else _WINDOWS[-2:] if self._tuned_for else _WINDOWS
        self._tuned_for = acceptance

        def fill(number: int) -> None:
            chain = self._chains[number]
            with jax.enable_x64(True):
                chain.warm_up(windows, acceptance)
                for draw, skipped in np.ndindex(draws, thin):
                    records[number, draw, skipped] = chain.step()
                    kept[number, draw] = chain.state.position

        with ThreadPoolExecutor(CHAINS) as pool:
            try:
                list(pool.map(fill, range(CHAINS)))
            except KeyboardInterrupt:
                self._stop.set()
                raise
        statistics = dict(zip(_STATISTICS, np.moveaxis(records[:, :, -1], 2, 0), strict=True))
        return kept, statistics | {"diverging": records[..., 0].any(axis=2)}


def _stretched(
    key: Any, state: Any, density: Callable[[Any], Any], stretches: list[tuple[int, slice]]
) -> Any:
    """Metropolis steps on each deviation with its effects held still (the interweaving of Yu & Meng 2011).

    Where the data pins the effects down, as it does the sites', NUTS alone moves their deviation very slowly.
    """
    index = jax.numpy.arange(len(state.position))

    def step(now: Any, move: Any) -> Any:
        (position, first, end), noise, threshold = move
        change = noise * 1.7 / (end - first) ** 0.5
        shrunk = jax.numpy.where((index >= first) & (index < end), jax.numpy.exp(-change), 1)
        point = now[0] * shrunk + change * (index == position)
        height = density(point)
        accepted = height - now[1] - change * (end - first) > -threshold
        return jax.tree.map(lambda new, old: jax.numpy.where(accepted, new, old), (point, height), now), None

    moves = np.array([(position, block.start, block.stop) for position, block in stretches] * 2)
    first_key, second_key = jax.random.split(key)
    noise, thresholds = (
        jax.random.normal(first_key, (len(moves),)),
        jax.random.exponential(second_key, (len(moves),)),
    )
    return jax.lax.scan(step, (state.position, state.logdensity), (moves, noise, thresholds))[0][0]


class _Chain:
    def __init__(self, transition: Callable[..., Any], state: Any, rng: Generator, stop: Event) -> None:
        self._transition, self.state, self._rng, self._stop = transition, state, rng, stop
        self.step_size = 0.1
        self.variances = 1 / np.clip(np.abs(state.logdensity_grad), 1, 1e10)

    def step(self) -> Floats:
        if self._stop.is_set():
            raise KeyboardInterrupt
        key = self._rng.integers(2**32, size=2, dtype=np.uint32)
        self.state, record = self._transition(key, self.state, float(self.step_size), self.variances)
        return np.asarray(record)

    def warm_up(self, windows: tuple[int, ...], acceptance: float) -> None:
        """The step size follows Robbins-Monro. The metric is sd(position) / sd(gradient), as in nutpie."""
        for number, length in enumerate(windows, 1):
            seen, sizes = np.empty((2, length, len(self.variances))), np.empty(length)
            for step in range(length):
                self.step_size *= np.exp(3 * (self.step()[2] - acceptance) / np.sqrt(step + 1))
                seen[:, step] = self.state.position, self.state.logdensity_grad
                sizes[step] = self.step_size
            self.step_size = np.exp(np.log(sizes[length // 2 :]).mean())
            position, gradient = seen.std(axis=1)
            if number < len(windows):
                moved = (np.ptp(seen, axis=1) > 0).all(axis=0)
                self.variances = np.divide(position, gradient, out=self.variances.copy(), where=moved)


def _first_state(begin: Callable[[Floats], Any], start: Floats, rng: Generator) -> Any:
    for reach in (0.5, 0.1, 0):
        state = begin(start + rng.uniform(-reach, reach, len(start)))
        if np.isfinite(state.logdensity) and np.isfinite(state.logdensity_grad).all():
            return state
    raise ModelError(
        "The model's log density is not finite at its initial values. Check that scales are above 0, "
        "that every plot's value is within the likelihood's support, and any `initval`."
    )
