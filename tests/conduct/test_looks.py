from datetime import date, timedelta

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.conduct import looks
from bayesbandit.conduct.sensitivity import sensitivity
from bayesbandit.core.errors import DesignError, InputError

NEVER = {"superiority": 1, "inferiority": 0}


def test_a_look_waits_until_it_is_due_and_agrees_with_analyse(start, fill):
    trial = start(seed=None, control="a", stopping=NEVER)
    fill(trial, 29)
    with pytest.raises(InputError, match="planned at 30 outcomes, with 29 so far"):
        trial.look()
    fill(trial, 1)
    assert trial.look().to_dict() == bb.analyse(trial.design, trial.participants(), look=1).to_dict()
    with pytest.raises(InputError, match="No look is due"):
        trial.look()


def test_a_correction_leaves_earlier_looks_as_they_were(start, fill):
    trial = start(stopping=NEVER)
    fill(trial, 30)
    trial.look()
    trial.correct("p0", 0, reason="slip")
    fill(trial, 30)
    assert trial.look().summary().events.sum() == 19
    assert trial.verify().refitted == 2
    assert trial.conclusions(replicates=9).rerandomisation.replicates == 9


def test_the_last_look_can_be_taken_short_with_a_reason(start, fill):
    trial = start(stopping={"superiority": [1, 1, 0.9], "inferiority": 0})
    fill(trial, 20, good="c")
    with pytest.raises(InputError, match="reason"):
        trial.look(final=True)
    decision = trial.look(final=True, reason="funding ended").to_dict()["decision"]
    assert (decision["look"], decision["selected"], decision["stop"]) == (3, "c", "superiority")
    with pytest.raises(InputError, match="no look to take"):
        trial.look()
    assert trial.verify().looks == 1


def test_a_real_trial_goes_by_the_clock(start):
    by_time = {"looks": {"times": [1, 2], "unit": "weeks", "max": 50}}
    trial = start(seed=None, opened=date.today() - timedelta(days=10), **by_time)
    trial.look()
    with pytest.raises(InputError, match="planned at 2 weeks"):
        trial.look()
    with pytest.raises(InputError, match="Only a rehearsal"):
        trial.look(time=2)
    assert trial.verify().looks == 1


@pytest.mark.parametrize("meanwhile", ["enrol", "look"])
def test_others_may_enrol_during_a_fit_but_not_take_the_same_look(start, fill, monkeypatch, meanwhile):
    trial, fit = start(stopping=NEVER), looks.look_entry
    fill(trial, 30)

    def slow_fit(*arguments):
        monkeypatch.undo()
        other = bb.Trial(trial.path)
        other.enrol("meanwhile") if meanwhile == "enrol" else other.look()
        return fit(*arguments)

    monkeypatch.setattr(looks, "look_entry", slow_fit)
    if meanwhile == "enrol":
        assert trial.look().summary().missing.sum() == 0
        assert trial.participants().period.max() == 1
    else:
        with pytest.raises(InputError, match="Someone else's look"):
            trial.look()
    assert trial.verify().looks == 1
    assert trial.conclusions(replicates=9).rerandomisation.p_value > 0


def test_a_committee_overrides_with_new_entries(start, fill):
    trial = start(control="a", looks={"observed": [60, 90, 120]})
    fill(trial, 60, good="c")
    assert trial.look().to_dict()["decision"]["stop"] == "superiority"
    with pytest.raises(InputError, match="resume"):
        trial.override(drop="b", reason="toxicity")
    with pytest.raises(InputError, match="it is the control"):
        trial.override(resume=True, drop="a", reason="toxicity")
    trial.override(resume=True, drop="b", reason="too few outcomes on safety")
    assert {one.arm for one in fill(trial, 20)} == {"a", "c"}
    trial.override(keep="b", reason="the safety signal was a coding error")
    assert trial.history().state["shares"] == pytest.approx([1 / 3] * 3)
    trial.override(stop=True, select="c", reason="external evidence")
    with pytest.raises(InputError, match="committee has stopped"):
        trial.enrol("late")
    assert trial.verify().looks == 1
    assert "60 participants before the first override" in " ".join(trial.conclusions(replicates=9).notes)
    trial.override(resume=True, reason="the evidence was retracted")
    assert trial.enrol("late").new


def test_an_amendment_adds_an_arm_and_looks(start, fill):
    trial = start(control="a", stopping=NEVER, allocation={"blocks": 4})
    fill(trial, 40)
    trial.look()
    old = trial.design
    for changes, message in (
        ({"arms": ["a", "c", "b"]}, "names and order"),
        ({"outcome": {"better": "lower"}}, "outcome"),
        ({"control": "b"}, "control"),
        ({"arms": list("abcd")}, "after look 2 or later"),
        ({"looks": {"observed": [30]}}, "at least one more"),
        ({"looks": {"observed": [30, 35]}}, "40 are enrolled"),
    ):
        with pytest.raises(DesignError, match=message):
            trial.amend(old.replace(**changes), reason="test")
    wider = old.replace(
        arms=list("abcd"), platform={"opens_after_look": {"d": 2}}, looks={"observed": [30, 60, 150]}
    )
    trial.amend(wider, reason="a new drug")
    assert "d" not in {one.arm for one in fill(trial, 20)}
    assert "d opens." in trial.look().to_dict()["decision"]["reasons"]
    assert "d" in {one.arm for one in fill(trial, 90)}
    trial.look()
    assert trial.verify().refitted == 3
    conclusions = trial.conclusions(replicates=19)
    assert np.isfinite(conclusions.estimates["d"]["weighted_difference"]).all()
    assert "amendments" in " ".join(conclusions.notes)


def test_an_arm_that_left_a_platform_is_compared_with_its_own_controls(start, fill):
    trial = start(arms=list("abcd"), control="a", platform={"opens_after_look": {"d": 1}})
    fill(trial, 30, good="ac")
    then = trial.look().to_dict()
    assert then["decision"]["verdicts"] == {"b": "inferior"}
    fill(trial, 30, good="d")
    conclusions = trial.conclusions(replicates=0)
    arms, chance = conclusions.to_dict()["arms"], "prob_better_than_control"
    assert arms["b"][chance] == pytest.approx(then["arms"]["b"][chance], abs=1e-4)
    assert arms["d"]["prob_best"] > 0.9
    *_, sceptic = sensitivity(conclusions.analysis, trial.history().snapshot())["prior"].values()
    assert sceptic["b"] is None
    assert 0.5 < sceptic["d"] < arms["d"][chance]
