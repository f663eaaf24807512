"""The International Stroke Trial through a ledger, and one `enrol` command at that size and ten times it."""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from timing import shared

import bayesbandit as bb

PATIENTS = pd.read_csv(shared("data/ist.csv")).sort_values("rand_month", kind="stable", ignore_index=True)


def design(copies):
    return bb.Design(
        arms=["no aspirin", "aspirin", "heparin"],
        outcome={"kind": "binary", "better": "lower"},
        looks={"every": 1000 * copies, "max": len(PATIENTS) * copies + 100},
        allocation={"blocks": 6, "strata": ["RCONSC"]},
        stopping={"superiority": 1, "inferiority": 0},
        columns={"outcome": "OCCODE", "event": [1, 2], "non_event": [3, 4], "missing": [0, 9]},
    )


@contextmanager
def timed(what):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(
        f"{what:<66}{time.perf_counter() - wall:6.1f} s ({time.process_time() - cpu:.1f} s CPU)", flush=True
    )


def by_month(path, copies):
    trial, patients = bb.Trial.start(design(copies), path), PATIENTS.loc[PATIENTS.index.repeat(copies)]
    for _, month in patients.assign(id=range(len(patients))).groupby("rand_month"):
        trial.enrol_many(month)
        trial.record_many(month)
        while trial.status().look_due:
            trial.look()
    return trial


def one_by_one(path):
    trial, known = bb.Trial.start(design(1), path), 0
    for id, patient in enumerate(PATIENTS.itertuples()):
        trial.enrol(id, RCONSC=patient.RCONSC)
        if patient.OCCODE not in (0, 9):
            known += trial.record(id, patient.OCCODE).recorded
            if known % 1000 == 0:
                trial.look()


def enrol_command(trial):
    walls, cpus = [], []
    for number in range(7):
        wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["-m", "bayesbandit", "trial", "enrol", trial.path, f"new-{number}", "--with", "RCONSC=F"]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        walls.append(time.perf_counter() - wall)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu)
    print(f"{'  one enrol command, median of 7':<66}{sorted(walls)[3]:6.2f} s ({sorted(cpus)[3]:.2f} s CPU)")


with tempfile.TemporaryDirectory() as folder:
    for copies in (1, 10):
        with timed(f"{len(PATIENTS) * copies:,} patients a month at a time, with outcomes and 19 looks"):
            trial = by_month(Path(folder, f"{copies}.ledger"), copies)
        enrol_command(trial)
        with timed("  status"):
            bb.Trial(trial.path).status()
        with timed("  verify"):
            trial.verify()
        with timed("  conclusions, with the re-randomisation test"):
            trial.conclusions()
    with timed(f"{len(PATIENTS):,} patients one call at a time, each synced to disk"):
        one_by_one(Path(folder, "single.ledger"))
