"""Bias and coverage of the off-policy estimators, in simulations with a known truth.

python benchmarks/off_policy_coverage.py [LOGS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, softmax

import bayesbandit as bb

ARMS = ["a", "b", "c"]


class Wrong:
    """A reward model that has the context's effect backwards."""

    def fit(self, x, y):
        pass

    def predict(self, x):
        return 0.6 - 0.2 * x[:, 0]


def log_odds(x):
    return np.column_stack([x, 0.3 - x, 0.2 * x**2])


def target(contexts):
    return pd.DataFrame(softmax(2 * log_odds(contexts["x"].to_numpy()), axis=1), columns=ARMS)


def contextual(rows, shift=0.0, amounts=False, stated=None, **options):
    """A logger that leans the wrong way. Gives a function that makes a log, its options and the truth."""
    grid, weight = np.polynomial.hermite_e.hermegauss(80)
    value = (target(pd.DataFrame({"x": grid})) * expit(log_odds(grid) + shift)).sum(axis=1)
    truth = value @ weight / weight.sum() * (np.exp(0.5) if amounts else 1)

    def make(rng):
        x = rng.normal(size=rows)
        chance = 0.05 + 0.85 * softmax(-log_odds(x) * [1, 0.5, 0], axis=1)
        arm = (rng.random((rows, 1)) > chance.cumsum(axis=1)[:, :-1]).sum(axis=1)
        reward = 1.0 * (rng.random(rows) < expit(log_odds(x) + shift)[np.arange(rows), arm])
        reward *= rng.lognormal(size=rows) if amounts else 1
        propensity = chance[np.arange(rows), arm] if stated is None else stated
        return {"x": x, "arm": np.array(ARMS)[arm], "probability": propensity, "reward": reward}

    return make, {"target": target, "context": ["x"], **options}, truth


def adaptive(rates, shares, rows=1000, batch=10):
    """Thompson sampling with no floor, on a normal approximation."""
    rates = np.array(rates)

    def make(rng):
        wins, pulls, parts = np.ones(2), np.full(2, 2.0), []
        for _ in range(rows // batch):
            mean = wins / pulls
            second = ndtr((mean[1] - mean[0]) / np.sqrt((mean * (1 - mean) / (pulls + 1)).sum()))
            arm = (rng.random(batch) < second).astype(int)
            reward = 1.0 * (rng.random(batch) < rates[arm])
            wins, pulls = wins + np.bincount(arm, reward, 2), pulls + np.bincount(arm, minlength=2)
            parts.append([arm, np.where(arm, second, 1 - second), reward])
        return dict(zip(["arm", "probability", "reward"], np.hstack(parts), strict=True))

    return make, {"target": dict(enumerate(shares))}, rates @ shares


SETTINGS = {
    "ordinary, 2,000 rows": contextual(2000),
    "small, 100 rows": contextual(100),
    "wrong reward model": contextual(2000, model=Wrong()),
    "wrong propensities": contextual(2000, stated=1 / 3, estimated_propensities=True),
    "rare rewards, about 4 a log": contextual(2000, shift=-6.3),
    "rare and skewed amounts": contextual(2000, shift=-4, amounts=True),
    "Thompson, equal arms": adaptive([0.5, 0.5], [1, 0]),
    "Thompson, the worse arm": adaptive([0.3, 0.5], [1, 0]),
    "Thompson, both arms": adaptive([0.3, 0.5], [0.5, 0.5]),
    "Thompson, rare rewards": adaptive([0.005, 0.02], [0.5, 0.5]),
}

if __name__ == "__main__":
    logs = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print(
        f"{'':30}{'method':15}{'answered':>9}{'bias':>10}{'its error':>10}{'coverage':>9}{'width / 3.92 sd':>17}"
    )
    for name, (make, options, truth) in SETTINGS.items():
        found = {}
        for seed in range(logs):
            try:
                evaluation = bb.evaluate(make(np.random.default_rng([1, seed])), seed=seed, **options)
            except bb.DataError:
                continue
            for method in ("ips", "snips", "direct", "doubly_robust", "replay"):
                if method in evaluation.estimates:
                    found.setdefault(method, []).append(evaluation[method])
        for method, estimates in found.items():
            value, low, high, _ = np.transpose(estimates)
            print(
                f"{name:30}{method:15}{len(value):9}{value.mean() - truth:10.4f}"
                f"{value.std() / np.sqrt(len(value)):10.4f}{np.mean((low <= truth) & (truth <= high)):9.3f}"
                f"{np.mean(high - low) / (3.92 * value.std()):17.2f}"
            )
