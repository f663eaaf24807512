"""How long calibration takes, and whether calibrated designs hold their level on independent seeds.

python benchmarks/calibration.py [speed] [reference] [starters] [sampled]
"""

import sys
import tempfile
import time
from pathlib import Path

from timing import shared

import bayesbandit as bb
from bayesbandit.trial.starter import starter_design

INDEPENDENT_SEED = 20_270_104


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return (
        result,
        f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU s in this process",
    )


def shown(figure):
    return f"{figure.estimate:.2%} ({100 * figure.mcse:.2f})"


def speed():
    design = shared("reference/designs/four_arm_lag.toml")
    bb.simulate(design, 10, 1)
    result, took = timed(lambda: bb.calibrate(design, 0.05, precision=0.001, seed=1))
    print(f"four_arm_lag to ±0.1%: {took}, {result.trials:,} trials\n  {result.verdict()}")
    results = bb.simulate(Path(__file__).parents[1] / "examples/four_arms.toml", seed=1)
    with tempfile.TemporaryDirectory() as folder:
        print("The report on four_arms:", timed(lambda: bb.write_report(results, Path(folder) / "r.html"))[1])


def reference():
    """The worst null of each design again, on a seed that neither search nor confirmation saw."""
    for path in sorted(shared("reference/designs").glob("*.toml")):
        result, took = timed(lambda path=path: bb.calibrate(path, precision=0.002, seed=1))
        null = result.worst.null
        design = (
            result.design.replace(stopping={"futility": None}) if null.futility_ignored else result.design
        )
        design = design.replace(scenarios={"reference": {"mean": null.rate}})
        again = bb.simulate(design, 40_000, INDEPENDENT_SEED, scenario="null")["null"]["type_one_error"]
        print(f"{path.stem:24} target {result.target:.1%}, independent {shown(again)}; {took}", flush=True)


def starters(kinds=("binary", "normal"), counts=(2, 3, 6), replicates=10_000, **options):
    """The designs that `bayesbandit new` writes. The level is 2.5% with a control, and 5% without."""
    for kind, arms, control in ((k, n, c) for k in kinds for n in counts for c in (True, False)):
        text, took = timed(lambda given=(kind, arms, control): starter_design(*given, **options))
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "design.toml").write_text(text, encoding="utf-8")
            results = bb.simulate(path, replicates, INDEPENDENT_SEED, scenario=["null", "null_drift"])
        errors = ", under drift ".join(shown(results[name]["type_one_error"]) for name in results.scenarios)
        print(f"{kind:8} {arms} arms, {'a' if control else 'no'} control: {errors}; {took}", flush=True)


def sampled():
    """Just large enough for a normal outcome to stand in, and too small for that."""
    starters(("count", "ordinal"), (3,), 4000, size=300)
    starters(("survival",), (3,), 4000, size=430)
    starters(("survival",), (3,), 4000, size=75)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "reference", "starters"):
        {"speed": speed, "reference": reference, "starters": starters, "sampled": sampled}[part]()
