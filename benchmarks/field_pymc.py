"""The fast path against NUTS on `models/variety_trial.py`, passed in as a user's own model would be.

Run with `python benchmarks/field_pymc.py`.
"""

import time

import numpy as np
from timing import shared

import bayesbandit as bb

if __name__ == "__main__":
    results = []
    for model in (None, "bayesbandit.models.variety_trial:variety_trial"):
        start = time.process_time()
        analysis = bb.analyse_field(shared("data/john_alpha.csv"), model=model, seed=1)
        results.append(analysis.ranking().sort_index())
        print(f"{analysis.posterior.method}: {time.process_time() - start:.1f} s of CPU")
    fast, stated = results
    print(
        f"largest gap in an effect: {np.max(abs(stated['effect'] - fast['effect']) / fast['sd']):.3f} of its sd"
    )
    print(f"ratio of sds: {np.min(stated['sd'] / fast['sd']):.3f} to {np.max(stated['sd'] / fast['sd']):.3f}")
    print(f"largest gap in P(best): {np.max(abs(stated['prob_best'] - fast['prob_best'])):.3f}")
