"""The fast path against NUTS on `models/variety_trial.py`, passed in as a user's own model would be.

Run with `python benchmarks/field_pymc.py [DATA_SET ...]`.
"""

import sys
import time

from timing import shared

import bayesbandit as bb

STATED = "bayesbandit.models.variety_trial:variety_trial"


def compare(name):
    path, start = shared(f"data/{name}.csv"), time.process_time()
    stated = bb.analyse_field(path, model=STATED, seed=1)
    print(f"{name}, {len(stated.harvest):,} plots: {time.process_time() - start:.0f} s of CPU with compiling")
    print("  " + ", ".join(f"{key} {value:.4g}" for key, value in stated.posterior.diagnostics.items()))
    fast = bb.analyse_field(path, draws=4000, seed=1)
    for table in ("ranking", "by_site"):
        ours, theirs = (getattr(analysis, table)().sort_index() for analysis in (stated, fast))
        gap, ratio = (
            abs(ours["adjusted_mean"] - theirs["adjusted_mean"]) / theirs["sd"],
            ours["sd"] / theirs["sd"],
        )
        chances = abs(ours[["prob_best", "prob_top"]] - theirs[["prob_best", "prob_top"]])
        print(
            f"  {table}: means within {gap.max():.2f} sd, sds {ratio.min():.2f} to {ratio.max():.2f} times as large, "
            f"chances within {chances.max().max():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("john_alpha", "besag_met", "edwards_oats"):
        compare(name)
