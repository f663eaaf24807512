"""Trials per CPU second, as a ratio to the draws yardstick in the same run."""

import tempfile
from pathlib import Path
from statistics import geometric_mean

import tomlkit
from timing import cpu_seconds, shared, yardstick

import bayesbandit as bb

REPLICATES = 20_000


def harder_designs():
    lag = bb.Design.from_file(shared("reference/designs/four_arm_lag.toml"))
    normal = bb.Design.from_file(shared("reference/designs/three_arm_normal.toml"))
    rare = {"A": 0.03, "B": 0.02, "C": 0.03, "D": 0.04}
    narrow = {"equivalence": {"probability": 0.9, "margin": 0.02}}
    common = {arm: 1 - rate for arm, rate in rare.items()}
    yield "rates of 3%", lag.replace(scenarios={"reference": {"mean": rare}}, stopping=narrow)
    yield "rates of 97%", lag.replace(scenarios={"reference": {"mean": common}}, stopping=narrow)
    yield (
        "binary, 10 an arm at first",
        lag.replace(looks={"observed": [40, 80, 120, 160], "randomised": None}),
    )
    yield "normal, 10 an arm at first", normal.replace(looks={"observed": [30, 60, 90, 120]})


def ratio(name, design):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "design.toml").write_text(tomlkit.dumps(design.to_dict()))
        theirs = yardstick("trial_draws.py", path, 150)
    ours = REPLICATES / cpu_seconds(
        lambda: bb.simulate(design, REPLICATES, 1, scenario="reference", workers=1)
    )
    print(f"{name:28} {ours:9,.0f} trials/s   yardstick {theirs:4.0f}   ratio {ours / theirs:4.0f}")
    return ours / theirs


if __name__ == "__main__":
    paths = sorted(shared("reference/designs").glob("*.toml"))
    print(f"Geometric mean: {geometric_mean([ratio(p.stem, bb.Design.from_file(p)) for p in paths]):.0f}")
    for name, design in harder_designs():
        ratio(name, design)
