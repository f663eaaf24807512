import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

ZONES = {"zone": ["north", "south"]}


def make(incumbent="a", stages=(0.2, 0.5, 1)):
    return bb.Rollout(bb.Agent(["a", "b"], bb.GaussianLinear(ZONES), seed=1), incumbent, stages, seed=2)


def riders(count):
    return pd.DataFrame({"zone": np.resize(ZONES["zone"], count)})


def test_the_logged_probability_is_the_mixtures():
    rollout = make({"a": 0.9, "b": 0.1})
    made = rollout.choose_many(riders(20_000))
    chance_of_b = 0.2 * 0.5 + 0.8 * 0.1
    assert made["probability"].to_numpy() == pytest.approx(
        np.where(made["arm"] == "b", chance_of_b, 1 - chance_of_b)
    )
    assert (made["arm"] == "b").mean() == pytest.approx(chance_of_b, abs=0.01)
    assert (made["served_by"] == "new").mean() == pytest.approx(0.2, abs=0.01)


def test_one_at_a_time_is_the_same_as_many():
    single, many = make(), make().choose_many(riders(12))
    served = [single.choose({"zone": zone}) for zone in many["zone"]]
    assert served == list(many[["arm", "id", "probability", "served_by"]].itertuples(index=False))


def test_stages_advance_and_roll_back():
    rollout = make()
    assert [rollout.share, rollout.advance(), rollout.advance()] == [0.2, 0.5, 1]
    with pytest.raises(bb.InputError, match="last stage"):
        rollout.advance()
    rollout.roll_back()
    assert set(rollout.choose_many(riders(50))["arm"]) == {"a"}
    assert rollout.advance() == 0.2
    with pytest.raises(bb.InputError, match="larger share"):
        make(stages=(0.5, 0.1))


def test_results_show_who_gains_and_who_loses():
    rollout, rng = make(), np.random.default_rng(0)
    made = rollout.choose_many(riders(8000))
    effect = np.where(made["zone"] == "north", 1, -1) * (made["arm"] == "b")
    rollout.update_many(made, effect + rng.normal(size=8000))
    groups = rollout.results(by="zone").groups
    assert groups["verdict"].to_dict() == {"north": "gains", "south": "loses"}
    assert ((groups["low"] < [0.5, -0.5]) & (groups["high"] > [0.5, -0.5])).all()
    assert rollout.new.posterior_at({"zone": "south"}).mean()["b"] == pytest.approx(-1, abs=0.15)


def test_a_cap_binds_both_policies():
    rollout = make(bb.Agent(["a", "b"], bb.BetaBernoulli()))
    made = rollout.choose_many(riders(30), available=["b"])
    assert set(made["arm"]) == {"b"}
    assert made["probability"].to_numpy() == pytest.approx(1)
    with pytest.raises(bb.InputError, match="none of the available"):
        make().choose({"zone": "north"}, available=["b"])


def test_a_refused_reward_changes_nothing():
    rollout = make()
    first, second = rollout.choose({"zone": "north"}), rollout.choose({"zone": "south"})
    rollout.update(second, 1)
    for decisions, rewards in (([first, second], [1, 1]), ([first], [np.nan]), ([first, 9], [1, 1])):
        with pytest.raises(bb.InputError):
            rollout.update_many(decisions, rewards)
    assert rollout.log["reward"].isna().tolist() == [True, False]


def test_a_saved_rollout_goes_on_as_it_would_have(tmp_path):
    rollout = make()
    rollout.update_many(rollout.choose_many(riders(30))[:20], np.arange(20.0))
    rollout.advance()
    rollout.save(tmp_path / "rollout.npz")
    loaded = bb.Rollout.load(tmp_path / "rollout.npz", "a")
    for each in (rollout, loaded):
        each.update(25, 3.0)
        each.choose_many(riders(30))
    pd.testing.assert_frame_equal(loaded.log, rollout.log)


def test_version_1_opens_and_other_files_are_refused(tmp_path):
    assert len(bb.Rollout.load(Path(__file__).with_name("rollout_version_1.npz"), "a").log) == 4
    header = json.dumps({"format": "bayesbandit rollout", "version": 2}).encode()
    np.savez(tmp_path / "newer.npz", header=np.frombuffer(header, np.uint8))
    (tmp_path / "text").write_text("no")
    for name, message in (
        ("newer.npz", "version 2"),
        ("text", "not a saved rollout"),
        ("absent", "Cannot read"),
    ):
        with pytest.raises(bb.DataError, match=message):
            bb.Rollout.load(tmp_path / name, "a")


def test_an_agents_own_decision_is_not_taken_for_the_rollouts():
    rollout, rider = make(), {"zone": "north"}
    rollout.choose(rider)
    with pytest.raises(bb.InputError, match="agent's own decision"):
        rollout.update(rollout.new.choose(rider), 1)
