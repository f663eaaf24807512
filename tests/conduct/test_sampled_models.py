"""PyMC models, and the kinds of outcome that need one."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core.errors import DataError
from bayesbandit.report.conduct_report import write_ledger_report

MODEL = """
import pymc as pm

def adjusted(arm, outcome, age):
    effect = pm.Normal("effect", 0, 2, dims="arm")
    slope = pm.Normal("slope", 0, 1)
    pm.Bernoulli("y", logit_p=effect[arm] + slope * age, observed=outcome)
"""
TWO = {"arms": ["a", "b"], "control": "a", "looks": {"observed": [120]}}


def test_a_users_model_with_a_covariate(start, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    trial, rng = start(**TWO, model={"source": "model.py:adjusted"}), np.random.default_rng(1)
    age = rng.normal(size=120).round(2)
    people = [trial.enrol(0, age=99), *trial.enrol_many({"id": range(1, 119), "age": age[1:-1]})]
    with pytest.raises(DataError, match="'4o' is not a number"):
        trial.enrol(119, age="4o")
    people.append(trial.enrol(119, age=age[-1]))
    trial.correct(0, covariates={"age": age[0]}, reason="slip")
    treated = np.array([one.arm == "b" for one in people])
    data = {"id": range(120), "outcome": (rng.logistic(size=120) < 2 * treated - 1 + age).astype(int)}
    trial.record_many(data)
    look = trial.look().to_dict()
    expected = bb.analyse(trial.design, data | {"age": age, "arm": [p.arm for p in people]}, look=1).to_dict()
    assert look["arms"]["b"]["mean"] == pytest.approx(expected["arms"]["b"]["mean"], abs=0.01)
    assert look["decision"]["stop"] == "superiority"
    assert trial.verify(refit=True).refitted == 1


def test_survival_from_enrolment_to_the_final_report(start, tmp_path):
    trial = start(
        **TWO | {"outcome": {"kind": "survival", "better": "higher"}, "looks": {"events": [60], "max": 120}}
    )
    treated = np.array([one.arm == "b" for one in trial.enrol_many(range(120))])
    time = np.random.default_rng(1).exponential(np.where(treated, 30, 10))
    trial.record_many({"id": range(1, 120), "time": np.minimum(time, 30)[1:], "status": (time < 30)[1:]})
    trial.withdraw(0, reason="lost")
    assert trial.look().to_dict()["decision"]["selected"] == "b"
    figures = write_ledger_report(trial, tmp_path / "final.html", replicates=19)
    better = figures["conclusions"]["arms"]["b"]
    assert better["hazard_ratio"]["high"] < 1
    assert min(better[name]["low"] for name in ("weighted_difference", "stratified_difference")) > 0
    assert figures["conclusions"]["rerandomisation"]["p_value"] == 0.05
    assert len(figures["sensitivity"]["missing"]) == 4
    assert "shape" in figures["diagnostics"]["parameters"]


def test_ordinal_levels_are_recorded_by_name(start):
    levels = ["worse", "same", "better"]
    trial = start(**TWO | {"outcome": {"kind": "ordinal", "better": "higher", "levels": levels}})
    people = trial.enrol_many(range(120))
    outcomes = [levels[min(place % 3 + (one.arm == "b"), 2)] for place, one in enumerate(people)]
    with pytest.raises(DataError, match="Did you mean 'better'"):
        trial.record(0, "beter")
    trial.record_many({"id": range(120), "outcome": [text.upper() for text in outcomes]})
    assert trial.participants().outcome.tolist() == outcomes
    assert trial.look().to_dict()["decision"]["selected"] == "b"
    assert trial.verify().looks == 1
