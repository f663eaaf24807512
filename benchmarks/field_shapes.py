"""The variety-trial model on generated trials of awkward shapes: against the truth, and against lme4.

Run with `python benchmarks/field_shapes.py [TRIALS_OF_EACH_SHAPE] [SHAPE ...]`. The comparison needs R with lme4.
"""

import io
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbandit as bb

DEVIATIONS = {
    "entry": 0.4,
    "site": 1.2,
    "year": 0.8,
    "site:year": 0.9,
    "site:year:rep": 0.25,
    "site:year:rep:block": 0.3,
    "entry:site": 0.2,
    "entry:year": 0.15,
    "entry:site:year": 0.25,
    "error": 0.5,
}
WITH_LME4 = 4
LME4 = """
suppressMessages(library(lme4))
for (path in commandArgs(TRUE)[-1]) {
  d <- read.csv(path, colClasses = c(yield = "numeric"))
  fit <- suppressMessages(suppressWarnings(lmer(as.formula(commandArgs(TRUE)[1]), d)))
  # The prediction error variance of each entry's lead over the mean of all, from the mixed-model equations.
  design <- cbind(getME(fit, "X"), getME(fit, "Z") %*% getME(fit, "Lambda"))
  precision <- crossprod(design) + Diagonal(x = c(0, rep(1, ncol(design) - 1)))
  term <- match("entry", names(ranef(fit))); at <- (getME(fit, "Gp")[term] + 2):(getME(fit, "Gp")[term + 1] + 1)
  lead <- matrix(0, ncol(design), length(at)); lead[at, ] <- diag(length(at)) - 1 / length(at)
  variance <- colSums(lead * as.matrix(solve(precision, lead))) * VarCorr(fit)$entry[1]
  effect <- ranef(fit)$entry
  write.table(data.frame(path, rownames(effect), effect[, 1], sqrt(variance)), col.names = FALSE, row.names = FALSE)
}
"""


def complete(entries, sites, years, reps):
    year, site, rep, entry = np.indices((years, sites, reps, entries)).reshape(4, -1)
    return pd.DataFrame({"year": year, "site": site, "rep": rep, "entry": entry})


def augmented(rng):
    """Ninety lines grown once, and three checks in each of six blocks."""
    blocks = [(block, entry) for block in range(6) for entry in (0, 1, 2, *range(3 + block, 93, 6))]
    return pd.DataFrame(blocks, columns=["block", "entry"]).assign(year=0, site=0, rep=0)


def partly_replicated(rng):
    """At each of three sites, a quarter of the lines are grown twice."""
    plots = complete(80, 3, 1, 2)
    return plots[(plots["rep"] == 0) | (plots["entry"] % 4 == plots["site"])].assign(rep=0)


def sparse(rng):
    """Each line is at two of six sites."""
    plots = complete(90, 6, 1, 2)
    return plots[((plots["entry"] + plots["site"]) % 6 < 2) | (plots["entry"] == 0)]


def turnover(rng):
    """Fifteen new lines every year, linked by two checks."""
    plots = complete(17, 3, 5, 2)
    return plots.assign(entry=plots["entry"] + 15 * plots["year"] * (plots["entry"] > 1))


def disconnected(rng):
    plots = complete(15, 4, 2, 2)
    return plots.assign(entry=plots["entry"] + 15 * (plots["site"] > 1))


def on_farm(rng):
    """Three of twelve varieties on each of eighty farms, once each."""
    farms = [(site, entry) for site in range(80) for entry in rng.choice(12, 3, replace=False)]
    return pd.DataFrame(farms, columns=["site", "entry"]).assign(year=0, rep=0)


def full(*shape):
    return lambda rng: complete(*shape)


