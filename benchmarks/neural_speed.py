"""A live neural agent's speed. Each model runs in a fresh process, so imports and compiling are counted.

python benchmarks/neural_speed.py [MODEL]
"""

import subprocess
import sys
import time

import numpy as np
from timing import cpu_seconds, shared, wall_seconds


def measure(name):
    start = time.perf_counter()
    import bayesbandit as bb

    table = np.loadtxt(shared("data/statlog_shuttle.csv"), delimiter=",", skiprows=1)
    np.random.default_rng(1).shuffle(table)
    x, label = table[:, :9].copy(), table[:, 9].astype(int)

    def fresh():
        return bb.Agent(range(1, 8), getattr(bb, name)(9), seed=1)

    def show(what, work, count=1):
        cpu, wall = (1000 * clock(work) / count for clock in (cpu_seconds, wall_seconds))
        print(f"  {what:52}{wall:9.3f} ms ({cpu:.3f} CPU)")

    agent, earned = fresh(), 0
    for row in range(5000):
        decision = agent.choose(x[row])
        agent.update(decision, reward := int(decision.arm == label[row]))
        earned += reward
    print(
        f"{name}: Statlog earns {earned} in {time.perf_counter() - start:.1f} s ({time.process_time():.1f} CPU)"
    )
    arms = np.resize(agent.arms, len(x))
    show("a choice", lambda: [agent.choose(row) for row in x[:500]], 500)
    show("a choice with its probability", lambda: [agent.choose(row).probability for row in x[:500]], 500)
    show("10,000 choices at once", lambda: agent.choose_many(x[:10_000]))
    show("probabilities at 10,000 contexts", lambda: agent.probabilities(x[:10_000]))
    show(
        "a fresh agent learns 1,000 rows",
        lambda: fresh().observe(arms[:1000], (arms == label)[:1000], x[:1000]),
    )
    show(
        "a trained one learns 1,000 more",
        lambda: agent.observe(arms[:1000], (arms == label)[:1000], x[:1000]),
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    else:
        for model in ("NeuralLinear", "NeuralEnsemble", "NeuralLangevin"):
            subprocess.run([sys.executable, __file__, model], check=True)
