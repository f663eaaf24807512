"""Several chains of NUTS on one data set, which learn their scale together."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.sampled.nuts_kernel import STATISTICS, stretch_length

type Stretch = Callable[[Any, Floats, Floats, Floats], Any]
"""`nuts_steps` for one model and data set: (key, start, scale, settings) → draws, gradients and statistics."""

MOST_DENSE = 60
# After each the scale is learned afresh. The short ones leave a poor guess quickly.
_SHORT_WINDOWS = (10, 10, 20)
_SHARES_OF_THE_REST = (0.2, 0.55)


class NutsChains:
    def __init__(
        self, stretch: Stretch, points: Floats, scale: Floats, rng: np.random.Generator, threads: bool
    ) -> None:
        """`scale` is a first guess at a root of the covariance, or at standard deviations to ignore correlation."""
        self._stretch, self._rng, self._threads = stretch, rng, threads
        self._points, self._scale = points, scale
        self._step_sizes = np.full(len(points), 0.3)

    def warm_up(self, steps: int, acceptance: float) -> None:
        rest = steps - sum(_SHORT_WINDOWS)
        for length in _SHORT_WINDOWS:
            self._rescale(*self._advance(length, acceptance)[:2], dense=False)
        for share in _SHARES_OF_THE_REST:
            self._rescale(*self._advance(int(share * rest), acceptance)[:2], dense=self._scale.ndim == 2)
        self._advance(int((1 - sum(_SHARES_OF_THE_REST)) * rest), acceptance)

    def draw(self, count: int, thin: int = 1) -> tuple[Floats, dict[str, Any]]:
        """Every `thin`-th of the next parameters, and the sampler's statistics, by (chain, draw)."""
        draws, _, records = self._advance(count * thin, 0.0, thin)
        statistics = dict(zip(STATISTICS, np.moveaxis(records[:, ::thin], 2, 0), strict=True))
        # Thinning must not hide a divergence.
        return draws, statistics | {"diverging": records[..., 0].reshape(-1, count, thin).any(axis=2)}

    def _advance(self, steps: int, acceptance: float, thin: int = 1) -> tuple[Floats, Floats, Floats]:
        """Draws, their gradients while adapting, and statistics."""
        chains, size = self._points.shape
        draws = np.empty((chains, -(-steps // thin), size))
        records = np.empty((chains, steps, len(STATISTICS)))
        gradients, length = np.empty((chains, steps if acceptance else 0, size)), stretch_length(size)
        with ThreadPoolExecutor(chains) as pool:
            for done in range(0, steps, length):
                count = min(length, steps - done)
                keys = self._rng.integers(2**32, size=(chains, 2), dtype=np.uint32)
                settings = [np.array([count, step_size, acceptance, done]) for step_size in self._step_sizes]
                results = (pool.map if self._threads else map)(
                    self._stretch, keys, self._points, [self._scale] * chains, settings
                )
                new, slopes, record = (np.stack(part)[:, :count] for part in zip(*results, strict=True))
                draws[:, -(-done // thin) : -(-(done + count) // thin)] = new[:, -done % thin :: thin]
                records[:, done : done + count] = record
                if acceptance:
                    gradients[:, done : done + count] = slopes
                self._points, self._step_sizes = new[:, -1], record[:, -1, -1]
        self._step_sizes = np.exp(np.log(records[:, steps // 2 :, -1]).mean(axis=1))
        return draws, gradients, records

    def _rescale(self, draws: Floats, gradients: Floats, dense: bool) -> None:
        """From the spread within the chains, in the coordinates now in use."""
        late = [part[:, draws.shape[1] // 4 :] for part in (draws, gradients)]
        centred, slopes = (
            (part - part.mean(axis=1, keepdims=True)).reshape(-1, draws.shape[2]) for part in late
        )
        with np.errstate(all="ignore"):
            z = centred / self._scale if self._scale.ndim == 1 else np.linalg.solve(self._scale, centred.T).T
            if dense:
                variances, trust = (z**2).mean(axis=0), len(z) / (len(z) + 10 * z.shape[1])
                if np.isfinite(variances).all():
                    shrunk = trust * z.T @ z / len(z) + (1 - trust) * np.diag(variances + 0.005 / len(z))
                    self._scale = self._scale @ np.linalg.cholesky(shrunk)
                return
            # For a normal posterior this is its variance, however little of it the chains have crossed.
            variances = z.std(axis=0) / slopes.std(axis=0)
        moved = (np.ptp(late[0], axis=1) > 0).any(axis=0) & (np.ptp(late[1], axis=1) > 0).any(axis=0)
        self._scale = self._scale * np.sqrt(np.where(moved & np.isfinite(variances), variances, 1))
