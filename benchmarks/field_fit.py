"""The variety-trial model against lme4: agreement on five real data sets, and time on the maize.

Run with `python benchmarks/field_fit.py`. The timing of lme4 needs R with that package.
"""

import json
import resource
import shutil
import subprocess
import sys
import time

import numpy as np
from timing import shared

import bayesbandit as bb

COLUMNS = {
    "edwards_oats": {"site": "loc", "year": "year", "block": "block"},
    "barrero_maize": {"site": "loc", "year": "year", "rep": "rep"},
    "gauch_soy": {"site": "loc", "year": "year", "rep": "none"},
    "besag_met": {"site": "county", "rep": "rep", "block": "block"},
    "john_alpha": {"rep": "rep", "block": "block"},
}
LME4 = """
suppressMessages(library(lme4))
d <- read.csv(commandArgs(TRUE)[1]); d <- d[!is.na(d$yield), ]
for (name in c("gen", "loc", "year", "rep")) d[[name]] <- factor(d[[name]])
took <- system.time(lmer(yield ~ (1|gen) + (1|loc) + (1|year) + (1|loc:year) + (1|gen:loc) + (1|gen:year) +
                         (1|gen:loc:year) + (1|loc:year:rep), d))
cat(as.character(packageVersion("lme4")), took[["user.self"]] + took[["sys.self"]], took[["elapsed"]])
"""


def analyse(name, seed=1):
    return bb.analyse_field(shared(f"data/{name}.csv"), entry="gen", seed=seed, **COLUMNS[name])


def agreement():
    print("data set        correlation  slope  sd / lme4's se (least, mean, most)")
    for name in COLUMNS:
        ours = analyse(name).to_dict()["entries"]
        theirs = json.loads(shared(f"reference/fits/{name}.json").read_text())["genotypes"]
        blup, effect, width = np.array(
            [(row["blup"], ours[row["gen"]]["effect"], ours[row["gen"]]["sd"] / row["se"]) for row in theirs]
        ).T
        print(
            f"{name:15} {np.corrcoef(blup, effect)[0, 1]:11.4f} {np.polyfit(blup, effect, 1)[0]:6.3f}  "
            f"{width.min():.2f} {width.mean():.2f} {width.max():.2f}"
        )


def maize_command():
    """First, while this process is small: a child's peak memory starts from its parent's."""
    command = [
        sys.executable,
        "-m",
        "bayesbandit",
        "field",
        "analyse",
        shared("data/barrero_maize.csv"),
        "--json",
    ]
    subprocess.run(command, check=True, capture_output=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"maize, the whole command: {cpu:.1f} s of CPU, {wall:.1f} s wall, {after.ru_maxrss / 1024:.0f} MB at most\n"
    )


def maize():
    import arviz_stats

    times = []
    for seed in (1, 2, 3):
        cpu, wall = time.process_time(), time.perf_counter()
        analysis = analyse("barrero_maize", seed)
        analysis.to_dict()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
        draws = analysis.to_arviz()["posterior"].dataset
        entries = float(arviz_stats.ess(draws["entry_effect"]).min())
        variances = min(float(arviz_stats.ess(draws[name])) for name in draws if name.endswith("_sd"))
        print(
            f"maize, seed {seed}: {times[-1][0]:.2f} s of CPU, {times[-1][1]:.2f} s wall; "
            f"ArviZ's least bulk ESS {entries:.0f} for an entry, {variances:.0f} for a variance"
        )
    if not shutil.which("Rscript"):
        return print("Skipped lme4: R is not installed.")
    fit = subprocess.run(
        ["Rscript", "-e", LME4, shared("data/barrero_maize.csv")], capture_output=True, text=True
    )
    if fit.returncode:
        return print(f"Skipped lme4: {fit.stderr.strip()}")
    version, cpu, wall = fit.stdout.split()
    ours = np.median(times, axis=0)
    return print(
        f"lme4 {version}, point fit: {float(cpu):.2f} s of CPU, {float(wall):.2f} s wall; "
        f"ours takes {ours[0] / float(cpu):.2f} and {ours[1] / float(wall):.2f} of that"
    )


if __name__ == "__main__":
    maize_command()
    agreement()
    print()
    maize()
