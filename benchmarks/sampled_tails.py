"""Type I error and power with stopping on: the quick fits against long runs of NUTS, on the very same trials.

python benchmarks/sampled_tails.py [TRIALS [DESIGN ...]]
"""

import sys
from unittest import mock

import numpy as np
from timing import shared

import bayesbandit as bb
from bayesbandit.sampled import inference
from bayesbandit.sampled.fits import STANDARDS, Run
from bayesbandit.trial.state import Fate

LONG = STANDARDS["simulation"]._replace(
    runs=(Run(2, 400, 4096, 0.9), Run(2, 800, 8192, 0.99)),
    kept=8192,
    single=False,
    reward_rows=48,
    effective=3000,
)
SCENARIOS = {"logistic": (0.3, 0.5), "borrowing": (0.2, 0.6)}
THRESHOLDS = {"logistic": 0.99, "borrowing": 0.95}


def winners(design, trials, scenario):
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
        quick, failed = winners(design, trials, scenario)
        with mock.patch.dict(STANDARDS, simulation=LONG), mock.patch.object(inference, "MOST_FOR_LAPLACE", 0):
            long, long_failed = winners(design, trials, scenario)
        gap = quick.astype(float) - long
        print(
            f"{name}, {figure}: {quick.mean():.4f} against {long.mean():.4f}; "
            f"difference {gap.mean():+.4f} ± {gap.std() / np.sqrt(trials):.4f}; {failed} and {long_failed} failed fits",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[2:] or SCENARIOS:
        compare(name, int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
