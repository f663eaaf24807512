"""A ledger means the same to every later release."""

import json
import shutil
from pathlib import Path

import pytest

import bayesbandit as bb
from bayesbandit.conduct import enrolment, protocol
from bayesbandit.conduct.ledger import Ledger
from bayesbandit.core.errors import InputError
from bayesbandit.core.settings import Settings

KEPT = Path(__file__).with_name("format_1")
EXPECTED = json.loads((KEPT / "expected.json").read_text())
BODIES = {
    "start": "format protocol state rehearsal opened release",
    "amendment": "reason protocol state",
    "enrolment": "id serial period covariates arm probabilities uniform block",
    "outcome": "id outcome status spelling counts",
    "correction": "id reason covariates outcome spelling counts",
    "withdrawal": "id reason exclude_data counts",
    "look": "through passed answers decision state analysis elapsed reason release",
    "override": "reason choice state",
}


@pytest.fixture
def kept(tmp_path):
    return lambda name: bb.Trial(shutil.copy(KEPT / f"{name}.ledger", tmp_path))


@pytest.mark.parametrize("name", EXPECTED)
def test_old_ledgers_open_and_replay(kept, name):
    trial, expected = kept(name), EXPECTED[name]
    verified = trial.verify(expected["digest"])
    assert verified.refitted == (0 if name == "survival" else verified.looks)
    assert vars(trial.status()).items() >= expected.items()
    assert len(trial.participants()) == expected["enrolled"]


def test_they_hold_every_kind_of_entry(kept):
    found = {}
    for name in EXPECTED:
        with Ledger(kept(name).path).reading() as pages:
            for entry in pages.since():
                found.setdefault(entry.kind, set()).update(entry.body)
    assert found == {kind: set(keys.split()) for kind, keys in BODIES.items()}


def test_an_old_ledger_goes_on_in_its_strata(kept):
    trial = kept("controlled")
    assert not trial.enrol("007").new
    for number, site in enumerate(["NORTH", "1,0", "süd"] * 4):
        assert not trial.enrol(f"new {number}", site=site).notes
        trial.record(f"new {number}", "alive" if number % 3 else "died")
    assert trial.look().to_dict()["decision"]["look"] == 4
    assert trial.verify().looks == 4


def test_every_key_of_the_design_is_stored(start):
    def left_to_default(table):
        inner = [left_to_default(value) for _, value in table if isinstance(value, Settings)]
        return (type(table).model_fields.keys() - table.model_fields_set).union(*inner)

    trial = start(control="a", stopping={"futility": {"probability": 0.9, "margin": 0.1}})
    design = trial.history().protocol.design
    assert left_to_default(design) == {"scenarios"}
    assert (design.model.source, design.model.prior) == ("beta-bernoulli", {"a": 1, "b": 1})
    assert (design.allocation.rule, design.allocation.power) == ("thompson", 0.5)
    assert trial.design.stopping.inferiority is None


def test_other_defaults_do_not_change_a_running_trial(start, fill, monkeypatch):
    tables = {"control": "a", "allocation": {"blocks": 3, "strata": ["site"]}}
    trials = start(**tables), start(**tables)
    for trial in trials:
        people = trial.enrol_many({"id": range(30), "site": "North"})
        outcomes = [one.arm != "b" and place % 3 > 0 for place, one in enumerate(people)]
        trial.record_many({"id": range(30), "outcome": outcomes})
    before = trials[0].look().to_dict()
    assert before["decision"]["verdicts"] == {"b": "inferior"}
    monkeypatch.setattr(bb.Design, "control_rule", property(lambda self: self.allocation.control or 0.7))
    monkeypatch.setattr(bb.Design, "inferiority", lambda self, _: self.stopping.inferiority or 0)
    monkeypatch.setattr(bb.Design, "model_name", property(lambda self: self.model.source or "logistic"))
    monkeypatch.setattr(enrolment, "label_key", str.upper)
    assert bb.Trial(trials[0].path).verify().refitted == 1
    assert bb.Trial(trials[1].path).look().to_dict() == before


def test_an_upgrade_that_changes_a_ready_model_needs_an_amendment(start, monkeypatch):
    trial = start(outcome={"kind": "count", "better": "lower"})
    assert len(trial.status().notes) == 2
    monkeypatch.setattr(protocol, "_read_code", lambda _: {"sha256": "other", "text": ""})
    with pytest.raises(InputError, match="negative_binomial.py, has changed.*amend"):
        trial.look(final=True, reason="early")
    trial.amend(trial.design, reason="upgraded")
    assert len(trial.status().notes) == 2
