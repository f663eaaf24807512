import itertools

import pytest

import bayesbandit as bb

PLAIN = {
    "arms": ["a", "b", "c"],
    "outcome": {"kind": "binary", "better": "higher"},
    "looks": {"observed": [30, 60, 90]},
}


@pytest.fixture
def start(tmp_path):
    """Starts a rehearsal of a three-arm binary design, with any of its tables replaced."""
    numbers = itertools.count()

    def started(seed=1, opened=None, **tables):
        design = bb.Design(**(PLAIN | tables), directory=tmp_path)
        return bb.Trial.start(design, tmp_path / f"{next(numbers)}.ledger", seed=seed, opened=opened)

    return started


@pytest.fixture
def fill():
    """Enrols so many more, and records a success for all on the `good` arms and for every third of the rest."""

    def filled(trial, count, good=()):
        first = trial.status().enrolled
        people = trial.enrol_many([f"p{number}" for number in range(first, first + count)])
        outcomes = [int(one.arm in good or place % 3 == 0) for place, one in enumerate(people)]
        trial.record_many({"id": [one.id for one in people], "outcome": outcomes})
        return people

    return filled
