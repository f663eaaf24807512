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
    twin = bb.Agent.load(tmp_path / "agent", model=agent._player.learner.model)
    for each in (agent, twin):
        each.update(decision.id, 1)
        each.choose_many(past.assign(age=past.age / 10))
    assert agent.log.equals(twin.log)
    assert agent.log.probability.between(0.05, 0.95).any()
