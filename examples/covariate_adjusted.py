"""What adjusting for a prognostic score gains, with the model written in PyMC. The data are generated."""

import pymc as pm

import bayesbandit as bb


def adjusted(arm, outcome, risk):
    log_odds = pm.Normal("log_odds", 0, 2, dims="arm")
    slope = pm.Normal("slope", 0, 1)
    pm.Bernoulli("relapse", logit_p=log_odds[arm] + slope * risk, observed=outcome)


settings = {
    "arms": ["usual", "low", "high"],
    "control": "usual",
    "outcome": {"kind": "binary", "better": "lower"},
    "looks": {"observed": [150, 300, 450]},
    "scenarios": {
        "hoped": {
            "mean": {"usual": 0.40, "low": 0.33, "high": 0.22},
            "covariates": {"risk": {"distribution": "normal", "effect": 1.5}},
        }
    },
}

for name, model in {"unadjusted": {}, "adjusted": {"source": adjusted}}.items():
    figures = bb.simulate(bb.Design(**settings, model=model), 500, seed=1, scenario="hoped").summary()
    print(name, figures[["power", "mean_size"]].round(2), sep="\n")