EVERY = "site year site:year site:year:rep entry:site entry:year entry:site:year"
# A shape's plots, the terms besides the entry that lme4 is given, and the deviations that differ from the usual.
SHAPES = {
    "one trial": (full(25, 1, 1, 3), "rep", {}),
    "one site": (full(25, 1, 4, 3), "year year:rep entry:year", {}),
    "one year": (full(25, 5, 1, 2), "site site:rep entry:site", {}),
    "no replicates": (full(25, 4, 3, 1), "site year site:year entry:site entry:year", {}),
    "augmented": (augmented, "block", {}),
    "partly replicated": (partly_replicated, "site entry:site", {}),
    "sparse": (sparse, "site site:rep entry:site", {}),
    "turnover": (turnover, EVERY, {}),
    "disconnected": (disconnected, EVERY, {}),
    "on farm": (on_farm, "site", {}),
    "two entries": (full(2, 5, 3, 3), EVERY, {}),
    "four entries": (full(4, 1, 1, 4), "rep", {}),
    "equal entries": (full(25, 3, 2, 2), EVERY, {"entry": 0}),
    "no interaction": (full(25, 3, 2, 2), EVERY, dict.fromkeys(EVERY.split()[3:], 0)),
    "precise": (full(25, 3, 2, 2), EVERY, {"error": 0.002}),
    "sites dominate": (full(12, 4, 2, 2), EVERY, {"site": 200}),
    "outliers": (full(25, 3, 2, 2), EVERY, {"tails": 2.5}),
    "tiny units": (full(25, 3, 2, 2), EVERY, {"unit": 1e-9}),
    "huge units": (full(25, 3, 2, 2), EVERY, {"unit": 1e9}),
}


def grown(plots, changes, rng):
    """Yields, and each entry's true lead: what stays with it in all its trials is part of that."""
    sd, plots = DEVIATIONS | changes, plots.reset_index(drop=True)
    value = 8 + sd["error"] * rng.standard_t(sd.get("tails", 1e6), len(plots))
    truth = np.zeros(len(plots))
    for term in (term.split(":") for term in list(DEVIATIONS)[:-1] if term.split(":")[-1] in plots):
        level = plots.groupby(term).ngroup()
        effect = rng.normal(0, sd[":".join(term)], level.max() + 1)[level]
        value += effect
        truth += effect * ("entry" in term and level.max() + 1 == plots["entry"].nunique())
    named, unit = plots.map(lambda code: f"n{code:03}"), sd.get("unit", 1)
    truth = pd.Series(unit * truth).groupby(named["entry"]).first()
    return named.assign(**{"yield": unit * value}), truth - truth.mean()


def by_lme4(frames, terms):
    formula = "yield ~ " + " + ".join(f"(1|{term})" for term in ["entry", *terms.split()])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{number}.csv" for number in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, index=False)
        printed = subprocess.run(["Rscript", "-e", LME4, formula, *paths], capture_output=True, check=True)
    return pd.read_csv(io.BytesIO(printed.stdout), sep=" ", names=["path", "entry", "effect", "sd"])


def study(name, trials):
    layout, terms, changes = SHAPES[name]
    rng, frames, found, start = np.random.default_rng(list(name.encode())), [], [], time.process_time()
    for seed in range(trials):
        frame, truth = grown(layout(rng), changes, rng)
        effect = bb.analyse_field(frame, seed=seed).posterior.effect
        lead = effect - effect.mean(axis=1, keepdims=True)
        low, high = np.quantile(lead, [0.025, 0.975], axis=0)
        frames.append(frame)
        found.append((lead.mean(axis=0), lead.std(axis=0), truth, ((low < truth) & (truth < high)).mean()))
    covered = np.array([trial[3] for trial in found])
    line = f"{name:18} {(time.process_time() - start) / trials:5.2f} "
    line += f"{covered.mean():7.1%} ± {100 * covered.std() / trials**0.5:3.1f}"
    if shutil.which("Rscript"):
        theirs = by_lme4(frames[:WITH_LME4], terms)
        ours, sd, truth = (np.concatenate([trial[part] for trial in found[:WITH_LME4]]) for part in range(3))
        with np.errstate(all="ignore"):
            line += f" {np.corrcoef(ours, theirs['effect'])[0, 1]:12.4f}"
            line += f" {ours @ theirs['effect'] / (theirs['effect'] ** 2).sum():6.2f}"
            line += f" {sd.mean() / theirs['sd'].mean():6.2f}"
            line += f" {np.std(ours - truth) / np.std(theirs['effect'] - truth):6.2f}"
    print(line, flush=True)


if __name__ == "__main__":
    print("Each entry's lead over the mean of all. The last four columns compare with lme4, three as ratios.")
    print("shape              CPU s  95% intervals  correlation  slope  width  error")
    for name in sys.argv[2:] or SHAPES:
        study(name, int(sys.argv[1]) if len(sys.argv) > 1 else 30)
