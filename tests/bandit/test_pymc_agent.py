import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesbandit as bb


def logistic(arm, outcome, age, site):
    effect = pm.Normal("effect", 0, 2, dims="arm")
    slope = pm.Normal("slope", 0, 2, dims="arm")
    shift = pm.Normal("shift", 0, 1, dims="site")
    pm.Bernoulli("y", logit_p=effect[arm] + slope[arm] * age + shift[site], observed=outcome)


def test_a_pymc_model_drives_an_agent_and_is_restored_only_when_passed_again(tmp_path):
    rng = np.random.default_rng(0)
    past = pd.DataFrame({"age": rng.normal(size=50), "site": ["north", "south"] * 25})
    arms = rng.choice(["young", "old"], 50)
    agent = bb.Agent(["young", "old"], logistic, bb.Thompson(), seed=1)
    agent.observe(arms, (past.age > 0) == (arms == "old"), past)
    decision = agent.choose({"age": 2, "site": "north"})
    assert (decision.arm, decision.probability) == ("old", pytest.approx(1, abs=0.02))

    agent.save(tmp_path / "agent")
    with pytest.raises(bb.ModelError, match="Pass it again"):
        bb.Agent.load(tmp_path / "agent")
    twin = bb.Agent.load(tmp_path / "agent", model=logistic)
    for each in (agent, twin):
        each.update(decision.id, 1)
        each.choose_many(past.assign(age=past.age / 10))
    assert agent.log.equals(twin.log)
    assert agent.log.probability.between(0.05, 0.95).any()


def rates(arm, outcome):
    rate = pm.Beta("rate", 1, 1, dims="arm")
    pm.Bernoulli("y", rate[arm], observed=outcome)


def test_a_refitted_window_takes_new_arms_exports_and_runs_in_an_experiment():
    agent = bb.Agent(["a"], bb.SlidingWindow(bb.Refitted(rates, every=4), 6), seed=1)
    agent.add_arm("b")
    assert agent.choose().probability == pytest.approx(0.5)
    for reward in [0] * 9 + [1] * 5:
        agent.observe("a", reward)
    assert agent.posterior.mean().tolist() == pytest.approx([6 / 8, 0.5])
    # Choices still go by the window of rewards 7 to 12, of which three were ones.
    assert agent.probabilities().loc[0, "a"] == pytest.approx(0.5, abs=1e-4)
    assert agent.posterior.to_arviz(50)["observed_data"]["y"].values.tolist() == [0, 1, 1, 1, 1, 1]
    runs = bb.compare({"": agent}, bb.BernoulliArms({"a": 0.05, "b": 0.95}), 40, 4, seed=1)
    assert runs.summary().best_share.item() > 0.65
