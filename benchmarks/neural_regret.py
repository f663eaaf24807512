"""The neural models with their defaults, against linear Thompson sampling, learning after every step.

"Covered" is the share of the first three runs' 95% intervals, for all arms at the contexts met, that hold the truth.
It means little on labelled data, where only the row's own label is known.

python benchmarks/neural_regret.py [--seeds 20] [--models NeuralLinear ...] [--problems statlog ...]
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import shared

import bayesbandit as bb


def statlog():
    return bb.LabelledData(shared("data/statlog_shuttle.csv"), "class"), 5000


def mushroom():
    rewards = {"leave": {"e": 0, "p": 0}, "eat": {"e": 5, "p": [5, -35]}}
    return bb.LabelledData(shared("data/mushroom.csv"), "class", rewards), 2000


def wheel(inner=0.7):
    """Beyond the inner radius, one arm for each quadrant pays 50 (Riquelme, Tucker & Snoek 2018)."""

    def step(rng, _):
        radius, turn, mean = np.sqrt(rng.random()), rng.random(), np.array([1.2, 1, 1, 1, 1])
        mean[1 + int(4 * turn)] = 50 if radius > inner else 1
        context = radius * np.array([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)])
        return {"context": context, "mean": mean, "reward": rng.normal(mean, 0.01)}

    return bb.Simulator(5, step, 2), 2000


def curved():
    """Products, waves and distances, in noise, with two features that mean nothing."""

    def step(rng, _):
        x = rng.normal(size=6)
        mean = np.array([x[0] * x[1], np.cos(2 * x[2]), np.hypot(x[0], x[3]) - 1.25, 0.3])
        return {"context": x, "mean": mean, "reward": rng.normal(mean, 0.3)}

    return bb.Simulator(4, step, 6), 2000


def linear():
    """The linear model is right here, so this shows what the network costs."""
    return bb.LinearArms(5, 10), 2000


def logistic():
    return bb.LogisticArms(4, 8, intercepts=[-2.0] * 4), 3000


def stroke():
    """Noisy real data: predicting the outcome at six months from the state on admission."""
    table = pd.read_csv(shared("data/ist.csv")).query("1 <= OCCODE <= 4")
    return bb.LabelledData(table[["AGE", "SEX", "RCONSC", "RSBP", "RDELAY", "OCCODE"]], "OCCODE"), 3000


def narrow_wheel():
    return wheel(0.9)


def prices():
    """Revenue in the hundred thousands, mostly 0, from skewed features in very different units."""

    def step(rng, _):
        z, price = rng.normal(size=3), np.array([1, 2, 3, 5, 8]) * 1e5
        bought = expit(2 + z[0] + z[1] * z[2] / 2 - price / 1.5e5)
        return {
            "context": np.exp(z) * [1e4, 1e-3, 1],
            "mean": price * bought,
            "reward": price * (rng.random() < bought),
        }

    return bb.Simulator(5, step, 3), 3000


def covered(runs, name):
    table = pd.concat(runs.posteriors(name, replicate) for replicate in range(min(runs.replicates, 3)))
    return table.truth.between(table.low, table.high).mean()


PROBLEMS = {
    make.__name__: make
    for make in (statlog, mushroom, wheel, curved, linear, logistic, stroke, narrow_wheel, prices)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--models", nargs="+", default=["NeuralLinear", "GaussianLinear"])
    parser.add_argument("--problems", nargs="+", default=list(PROBLEMS)[:4], choices=PROBLEMS)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    print(f"{'':14}{'':16}{'regret':>12}{'mcse':>9}{'reward':>12}{'CPU s a run':>13}{'covered':>9}")
    for name in options.problems:
        world, horizon = PROBLEMS[name]()
        for model in options.models:
            agent, start = bb.Agent(world.arms, getattr(bb, model)(world.features)), time.process_time()
            runs = bb.compare(
                {model: agent},
                world,
                horizon=horizon,
                replicates=options.seeds,
                seed=2027,
                workers=options.workers,
            )
            regret, mcse, reward = runs.summary().loc[model, ["regret", "mcse", "reward"]]
            seconds = (time.process_time() - start) / options.seeds
            print(f"{name:14}{model:16}{regret:12.6g}{mcse:9.3g}{reward:12.6g}{seconds:13.1f}", end="")
            print(f"{covered(runs, model):9.0%}", flush=True)
