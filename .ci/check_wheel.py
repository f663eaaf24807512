"""Build a wheel from the committed tree by way of a git URL, install it elsewhere, and use it from there."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
USE = """
import pkgutil, sys
from pathlib import Path

import bayesbandit as bb
import bayesbandit.models
from bayesbandit.fitting.resolve import READY_MODELS

for package in (bb, bayesbandit.models):
    assert Path(package.__file__).is_relative_to(sys.argv[1]), package.__file__
assert set(READY_MODELS) <= {module.name for module in pkgutil.iter_modules(bayesbandit.models.__path__)}
assert all(getattr(bb, name) is not None for name in bb.__all__)
table = {"arm": ["a", "b"] * 40, "outcome": [0, 1, 0, 1, 1, 1, 0, 0] * 10}
assert bb.fit("logistic", table, seed=1).prob_best()["b"] > 0.99
"""


def run(*command, **options):
    subprocess.run([sys.executable, *map(str, command)], check=True, **options)


with tempfile.TemporaryDirectory() as folder:
    work, site = Path(folder).resolve(), Path(folder).resolve() / "site"
    run("-m", "pip", "wheel", "-q", "--no-deps", "-w", work, f"git+{ROOT.as_uri()}")
    [wheel] = work.glob("*.whl")
    names = set(zipfile.ZipFile(wheel).namelist())
    tracked = subprocess.run(
        ["git", "ls-files", "bayesbandit"], cwd=ROOT, check=True, capture_output=True, text=True
    )
    assert set(tracked.stdout.split()) <= names, set(tracked.stdout.split()) - names
    assert "bayesbandit/py.typed" in names
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"bayesbandit"}
    run("-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel)
    outside = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site)}}
    run("-m", "bayesbandit", "new", "design.toml", **outside)
    run(
        "-m",
        "bayesbandit",
        "simulate",
        "design.toml",
        "--replicates",
        500,
        "--report",
        "report.html",
        **outside,
    )
    assert "<img" in (work / "report.html").read_text(encoding="utf-8")
    run("-c", USE, site, **outside)
print("The wheel is whole, and works outside the checkout.")
