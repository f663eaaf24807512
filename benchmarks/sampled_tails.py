"""Type I error and power with stopping on: the quick fits against long runs, on the very same trials.

python benchmarks/sampled_tails.py [TRIALS]
"""

import sys

import numpy as np
from timing import shared

import bayesbandit as bb
from bayesbandit.sampled.fits import STANDARDS, Round
from bayesbandit.trial.state import Fate

QUICK = STANDARDS["simulation"]
LONG = STANDARDS["decision"]._replace(
    rounds=(Round(8192, 5000), Round(32768, 8000)), kept=8192, reward_rows=48
)
SCENARIOS = {"logistic": (0.3, 0.5), "borrowing": (0.2, 0.6)}
THRESHOLDS = {"logistic": 0.99, "borrowing": 0.95}


def winners(design, trials, scenario, standard):
    STANDARDS["simulation"] = standard
    simulation = bb.simulate(design, trials, seed=1, scenario=scenario, workers=1)
    return (simulation.arrays()["fate"] == Fate.SUPERIOR).any(axis=1), simulation[scenario]["failed_fits"]


def compare(name, trials):
    design, (usual, better) = bb.Design.from_file(shared(f"baselines/{name}.toml")), SCENARIOS[name]
    null = design.scenarios["reference"].model_dump(exclude_unset=True) | {
        "mean": dict.fromkeys(design.arms, usual)
    }
    effect = null | {"mean": null["mean"] | {design.arms[-1]: better}}
    settings = design.to_dict() | {"directory": design.directory, "scenarios": {"none": null, "one": effect}}
    design = bb.Design(**settings | {"control": "A", "stopping": {"superiority": THRESHOLDS[name]}})
    for scenario, figure in (("none", "type I error"), ("one", "chance of a winner")):
        (quick, failed), (long, _) = (
            winners(design, trials, scenario, standard) for standard in (QUICK, LONG)
        )
        gap = quick.astype(float) - long
        print(
            f"{name}, {figure}: {quick.mean():.4f} against {long.mean():.4f}; "
            f"difference {gap.mean():+.4f} ± {gap.std() / np.sqrt(trials):.4f}; {failed} failed fits",
            flush=True,
        )


if __name__ == "__main__":
    for name in SCENARIOS:
        compare(name, int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
