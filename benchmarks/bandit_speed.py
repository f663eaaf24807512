"""Live steps, batches and simulation beside the peer libraries, then every policy and way of forgetting.

python -m venv peers && peers/bin/pip install pymab river mabwiser bayesianbandits
python benchmarks/bandit_speed.py peers/bin/python
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before threads are limited)
from threadpoolctl import threadpool_limits
from timing import cpu_seconds, wall_seconds

import bayesbandit as bb

RATES = np.array([0.2, 0.5, 0.7, 0.3, 0.4])
rng = np.random.default_rng(0)


def live(agent, contexts=None, steps=20_000):
    """Microseconds for a choice and its update."""
    contexts = [None] * steps if contexts is None else list(contexts[:steps])

    def run():
        for i, context in enumerate(contexts):
            agent.update(agent.choose(context), i & 1)

    return cpu_seconds(run) / len(contexts) * 1e6


def simulated(agent, environment, replicates, clock=cpu_seconds, workers=1):
    """Microseconds a step."""
    runner = bb.Runner(workers, progress=False)
    seconds = clock(lambda: bb.compare({"": agent}, environment, 1000, replicates, seed=1, runner=runner))
    return seconds / replicates * 1e3


def bare_numpy(replicates=2000):
    wins, losses, rows = np.ones((replicates, 5)), np.ones((replicates, 5)), np.arange(replicates)
    for _ in range(1000):
        arm = rng.beta(wins, losses).argmax(axis=1)
        reward = rng.random(replicates) < RATES[arm]
        wins[rows, arm] += reward
        losses[rows, arm] += ~reward


def side_by_side(peers):
    ours = {f"beta {arms}": live(bb.Agent(arms, bb.BetaBernoulli())) for arms in (5, 100)}
    for features in (20, 100):
        agent, x = bb.Agent(10, bb.GaussianLinear(features)), rng.normal(size=(10_000, features))
        ours[f"linear {features}"] = live(agent, x, 3000)
        ours[f"batch {features}"] = cpu_seconds(lambda agent=agent, x=x: agent.choose_many(x), 5) * 1e6
    thompson, arms = bb.Agent(5, bb.BetaBernoulli()), bb.BernoulliArms(RATES)
    ours["simulation"] = simulated(thompson, arms, 10_000, wall_seconds, None)
    ours["simulation, one core"] = simulated(thompson, arms, 2000)
    peers["simulation"] = peers.get("simulation", {}) | {"bare NumPy": cpu_seconds(bare_numpy) / 2}
    peers["simulation, one core"] = peers["simulation"]
    print(
        "Thompson sampling: µs for a choice and update, or a batch of 10,000; then how many times as long peers take"
    )
    for task, time in ours.items():
        ratios = ", ".join(f"{name} {theirs / time:.3g}" for name, theirs in peers.get(task, {}).items())
        print(f"  {task:22} {time:10.3f}   {ratios}")


def every_policy():
    beta, normal, linear = bb.BetaBernoulli(), bb.Normal(), bb.GaussianLinear(20)
    free = [bb.Thompson(), bb.TopTwoThompson(), bb.BayesUCB(), bb.UCB1(), bb.UCBV(), bb.KLUCB(), bb.Greedy()]
    free += [bb.EpsilonGreedy(), bb.Uniform(), bb.Exp3(), bb.Exp3IX()]
    pairs = [(beta, policy) for policy in free]
    pairs += [
        (model, policy) for model in (bb.GammaPoisson(), normal) for policy in (bb.Thompson(), bb.BayesUCB())
    ]
    pairs += [(linear, policy) for policy in (bb.LinearThompson(), bb.LinUCB(), bb.BayesUCB())]
    pairs += [(bb.GaussianLinear(2, shared=18), bb.Thompson())]
    for model in (beta, linear):
        forgetting = bb.SlidingWindow(model, 200), bb.Discounted(model, 0.99), bb.ChangeDetection(model)
        pairs += [(wrapped, bb.Thompson()) for wrapped in forgetting]
    print(f"\n{'Five arms, and 20 features where linear':58} {'live µs':>9} {'simulated µs':>13}")
    for model, policy in pairs:
        core = getattr(model, "model", model)
        contextual, agent = isinstance(core, bb.GaussianLinear), bb.Agent(5, model, policy)
        environment = bb.LinearArms(5, 20) if contextual else bb.BernoulliArms(RATES)
        each = simulated(agent, environment, 20 if contextual else 200)
        name = " ".join(dict.fromkeys(type(part).__name__ for part in (model, core, policy)))
        name += " (shared)" * bool(getattr(core, "shared", 0))
        print(
            f"  {name:56} {live(agent, rng.normal(size=(1000, 20)) if contextual else None, 1000):9.1f} {each:13.3f}"
        )


if __name__ == "__main__":
    peers = {}
    if len(sys.argv) > 1:
        command = [sys.argv[1], Path(__file__).with_name("bandit_peers.py")]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        peers = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=one_thread).stdout)
    with threadpool_limits(1):
        side_by_side(peers)
        every_policy()
