"""Models that have no code of their own in the package, and designs for them that the yardstick can run too."""

import pymc as pm

DESIGN = """
arms = ["A", "B", "C", "D", "E"]
outcome = {{ kind = "binary", better = "higher" }}
model = {{ source = "{file}:{name}" }}
looks = {{ observed = [100, 200, 300] }}
stopping = {{ superiority = 1, inferiority = 0 }}

[scenarios.reference]
mean = {{ A = 0.2, B = 0.25, C = 0.3, D = 0.35, E = 0.4 }}
covariates = {{ x = {{ distribution = "normal", effect = 0.4 }} }}
"""


def interaction(arm, outcome, x):
    """Each arm has its own slope on a standardised covariate, and all share a curvature."""
    z = (x - x.mean()) / x.std()
    level = pm.StudentT("level", nu=4, mu=0, sigma=1.5, dims="arm")
    slope = pm.Normal("slope", 0, 0.5, dims="arm")
    curvature = pm.Normal("curvature", 0, 0.3)
    pm.Bernoulli("y", logit_p=level[arm] + slope[arm] * z + curvature * z**2, observed=outcome)


def smoothed_doses(arm, outcome, x):
    """The log odds take a random walk from dose to dose, in the centred form, which is a funnel."""
    step = pm.HalfNormal("step", 0.5)
    level = pm.GaussianRandomWalk("level", sigma=step, init_dist=pm.Normal.dist(-1, 2), dims="arm")
    pm.Bernoulli("y", logit_p=level[arm] + pm.Normal("slope", 0, 1) * x, observed=outcome)


def two_spreads(arm, outcome, x):
    """Both the arms' levels and their slopes borrow strength, in the centred form: two funnels."""
    level = pm.Normal("level", pm.Normal("usual", 0, 1.5), pm.HalfNormal("level_sd", 1), dims="arm")
    slope = pm.Normal("slope", pm.Normal("common", 0, 1), pm.HalfNormal("slope_sd", 0.5), dims="arm")
    pm.Bernoulli("y", logit_p=level[arm] + slope[arm] * x, observed=outcome)


def probit(arm, outcome, x):
    score = pm.Normal("usual", 0, 1) + pm.ZeroSumNormal("effect", 1, dims="arm")[arm] + pm.Normal("slope") * x
    pm.Bernoulli("y", p=pm.math.invprobit(score), observed=outcome)
