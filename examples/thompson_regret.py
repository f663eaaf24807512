"""Thompson sampling against Bayes-UCB and UCB1 on five Bernoulli arms. Writes regret.png."""

import bayesbandit as bb

rates = {"a": 0.2, "b": 0.5, "c": 0.7, "d": 0.3, "e": 0.4}
policies = {"Thompson": bb.Thompson(), "Bayes-UCB": bb.BayesUCB(), "UCB1": bb.UCB1()}
agents = {name: bb.Agent(list(rates), bb.BetaBernoulli(), policy) for name, policy in policies.items()}

runs = bb.compare(agents, bb.BernoulliArms(rates), horizon=1000, replicates=500, seed=1)
print(runs.summary().round(2))
bb.plot_regret(runs).figure.savefig("regret.png", dpi=150)
