"""An adversary who knows that UCB1 is predictable writes a table of rewards that it cannot learn. Exp3 can."""

import numpy as np

import bayesbandit as bb

STEPS, ARMS = 10_000, 2

# Play against a private copy of UCB1, and pay whichever arm it is not about to choose. The chosen arm's
# reward differs a little from step to step, so that UCB1 never meets a tie to break at random.
victim = bb.Agent(ARMS, bb.Normal(), bb.UCB1(), seed=1)
crumbs = np.random.default_rng(1).uniform(0, 0.01, STEPS)
table = np.ones((STEPS, ARMS))
# UCB1 first tries each arm once, in random order, so those steps pay the same.
table[:ARMS] = [0.0, 0.01]
victim.observe([0, 1], [0.0, 0.01])
for step in range(ARMS, STEPS):
    decision = victim.choose()
    table[step, decision.arm] = crumbs[step]
    victim.update(decision, crumbs[step])

policies = {"UCB1": bb.UCB1(), "Exp3": bb.Exp3(horizon=STEPS), "Exp3-IX": bb.Exp3IX(horizon=STEPS)}
agents = {name: bb.Agent(ARMS, bb.Normal(), policy) for name, policy in policies.items()}
runs = bb.compare(agents, bb.RewardTable(table), horizon=STEPS, replicates=50, seed=1)
print(runs.summary().round(1))
print(f"Exp3's regret is at most {np.sqrt(2 * STEPS * ARMS * np.log(ARMS)):.0f} on any table.")
