"""Does a ledger keep every acknowledged entry through SIGKILL, a full disk and eight writers at once?

    python benchmarks/conduct_durability.py [--kills 200] [--limits 40] [--each 250] [--small-disk FOLDER]

Without a small disk to fill, a limit on the size of a worker's files stands in for one. Needs fork.
"""

import argparse
import itertools
import json
import os
import random
import resource
import signal
import tempfile
import time
import traceback
from pathlib import Path

import bayesbandit as bb

DESIGN = bb.Design(
    arms=["a", "b", "c"],
    outcome={"kind": "binary", "better": "higher"},
    looks={"every": 50, "max": 45_000},
    allocation={"blocks": 6, "strata": ["site"]},
    stopping={"superiority": 1, "inferiority": 0},
)


def fork(work, *arguments):
    """Runs the work in a child, which acknowledges each finished step on a pipe."""
    reader, writer = os.pipe()
    if pid := os.fork():
        os.close(writer)
        return pid, reader
    try:
        work(lambda *step: os.write(writer, json.dumps(step).encode() + b"\n"), *arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def finish(pid, reader, allowed=0):
    with os.fdopen(reader) as pipe:
        steps = [json.loads(line) for line in pipe]
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == allowed
    return steps


def coordinate(acknowledge, path, name):
    """Enrols and records, singly and in lists, and takes the looks."""
    trial = bb.Trial(path)
    for number in itertools.count():
        ids = [f"{name}-{number}-{i}" for i in range(1 if number % 3 else 5)]
        for one in (
            trial.enrol_many({"id": ids, "site": number % 2}) if ids[1:] else [trial.enrol(ids[0], site=0)]
        ):
            acknowledge("arm", one.id, one.arm)
        outcome = number % 2
        trial.record_many({"id": ids, "outcome": outcome}) if ids[1:] else trial.record(ids[0], outcome)
        for id in ids:
            acknowledge("outcome", id, outcome)
        if number % 4 == 0 and (status := trial.status()).look_due:
            trial.look()
            acknowledge("look", status.looks_taken + 1, None)


def check(trial, steps):
    """Every acknowledged step is there once and unchanged, no list is half there, and the ledger verifies."""
    verified, people = trial.verify(), trial.participants().set_index("id")
    assert people.index.is_unique
    known = people[["arm", "outcome"]].to_dict()
    for what, key, value in steps:
        assert key <= verified.looks if what == "look" else known[what][key] == value, (what, key)
    lists = people.groupby(people.index.str.rsplit("-", n=1).str[0]).outcome
    assert set(lists.size()) <= {1, 5}
    assert ((lists.count() == 0) | (lists.count() == lists.size())).all()
    return f"{len(steps):,} acknowledged steps all kept; {verified.entries:,} entries and {verified.looks} looks verify"


def warmed(path):
    """A trial whose first look has been taken here, so that the children need load nothing."""
    trial, ids = bb.Trial.start(DESIGN, path), [f"first-{i // 5}-{i}" for i in range(50)]
    trial.enrol_many({"id": ids, "site": 0})
    trial.record_many({"id": ids, "outcome": 0})
    trial.look()
    return trial


def kills(folder, count):
    trial, steps, rng, mid_write = warmed(folder / "killed.ledger"), [], random.Random(1), 0
    for name in range(count):
        pid, reader = fork(coordinate, trial.path, name)
        steps.append(json.loads(b"".join(iter(lambda reader=reader: os.read(reader, 1), b"\n"))))
        time.sleep(rng.uniform(0, 0.04 if name % 4 else 0.5))
        os.kill(pid, signal.SIGKILL)
        steps += finish(pid, reader, -signal.SIGKILL)
        # An idle journal begins with zeros.
        journal = Path(f"{trial.path}-journal")
        mid_write += journal.exists() and any(journal.read_bytes()[:28])
    print(f"SIGKILL {count} times, {mid_write} of them inside a write: {check(trial, steps)}")


def until_full(acknowledge, path, name, limit):
    if limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        coordinate(acknowledge, path, name)
    except bb.LedgerError as error:
        assert "full" in str(error), error


def full_disk(folder, count, real):
    trial, steps, rng = warmed(folder / "full.ledger"), [], random.Random(2)
    for name in range(count):
        room, filler = rng.randrange(90_000 if real else 30_000), folder / "filler"
        if real:
            disk = os.statvfs(folder)
            assert disk.f_bavail * disk.f_frsize < 2**27, "the disk is not small"
            filler.write_bytes(bytes(max(disk.f_bavail * disk.f_frsize - room, 0)))
        steps += finish(
            *fork(until_full, trial.path, name, None if real else trial.path.stat().st_size + room)
        )
        filler.unlink(missing_ok=True)
    print(f"{'Disk full' if real else 'File size limit hit'} {count} times: {check(trial, steps)}")


def enrol_in_a_crowd(acknowledge, path, name, each):
    trial = bb.Trial(path)
    for number in range(each):
        # Every fifth id is tried by all the processes.
        one = trial.enrol(f"{name if number % 5 else 'shared'}-{number}-0", site=number % 2)
        acknowledge("arm", one.id, one.arm, one.new)


def crowd(folder, each):
    trial = bb.Trial.start(DESIGN, folder / "crowded.ledger")
    workers = [fork(enrol_in_a_crowd, trial.path, name, each) for name in range(8)]
    steps = [step for worker in workers for step in finish(*worker)]
    assert sum(new for *_, new in steps) == len({id for _, id, *_ in steps}) == trial.status().enrolled
    print(f"8 processes at once: {check(trial, [step[:3] for step in steps])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--kills", 200), ("--limits", 40), ("--each", 250)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--small-disk", type=Path, help="a folder on a disk of a few MB, which is filled")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kills(Path(scratch), given.kills)
        crowd(Path(scratch), given.each)
    with tempfile.TemporaryDirectory(dir=given.small_disk) as scratch:
        full_disk(Path(scratch), given.limits, real=given.small_disk is not None)
