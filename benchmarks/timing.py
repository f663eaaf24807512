"""What the benchmarks share. Machines differ, so a speed is a ratio to a peer or yardstick in the same run."""

import json
import subprocess
import sys
import time
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


def shared(name):
    """The path of real data or a yardstick. Stops with the reason where it is absent."""
    if not (SHARED / name).exists():
        sys.exit(f"Skipped: ../shared/{name} is not beside this checkout.")
    return SHARED / name


def cpu_seconds(work, repeats=3):
    """The least CPU time of several runs, all threads counted."""
    return min(_elapsed(work, time.process_time) for _ in range(repeats))


def wall_seconds(work, repeats=3):
    return min(_elapsed(work, time.perf_counter) for _ in range(repeats))


def yardstick(script, *arguments):
    """Trials per CPU second of a script in ../shared/baselines."""
    command = [sys.executable, shared(f"baselines/{script}"), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)[
        "trials_per_cpu_second"
    ]


def _elapsed(work, clock):
    start = clock()
    work()
    return clock() - start
