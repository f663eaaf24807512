"""Peak memory of a million trials in each scenario, summed over the command and its workers, and start-up time."""

import subprocess
import sys
import time

import psutil
from timing import shared, wall_seconds

COMMAND = [sys.executable, "-m", "bayesbandit"]


def peak_megabytes(*arguments):
    process, peak = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        try:
            peak = max(
                peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
            )
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return peak / 1e6


if __name__ == "__main__":
    seconds = wall_seconds(lambda: subprocess.run([*COMMAND, "--help"], check=True, capture_output=True))
    print(f"--help: {seconds:.2f} s")
    million = ["simulate", shared("reference/designs/four_arm_lag.toml"), "--replicates", 10**6, "--seed", 1]
    runs = [("one scenario", ["--scenario", "reference"]), ("all six scenarios", [])]
    for name, options in runs[1:] if "--all" in sys.argv else runs[:1]:
        started = time.perf_counter()
        megabytes = peak_megabytes(*million, *options)
        print(f"A million trials, {name}: {megabytes:.0f} MB, {time.perf_counter() - started:.0f} s")
