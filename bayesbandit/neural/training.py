"""Which rows a network trains on, and how fast."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Ints
from bayesbandit.neural.scales import Singles

STEPS, BATCH = 48, 64
_RATE = 0.01
_ROWS_A_ROUND, _MOST_ROUNDS = 64, 40


class Batches(NamedTuple):
    """One round's rows, by (step, row)."""

    x: Singles
    arm: NDArray[np.int32]
    target: Singles
    weight: Singles
    offset: Singles
    """Added to the network's output."""


def is_due(seen: int, trained_at: int, most_rows: int) -> bool:
    """After every few rewards at first, and then whenever the rows have grown by a twentieth."""
    return seen - trained_at >= max(min(trained_at, most_rows) / 20, min(trained_at / 4, 6))


def schedule(new_rows: int) -> Singles:
    """Step sizes by (round, step). They fall, so that the weights end settled."""
    rounds = min(1 + new_rows // _ROWS_A_ROUND, _MOST_ROUNDS)
    return np.linspace(_RATE, _RATE / 10, rounds * STEPS, dtype=np.float32).reshape(rounds, STEPS)


def sample_rows(surprise: Singles, rng: np.random.Generator) -> tuple[Ints, Singles]:
    """Rows, the badly predicted ones more often, and the weights that keep the gradient unbiased."""
    chance = surprise + np.float64(surprise.mean() + 1e-6)
    cumulative = np.cumsum(chance)
    points = (np.arange(STEPS * BATCH) + rng.random()) * (cumulative[-1] / (STEPS * BATCH))
    rows = rng.permutation(np.searchsorted(cumulative[:-1], points)).reshape(STEPS, BATCH)
    return rows, (chance.mean() / chance[rows]).astype(np.float32)
