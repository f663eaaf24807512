"""How the ledgers in format_1/ were made. Every release must read those very files, so a new format gets its own."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import bayesbandit as bb

RULES = """
def by_mean(mean):
    return abs(mean)

def never(mean):
    return 0 * mean
"""
SITES = ["North", " north", "1", "1.0", "Süd"]


def started(folder, name, seed=1, opened=None, **tables):
    design = bb.Design(**tables, directory=folder)
    return bb.Trial.start(design, folder / f"{name}.ledger", seed=seed, opened=opened)


def grow(trial, count, outcome, **columns):
    """`outcome` is a function of the arm and the place in the list."""
    first = trial.status().enrolled
    ids = [f"{number:03}" for number in range(first, first + count)]
    people = trial.enrol_many({"id": ids} | {name: np.resize(v, count) for name, v in columns.items()})
    trial.record_many({"id": ids, "outcome": [outcome(one.arm, place) for place, one in enumerate(people)]})


def amend(trial, **changes):
    trial.amend(trial.design.replace(**changes), reason="A change of plan")


def controlled(folder):
    margin = {"probability": 0.999, "margin": 0.05}
    trial = started(
        folder,
        "controlled",
        arms=["usual", "low", "high"],
        control="usual",
        outcome={"kind": "binary", "better": "lower"},
        looks={"every": 12, "max": 72},
        allocation={"blocks": 4, "strata": ["site"]},
        stopping={"futility": margin, "equivalence": margin, "predictive": {"futility": 0.001}},
        columns={"event": "died"},
    )

    def stage(count):
        grow(trial, count, lambda _, place: "alive" if place % 3 else "died", site=SITES)

    stage(14)
    trial.correct("000", "alive", covariates={"site": "Süd"}, reason="The wrong form")
    trial.correct("001", "NA", reason="Someone else's form")
    trial.withdraw("001", "002", reason="Moved")
    trial.withdraw("003", reason="Consent", exclude_data=True)
    trial.look()
    trial.override(drop="low", reason="Supply")
    amend(
        trial,
        arms=["usual", "low", "high", "new"],
        platform={"opens_after_look": {"new": 2}},
        stopping={"predictive": None, "noninferiority": margin, "winner": "graduate"},
    )
    stage(12)
    trial.look()
    trial.override(keep="low", reason="Supply is back")
    amend(trial, model={"adjust": "period"}, allocation={"control": "sqrt", "power": "n/2N"})
    stage(12)
    trial.look()
    trial.override(stop=True, select="high", reason="Another trial has reported")
    trial.override(resume=True, reason="It was retracted")
    return trial


def by_time(folder):
    (folder / "rules.py").write_text(RULES)
    trial = started(
        folder,
        "by_time",
        seed=None,
        opened="2020-01-01",
        arms=["a", "b", "c"],
        outcome={"kind": "normal", "better": "higher"},
        looks={"times": [1, 2, 3, 4, 5, 6], "max": 99},
        allocation={"blocks": 3},
        stopping={"superiority": 1, "equivalence": {"probability": 0.99, "margin": 0.01}},
    )
    own = {
        "allocation": {"rule": None, "source": "rules.py:by_mean"},
        "stopping": {"source": "rules.py:never"},
    }
    rules = [{"allocation": {"rule": rule}} for rule in ("bayes-ucb", "top-two", "exploration")]
    for changes in (*rules, own, None):
        grow(trial, 9, lambda _, place: 1.5 + place)
        trial.look()
        if changes:
            amend(trial, **changes)
    return trial


def promoted(folder):
    trial = started(
        folder,
        "promoted",
        arms=["a", "b", "c"],
        control="a",
        outcome={"kind": "binary", "better": "higher"},
        looks={"observed": [24, 48, 72]},
        stopping={"winner": "promote"},
    )
    grow(trial, 24, lambda arm, _: arm != "a")
    trial.look()
    trial.look(final=True, reason="Recruitment is too slow")
    return trial


def baskets(folder):
    trial = started(
        folder,
        "baskets",
        arms=["lung", "colon", "skin"],
        outcome={"kind": "count", "better": "higher"},
        model={"source": "poisson", "prior": {"shape": {"lung": 2}, "rate": 1}},
        looks={"observed": [9, 30]},
        stopping={"bar": 2},
    )
    grow(trial, 9, lambda arm, _: 9 if arm == "lung" else 2, basket=trial.design.arms)
    trial.look()
    return trial


def survival(folder):
    trial = started(
        folder,
        "survival",
        arms=["a", "b"],
        control="a",
        outcome={"kind": "survival", "better": "higher"},
        model={"covariates": ["age"]},
        looks={"events": [10, 20], "max": 30},
    )
    trial.enrol_many({"id": range(20), "age": np.arange(20) * 7 % 20 + 50.5})
    trial.record_many({"id": range(20), "time": range(1, 21), "status": [0, 1] * 10})
    trial.record(0, 30, status=1)
    trial.look()
    return trial


if __name__ == "__main__":
    kept, expected = Path(__file__).with_name("format_1"), {}
    kept.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for make in (controlled, by_time, promoted, baskets, survival):
            trial = make(Path(scratch))
            shutil.copyfile(trial.path, kept / trial.path.name)
            names = ("digest", "enrolled", "observed", "pending", "withdrawn", "looks_taken", "stopped")
            expected[make.__name__] = {name: getattr(trial.status(), name) for name in names}
    (kept / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
