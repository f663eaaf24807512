"""The six reference designs against adaptr's figures, in combined standard errors."""

import json
import sys

from timing import shared

import bayesbandit as bb

REPLICATES = 200_000


def distances(ours, theirs, prefix=""):
    for key, value in theirs.items():
        if isinstance(value, dict) and "estimate" in value:
            error = (value["mcse"] ** 2 + ours[key].mcse ** 2) ** 0.5
            yield prefix + key, (ours[key].estimate - value["estimate"]) / (error or 1e-12)
        elif isinstance(value, dict):
            yield from distances(ours[key], value, f"{prefix}{key}.")


if __name__ == "__main__":
    worst = 0.0
    for path in sorted(shared("reference/designs").glob("*.toml")):
        ours = bb.simulate(path, REPLICATES, seed=1, scenario="reference")["reference"]
        name, distance = max(
            distances(ours, json.loads(path.with_suffix(".json").read_text())), key=lambda x: abs(x[1])
        )
        print(f"{path.stem:26} furthest: {name} at {distance:+.1f} standard errors")
        worst = max(worst, abs(distance))
    sys.exit(int(worst > 4))
