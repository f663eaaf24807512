"""Checking a model in ArviZ, before and after the data, which are generated. Writes three figures."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayesbandit as bb


def adjusted(arm, outcome, risk):
    log_odds = pm.Normal("log_odds", 0, 2, dims="arm")
    slope = pm.Normal("slope", 0, 1)
    pm.Bernoulli("relapse", logit_p=log_odds[arm] + slope * risk, observed=outcome)


rng = np.random.default_rng(1)
trial = pd.DataFrame({"arm": ["usual", "low", "high"] * 60, "risk": rng.normal(size=180)})

# Before any outcome: does the prior expect plausible trials?
prior = bb.prior_predictive(adjusted, trial, seed=1)
print(
    "Relapse rates a priori:", prior["prior_predictive"]["relapse"].mean("row").quantile([0.05, 0.95]).values
)

score = trial.arm.map({"usual": -0.4, "low": -0.7, "high": -1.3}) + trial.risk
trial["outcome"] = rng.binomial(1, 1 / (1 + np.exp(-score)))

# R-hat and the trace speak only of Markov chains, so ask for NUTS. The default here would be Laplace.
tree = bb.fit(adjusted, trial, better="lower", method="nuts", seed=1).to_arviz(500)
print(tree.attrs["draws"], "with", int(tree["sample_stats"]["diverging"].sum()), "divergences")
print(az.summary(tree))
az.plot_trace(tree, var_names=["log_odds", "slope"]).savefig("trace.png")
az.plot_forest(tree, var_names=["expected_reward"], combined=True).savefig("forest.png")

# Does the model predict what happened, and does the covariate earn its place?
az.plot_ppc_pava(tree).savefig("calibration.png")
unadjusted = bb.fit(bb.BetaBernoulli(), trial, seed=1).to_arviz(500)
print(az.compare({"adjusted": tree, "unadjusted": unadjusted}))
