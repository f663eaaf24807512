"""What adaptive allocation would have gained on the soybeans and the oats.

Run with `python benchmarks/field_replay.py [REPLICATES]`.
"""

import sys
import time

from timing import shared

import bayesbandit as bb

CASES = (
    ("gauch_soy", {"keep": 3, "rep": "none"}),
    ("edwards_oats", {"keep": 0.33}),
    ("edwards_oats", {"keep": 0.33, "simulate": 4}),
)

if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name, options in CASES:
        start = time.perf_counter()
        replay = bb.replay_seasons(shared(f"data/{name}.csv"), replicates=replicates, seed=1, **options)
        print(
            f"\n{name} {options}: {time.perf_counter() - start:.0f} s; error between seasons {replay.season_error:.2f}"
        )
        print(replay.summary()[["equal", "adaptive", "gain", "gain_mcse"]].round(3))
