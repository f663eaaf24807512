"""The long checks of the policies: reference regrets, ten million steps of Exp3, and real data sets."""

import numpy as np
from timing import shared

import bayesbandit as bb

BETA = bb.BetaBernoulli()


def show(title, runs):
    print(f"\n{title}\n{runs.summary().round(3)}")


policies = {"uniform": bb.Uniform(), "ucb1": bb.UCB1(), "thompson": bb.Thompson(), "bayes-ucb": bb.BayesUCB()}
for arms, count, known in (
    ([0.2, 0.5, 0.7, 0.3, 0.4], 5, "280, 82.65, 22.99, none"),
    (10, 10, "409.1, 129.9, 27.8, 22.8"),
):
    agents = {name: bb.Agent(count, BETA, policy) for name, policy in policies.items()}
    show(
        f"Arms {arms}; reference regrets {known}",
        bb.compare(agents, bb.BernoulliArms(arms), 1000, 10_000, seed=1),
    )

steps = 10_000_000
# A lead of the size that is hardest to find in this many steps, which changes hands halfway.
rates = np.where(np.arange(steps)[:, None] < steps / 2, [0.502, 0.5, 0.5], [0.5, 0.504, 0.5])
table = np.random.default_rng(1).random((steps, 3)) < rates
family = {
    "exp3": bb.Exp3(steps),
    "anytime": bb.Exp3(),
    "exp3-ix": bb.Exp3IX(steps),
    "ix anytime": bb.Exp3IX(),
}
runs = bb.compare(
    {name: bb.Agent(3, BETA, policy) for name, policy in family.items()},
    bb.RewardTable(table),
    steps,
    2,
    seed=1,
)
show(f"Ten million steps; Exp3's bound is {np.sqrt(2 * steps * 3 * np.log(3)):.0f}", runs)

mushroom = {"leave": {"e": 0, "p": 0}, "eat": {"e": 5, "p": [5, -35]}}
for name, rewards, horizon, known in (
    ("mushroom", mushroom, 2000, 4365),
    ("statlog_shuttle", None, 5000, 4413),
):
    path = shared(f"data/{name}.csv")
    header = path.read_text().partition("\n")[0].split(",")
    data = bb.LabelledData(path, header[0 if rewards else -1], rewards)
    model = bb.GaussianLinear(data.features)
    linear = {"thompson": bb.Thompson(), "linucb": bb.LinUCB(), "bayes-ucb": bb.BayesUCB()}
    agents = {label: bb.Agent(data.arms, model, policy) for label, policy in linear.items()}
    show(
        f"{name}; a published linear Thompson sampler earns {known}",
        bb.compare(agents, data, horizon, 20, seed=1),
    )
