"""Off-policy evaluation of a million logged rows, from Python and from the command line."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from timing import cpu_seconds

import bayesbandit as bb

ROWS, ARMS = 1_000_000, 5
rng = np.random.default_rng(1)
log = pd.DataFrame(rng.normal(size=(ROWS, ARMS)), columns=(context := [f"x{index}" for index in range(ARMS)]))
shares, logger = softmax(log.to_numpy(), axis=1), softmax(-0.3 * log.to_numpy(), axis=1)
arm = (rng.random((ROWS, 1)) > logger.cumsum(axis=1)[:, :-1]).sum(axis=1)
log["target"], log["probability"] = shares[np.arange(ROWS), arm], logger[np.arange(ROWS), arm]
log["arm"], log["zone"] = arm, rng.choice(list("abcdefgh"), ROWS)
log["reward"] = (rng.random(ROWS) < 0.1 * log["target"]).astype(int)
agent = bb.Agent(ARMS, bb.GaussianLinear(context), seed=1)
agent.observe(arm[:500], log["reward"][:500], log[:500])

for name, work in {
    "a column of probabilities": lambda: bb.evaluate(log, "target"),
    "every method, with 5 features": lambda: bb.evaluate(log, pd.DataFrame(shares), context=context),
    "and by 8 groups": lambda: bb.evaluate(log, pd.DataFrame(shares), context=context, by="zone"),
    "a linear Thompson agent as the target": lambda: bb.evaluate(log, agent),
}.items():
    print(f"{name:42}{cpu_seconds(work, 1):6.1f} CPU s", flush=True)

with tempfile.TemporaryDirectory() as folder:
    log[["reward", "probability", "target"]].to_csv(path := Path(folder, "log.csv"), index=False)
    start = time.perf_counter()
    command = [sys.executable, "-m", "bayesbandit", "evaluate", path, "--target", "target", "--json"]
    subprocess.run(command, check=True, capture_output=True)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{'the command, on a CSV file':42}{cpu:6.1f} CPU s, {time.perf_counter() - start:.1f} s in all")
