"""What each design feature costs, as a multiple of the plain design's CPU time for one look.

It is timed at 300 participants a look, and at 3,000 with effects that are smaller in step.
"""

from timing import cpu_seconds, shared

import bayesbandit as bb
from bayesbandit.trial.sample_size import resized

REPLICATES = 5000
SITE = {
    "site": {
        "distribution": "categorical",
        "probabilities": {"x": 0.5, "y": 0.3, "z": 0.2},
        "effect": {"y": 0.3},
    }
}
RATES = {"A": 0.3, "B": 0.3, "C": 0.22, "D": 0.35}
NO_COUNTS = {"observed": None, "max": 1800}
MARGIN = {"probability": 0.99, "margin": 0.03}
FEATURES = {
    "plain": ({}, {}),
    "linear drift": ({}, {"drift": 0.1}),
    "seasonal drift": ({}, {"accrual": 50, "drift": {"shape": "seasonal", "size": 0.1, "period": 12}}),
    "accrual and delay": ({}, {"accrual": 50, "delay": 3}),
    "accrual, delay and dropout": ({}, {"accrual": 50, "delay": 3, "dropout": 0.1}),
    "random delay and dropout": ({}, {"accrual": 50, "delay": {"mean": 3, "sd": 1}, "dropout": 0.1}),
    "looks by time": ({"looks": NO_COUNTS | {"times": [6, 12, 18, 24, 30, 36]}}, {"accrual": 50}),
    "looks by events": ({"looks": NO_COUNTS | {"events": [80, 160, 240, 320, 400, 480]}}, {"accrual": 50}),
    "truth from a prior": ({}, {"mean": RATES | {"C": {"distribution": "beta", "a": 22, "b": 78}}}),
    "outcomes from a function": ({}, {"source": lambda arm, size, rng: rng.random(size) < RATES[arm]}),
    "platform": ({"platform": {"opens_after_look": {"D": 2}}}, {}),
    "period adjustment": ({"model": {"adjust": "period"}}, {}),
    "predictive stopping": ({"stopping": {"predictive": {"futility": 0.02}}}, {}),
    "non-inferiority": (
        {"stopping": {"winner": "graduate", "noninferiority": MARGIN}},
        {},
    ),
    "minimum per arm": ({"stopping": {"min_per_arm": 150}}, {}),
    "stratified blocks": ({"allocation": {"blocks": 12, "strata": ["site"]}}, {"covariates": SITE}),
    "own allocation rule": ({"allocation": {"rule": None, "source": lambda prob_best: prob_best**0.7}}, {}),
    "own stopping rule": ({"stopping": {"source": lambda prob_better: -1 * (prob_better < 0.02)}}, {}),
    "bayes-ucb": ({"allocation": {"rule": "bayes-ucb"}}, {}),
}


def microseconds_a_look(design, replicates):
    looks = bb.simulate(design, replicates, 1, scenario="reference", workers=1).arrays()["looks"].sum()
    return (
        1e6
        * cpu_seconds(lambda: bb.simulate(design, replicates, 1, scenario="reference", workers=1), 2)
        / looks
    )


def ten_times(design):
    larger, scenario = resized(design, 10 * design.looks.size), {}
    if not design.scenarios["reference"].source and isinstance(
        design.scenarios["reference"].mean["C"], float
    ):
        scenario["mean"] = {arm: 0.3 + (rate - 0.3) / 10**0.5 for arm, rate in RATES.items()}
    stopping = design.to_dict()["stopping"]
    margins = {
        k: v | {"margin": v["margin"] / 10**0.5}
        for k, v in stopping.items()
        if isinstance(v, dict) and "margin" in v
    }
    return larger.replace(scenarios={"reference": scenario}, stopping=margins)


if __name__ == "__main__":
    plain = bb.Design.from_file(shared("reference/designs/four_arm_control.toml"))
    costs = {}
    for name, (changes, scenario) in FEATURES.items():
        design = plain.replace(scenarios={"reference": scenario}, **changes)
        costs[name] = (
            microseconds_a_look(design, REPLICATES),
            microseconds_a_look(ten_times(design), REPLICATES // 5),
        )
        small, large = (cost / usual for cost, usual in zip(costs[name], costs["plain"], strict=True))
        print(
            f"{name:26} {costs[name][0]:6.1f} µs a look   {small:4.1f} times plain; {large:4.1f} at ten times the size"
        )
