"""Simulating designs with PyMC models, against refitting with nutpie: speed, accuracy, compiling and memory.

python benchmarks/sampled_speed.py [--memory] [DESIGN ...]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm
from pytensor.graph.replace import graph_replace
from sampled_models import DESIGN
from scipy.special import expit, logit
from timing import cpu_seconds, shared, yardstick

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams
from bayesbandit.trial.modelling import model_for

TRIALS, DATA_SETS, LONG_RUN = 2048, 4, 25_000


def design_file(name, folder):
    if name in ("logistic", "borrowing"):
        return shared(f"baselines/{name}.toml")
    path = Path(folder) / f"{name}.toml"
    path.write_text(DESIGN.format(file=Path(__file__).with_name("sampled_models.py").resolve(), name=name))
    return path


def participants(design, size, rng):
    scenario = design.scenarios["reference"]
    arm = rng.integers(len(design.arms), size=size)
    columns = {name: rng.normal(size=size) for name in scenario.covariates}
    score = logit([scenario.mean[name] for name in design.arms])[arm]
    score += sum(covariate.effect * columns[name] for name, covariate in scenario.covariates.items())
    return {"arm": arm, "outcome": rng.binomial(1, expit(score)) * 1.0, **columns}


def errors_of_prob_best(design):
    """RMS errors against a long run of nutpie: ours, and that of the long run's first 1,000 draws."""
    model, rng, arms = model_for(design), np.random.default_rng(1), len(design.arms)
    with pm.Model(coords={"arm": design.arms}) as reference:
        data = {name: pm.Data(f"{name}_", values) for name, values in participants(design, 9, rng).items()}
        model.source.function(**data)
        chance = reference.observed_RVs[0].owner.inputs[-1]
        rates = [graph_replace(chance, {data["arm"]: 0 * data["arm"] + arm}) for arm in range(arms)]
        pm.Deterministic("rates", pm.math.stack([rate.mean() for rate in rates]))
    compiled, ours, short = nutpie.compile_pymc_model(reference), [], []
    for size in design.looks.counts * DATA_SETS:
        table = participants(design, size, rng)
        with_data = compiled.with_data(
            **{f"{name}_": values.astype(data[name].dtype) for name, values in table.items()}
        )
        tree = nutpie.sample(
            with_data, chains=1, draws=LONG_RUN, seed=1, target_accept=0.9, progress_bar=False
        )
        best = np.eye(arms)[tree["posterior"]["rates"].to_numpy()[0].argmax(axis=1)]
        copies = {name: np.tile(values, (8, 1)) for name, values in table.items()}
        rows = Rows(copies.pop("arm"), copies.pop("outcome"), copies, {"arm": design.arms})
        posterior = model.posterior(rows, Streams.of(len(ours), 8), "simulation")
        ours.append(posterior.prob_best(np.ones((8, arms), bool)) - best.mean(axis=0))
        short.append(best.reshape(-1, 1000, arms).mean(axis=1) - best.mean(axis=0))
    return np.sqrt(np.mean(np.square(ours))), np.sqrt(np.mean(np.square(short)))


def measure(name, path, memory):
    design = bb.Design.from_file(path)

    def simulate(trials):
        return bb.simulate(design, trials, seed=1, scenario="reference", workers=1)

    start = time.process_time()
    simulate(256)
    first = time.process_time() - start
    if memory:
        bb.simulate(design, 10_000, seed=1, scenario="reference")
        print(
            f"{name}: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB after 10,000 trials"
        )
        return
    ours, theirs = TRIALS / cpu_seconds(lambda: simulate(TRIALS), 2), yardstick("pymc_refit.py", path, 10)
    error, short_error = errors_of_prob_best(design)
    print(
        f"{name}: {ours:.0f} trials a CPU second against {theirs:.2f}, {ours / theirs:.0f} times; "
        f"compiling {first - 256 / ours:.1f} s; RMS error of P(best) {error:.4f} against {short_error:.4f}",
        flush=True,
    )


if __name__ == "__main__":
    names = [argument for argument in sys.argv[1:] if argument != "--memory"]
    with tempfile.TemporaryDirectory() as folder:
        for name in names or (
            "logistic",
            "borrowing",
            "interaction",
            "smoothed_doses",
            "two_spreads",
            "probit",
        ):
            measure(name, design_file(name, folder), "--memory" in sys.argv)
