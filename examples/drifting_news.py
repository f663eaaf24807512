"""Headlines whose click rates drift: yesterday's story fades as today's takes off. Writes news.png."""

import bayesbandit as bb

morning = {"election": 0.16, "football": 0.08, "storm": 0.02}
evening = {"election": 0.04, "football": 0.08, "storm": 0.18}
readers = bb.SwitchingArms({0: morning, 10_000: bb.DriftingArms(morning, to=evening), 14_000: evening})

clicks = bb.BetaBernoulli()
models = {
    "never forgets": clicks,
    "last 3,000 readers": bb.SlidingWindow(clicks, 3000),
    "discounted": bb.Discounted(clicks, 0.9995),
}
agents = {name: bb.Agent(list(morning), model, bb.Thompson()) for name, model in models.items()}

runs = bb.compare(agents, readers, horizon=20_000, replicates=40, seed=1)
print("Regret is in clicks lost.", runs.summary().round(2), sep="\n")
bb.plot_posteriors(runs, "discounted").figure.savefig("news.png", dpi=150)
