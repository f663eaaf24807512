import numpy as np
import pytest
from scipy.special import expit

from bayesbandit.core.data import Rows


@pytest.fixture(scope="session")
def binary_rows():
    """Replicates of a three-arm trial with a binary outcome and a covariate x."""

    def make(replicates, rows, seed=0, log_odds=(-0.8, -0.4, 0.0)):
        rng = np.random.default_rng(seed)
        arm, x = rng.integers(3, size=(replicates, rows)), rng.normal(size=(replicates, rows))
        outcome = rng.random(arm.shape) < expit(np.take(log_odds, arm) + 0.6 * x)
        return Rows(arm, outcome * 1.0, {"x": x}, {"arm": ("a", "b", "c")})

    return make
