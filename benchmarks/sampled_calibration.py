"""Simulation-based calibration (Talts et al. 2018) of each inference method.

With the truth drawn from the prior, its rank in a right posterior is uniform. The check is made on an arm's
reward, and on the chance that one arm beats another, turned into a rank by the truth's side.

python benchmarks/sampled_calibration.py
"""

from dataclasses import replace

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import expit, logit

from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams
from bayesbandit.fitting.resolve import resolve_model

ARMS, ROWS = 4, 80


def logistic(arm, outcome, x):
    effect = pm.Normal("effect", 0, 2, dims="arm")
    pm.Bernoulli("y", logit_p=effect[arm] + pm.Normal("slope", 0, 1) * x, observed=outcome)


def logistic_truth(rng, x):
    return expit(rng.normal(0, 2, (len(x), ARMS, 1)) + rng.normal(size=(len(x), 1, 1)) * x[:, None])


def hierarchy(arm, outcome):
    spread = pm.HalfNormal("spread", 1)
    effect = pm.Normal("centre", -1, 1) + spread * pm.Normal("offset", 0, 1, dims="arm")
    pm.Bernoulli("y", logit_p=effect[arm], observed=outcome)


def funnel(arm, outcome):
    effect = pm.Normal("effect", pm.Normal("centre", -1, 1), pm.HalfNormal("spread", 1), dims="arm")
    pm.Bernoulli("y", logit_p=effect[arm], observed=outcome)


def hierarchy_truth(rng, x):
    centre, spread = rng.normal(-1, 1, (len(x), 1, 1)), np.abs(rng.normal(size=(len(x), 1, 1)))
    return expit(centre + spread * rng.normal(size=(len(x), ARMS, 1)) + 0 * x[:, None])


def two_funnels(arm, outcome, x):
    effect = pm.Normal("effect", pm.Normal("centre", -1, 1), pm.HalfNormal("spread", 1), dims="arm")
    slope = pm.Normal("slope", 0, pm.HalfNormal("slope_spread", 1), dims="arm")
    pm.Bernoulli("y", logit_p=effect[arm] + slope[arm] * x, observed=outcome)


def two_funnels_truth(rng, x):
    slopes = np.abs(rng.normal(size=(len(x), 1, 1))) * rng.normal(size=(len(x), ARMS, 1))
    return expit(logit(hierarchy_truth(rng, x)) + slopes * x[:, None])


def lasso(arm, outcome):
    pm.Bernoulli(
        "y",
        logit_p=pm.Normal("centre", -1, 1) + pm.Laplace("effect", 0, 0.4, dims="arm")[arm],
        observed=outcome,
    )


def lasso_truth(rng, x):
    return expit(rng.normal(-1, 1, (len(x), 1, 1)) + rng.laplace(0, 0.4, (len(x), ARMS, 1)) + 0 * x[:, None])


def linear(arm, outcome, x):
    sd = pm.math.sqrt(pm.InverseGamma("variance", 3, 2))
    pm.Normal(
        "y", pm.Normal("mean", 0, sd, dims="arm")[arm] + pm.Normal("slope", 0, sd) * x, sd, observed=outcome
    )


def switched(arm, outcome):
    effect = pm.Normal("effect", 0, 1, dims="arm") - 2 * pm.Bernoulli("low", 0.5)
    pm.Bernoulli("y", logit_p=effect[arm], observed=outcome)


def switched_truth(rng, x):
    return expit(
        rng.normal(size=(len(x), ARMS, 1)) - 2 * rng.integers(2, size=(len(x), 1, 1)) + 0 * x[:, None]
    )


def check(name, function, truth, count, method="auto"):
    rng = np.random.default_rng(1)
    arm, x = rng.integers(ARMS, size=(count, ROWS)), rng.normal(size=(count, ROWS))
    sd = np.sqrt(2 / rng.gamma(3, size=(count, 1)))
    if truth is None:
        means = sd[..., None] * (
            rng.normal(size=(count, ARMS, 1)) + rng.normal(size=(count, 1, 1)) * x[:, None]
        )
    else:
        means = truth(rng, x)
    own = np.take_along_axis(means, arm[:, None], axis=1)[:, 0]
    outcome = rng.normal(own, sd) if truth is None else rng.binomial(1, own) * 1.0
    rows, rewards = Rows(arm, outcome, {"x": x}, {"arm": tuple("abcd")}), means.mean(axis=2)
    posterior = replace(resolve_model(function), method=method).posterior(
        rows, Streams.of(1, count), "simulation"
    )
    chance = posterior.prob_benefit(np.ones((count, ARMS), bool), np.zeros(count, int))[:, 1]
    spread = rng.random(count)
    by_side = np.where(rewards[:, 1] > rewards[:, 0], spread * chance, chance + spread * (1 - chance))
    ranks = posterior.cdf(rewards)
    p_values = [stats.kstest(values, "uniform").pvalue for values in (ranks[:, 0], by_side)]
    print(
        f"{name} ({posterior.method}, {count} data sets, {posterior.failed.sum()} failed): KS p = {p_values[0]:.3f} "
        f"and {p_values[1]:.3f}; 98% intervals cover {np.mean(np.abs(ranks - 0.5) < 0.49):.3f}",
        flush=True,
    )


if __name__ == "__main__":
    check("Closed form", linear, None, 40_000)
    check("Laplace", logistic, logistic_truth, 2000)
    check("Laplace in slices", hierarchy, hierarchy_truth, 2000)
    check("Laplace in slices, centred", funnel, hierarchy_truth, 2000)
    check("Laplace in slices along two spreads", two_funnels, two_funnels_truth, 2000)
    check("Matched moments, at a kink", lasso, lasso_truth, 2000)
    check("NUTS", hierarchy, hierarchy_truth, 500, "nuts")
    check("pm.sample", switched, switched_truth, 15)
