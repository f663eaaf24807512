"""Every feature, on a small and a large generated input, through Python and through the command line.

    python benchmarks/survey.py [WORD ...]      # only the cases whose name holds one of the words

Python is timed in one process, on the second call. A command is timed from start to exit, with its peak memory.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit

import bayesbandit as bb

RNG = np.random.default_rng(20)


def design_file(arms, looks, kind="binary", per_arm=300, **tables):
    names = [f"arm{index}" for index in range(arms)]
    means = dict(zip(names, np.linspace(0.35, 0.42, arms).tolist(), strict=True))
    scenario = {"mean": means} | ({"sd": 0.5} if kind == "normal" else {}) | tables.pop("scenario", {})
    size = max(arms * per_arm // looks, 1) * looks
    settings = {"arms": names, "outcome": {"kind": kind, "better": "higher"}, **tables}
    settings |= {"looks": {"every": size // looks, "max": size}, "scenarios": {"s": scenario}}
    (path := Path(f"design{len(list(Path().glob('design*')))}.toml")).write_text(tomlkit.dumps(settings))
    return path


def patients(arms, rows):
    table = {"id": np.arange(rows), "arm": [f"arm{index}" for index in RNG.integers(arms, size=rows)]}
    table |= {"outcome": (RNG.random(rows) < 0.4).astype(int), "age": RNG.normal(60, 10, rows).round(1)}
    pd.DataFrame(table).to_csv(path := Path(f"patients{arms}x{rows}.csv"), index=False)
    return path


def simulate(arms, looks, replicates=2000, **tables):
    path = design_file(arms, looks, **tables)
    design = bb.Design.from_file(path)
    python = partial(bb.simulate, design, replicates, 1, scenario="s")
    return python, ["simulate", path, "--replicates", replicates, "--scenario", "s"]


def report(arms, looks):
    path = design_file(arms, looks, control="arm0")
    command = ["simulate", path, "--replicates", 2000, "--report", "page.html", "--force"]
    return lambda: bb.write_report(bb.simulate(path, 2000, 1), "page.html", overwrite=True), command


def calibrate(arms, looks):
    path = design_file(arms, looks, control="arm0")
    return partial(bb.calibrate, path, precision=0.004, seed=1), ["calibrate", path, "--precision", 0.004]


def sweep(points):
    path, means = design_file(3, 5), np.linspace(0.35, 0.5, points).round(3).tolist()
    command = ["sweep", path, "--vary", f"mean.arm2={','.join(map(str, means))}", "--replicates", 2000]
    return partial(bb.sweep, path, {"mean.arm2": means}, replicates=2000, seed=1), command


def analyse(arms, rows, **tables):
    design, data = design_file(arms, 5, control="arm0", **tables), patients(arms, rows)
    return lambda: bb.analyse(design, data).to_dict(), ["analyse", design, data]


def ledger(step, rows):
    design, path = design_file(4, 2, per_arm=rows), Path(f"{step}{rows}.ledger")
    trial, ids = bb.Trial.start(design, path), iter(range(rows, 2 * rows))
    trial.enrol_many([str(number) for number in range(rows)])
    trial.record_many({"id": range(rows), "outcome": RNG.integers(2, size=rows)})
    if step == "enrol":
        return lambda: trial.enrol(str(next(ids))), ["trial", "enrol", path, "another"]
    return getattr(trial, step), ["trial", step, path]


def field(entries, sites, years):
    index = pd.MultiIndex.from_product([range(years), range(sites), range(2), range(entries)])
    plots = index.to_frame(index=False, name=["year", "site", "rep", "entry"])
    effects = RNG.normal(size=entries)[plots["entry"]] + 3 * RNG.normal(size=sites)[plots["site"]]
    plots["yield"] = (50 + effects + RNG.normal(0, 2, len(plots))).round(2)
    plots.to_csv(path := Path(f"plots{entries}.csv"), index=False)
    return partial(bb.analyse_field, path, seed=1), ["field", "analyse", path]


def evaluate(rows):
    log = pd.DataFrame(
        {"arm": RNG.integers(4, size=rows), "probability": 0.25, "x": RNG.normal(size=rows).round(3)}
    )
    log["reward"], log["target"] = (RNG.random(rows) < 0.1).astype(int), 0.1 + 0.1 * log["arm"]
    log.to_csv(path := Path(f"log{rows}.csv"), index=False)
    return partial(bb.evaluate, log, "target"), ["evaluate", path, "--target", "target"]


def agent(arms, features=0, model=None, steps=1000):
    player = bb.Agent(arms, model(features) if features else bb.BetaBernoulli(), seed=1)
    contexts = RNG.normal(size=(steps, features)) if features else [None] * steps
    rewards = RNG.integers(2, size=steps).tolist()
    return lambda: [player.update(player.choose(x), y) for x, y in zip(contexts, rewards, strict=True)], None


def compare(arms):
    world = bb.BernoulliArms(arms)
    agents = {"thompson": bb.Agent(world.arms, bb.BetaBernoulli())}
    return partial(bb.compare, agents, world, horizon=1000, replicates=1000, seed=1), None


AGE = {"covariates": {"age": {"distribution": "normal", "effect": 0.4}}}
ADJUSTED = {"model": {"covariates": ["age"]}}
CASES = {
    "simulate 2,000 trials: 2 arms, 5 looks": partial(simulate, 2, 5),
    "simulate 2,000 trials: 50 arms, 5 looks": partial(simulate, 50, 5),
    "simulate 2,000 trials: 2 arms, 200 looks": partial(simulate, 2, 200),
    "simulate 2,000 trials: 4 normal arms, 200 looks, by period": partial(
        simulate, 4, 200, kind="normal", model={"adjust": "period"}
    ),
    "simulate 2,000 trials: 4 arms, drift, 1,200 participants": partial(
        simulate, 4, 5, scenario={"drift": 0.1}
    ),
    "simulate 2,000 trials: 4 arms, drift, 12,000 participants": partial(
        simulate, 4, 5, per_arm=3000, scenario={"drift": 0.1}
    ),
    "simulate 500 trials: PyMC, 3 arms, 300 participants": partial(
        simulate, 3, 4, 500, per_arm=100, scenario=AGE, **ADJUSTED
    ),
    "simulate 500 trials: PyMC, 3 arms, 3,000 participants": partial(
        simulate, 3, 4, 500, per_arm=1000, scenario=AGE, **ADJUSTED
    ),
    "report: 2 arms": partial(report, 2, 5),
    "report: 12 arms": partial(report, 12, 5),
    "calibrate to ±0.4%: 2 arms, 5 looks": partial(calibrate, 2, 5),
    "calibrate to ±0.4%: 8 arms, 10 looks": partial(calibrate, 8, 10),
    "sweep: 3 scenarios": partial(sweep, 3),
    "sweep: 30 scenarios": partial(sweep, 30),
    "analyse: 2 arms, 500 rows": partial(analyse, 2, 500),
    "analyse: 50 arms, 200,000 rows": partial(analyse, 50, 200_000),
    "analyse: PyMC, 500 rows": partial(analyse, 3, 500, **ADJUSTED),
    "analyse: PyMC, 20,000 rows": partial(analyse, 3, 20_000, **ADJUSTED),
    **{
        f"trial {step}: {rows:,} participants": partial(ledger, step, rows)
        for step in ("enrol", "status", "verify")
        for rows in (500, 50_000)
    },
    "field analyse: 20 entries, 240 plots": partial(field, 20, 3, 2),
    "field analyse: 300 entries, 24,000 plots": partial(field, 300, 10, 4),
    "evaluate: 10,000 rows": partial(evaluate, 10_000),
    "evaluate: 1,000,000 rows": partial(evaluate, 1_000_000),
    "agent, 1,000 steps: 2 arms": partial(agent, 2),
    "agent, 1,000 steps: 50 arms": partial(agent, 50),
    "agent, 1,000 steps: linear, 10 features": partial(agent, 10, 10, bb.GaussianLinear),
    "agent, 1,000 steps: linear, 1,000 features": partial(agent, 10, 1000, bb.GaussianLinear),
    "agent, 1,000 steps: neural, 10 features": partial(agent, 10, 10, bb.NeuralLinear),
    "agent, 1,000 steps: neural, 1,000 features": partial(agent, 10, 1000, bb.NeuralLinear),
    "compare, a million steps: 2 arms": partial(compare, 2),
    "compare, a million steps: 50 arms": partial(compare, 50),
}


def time_command(arguments):
    """Seconds and megabytes. The command reports its own peak, as a forked child would inherit this process's."""
    started = time.perf_counter()
    at_exit = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    code = f"{at_exit}; import bayesbandit.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    return time.perf_counter() - started, int(done.stdout.rpartition(b"VmHWM:")[2].split()[0]) / 1000


if __name__ == "__main__":
    print("| Case | Python (s) | Command (s) | Command (MB) |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, prepare in CASES.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            python, command = prepare()
            python()
            started = time.perf_counter()
            python()
            seconds = time.perf_counter() - started
            cells = "{:.2f} | {:.0f}".format(*time_command(command)) if command else "| "
            print(f"| {name} | {seconds:.3g} | {cells} |", flush=True)
