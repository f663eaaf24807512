import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.streams import Streams
from bayesbandit.evaluation import rerandomisation
from bayesbandit.evaluation.rerandomisation import rerandomise

simulated = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/conduct_validity.py"))["simulated"]
BINARY = {"kind": "binary", "better": "higher"}


def test_blocks_give_the_exact_permutation_p_value(tmp_path):
    design = bb.Design(
        arms=["a", "b"],
        control="a",
        outcome={"kind": "normal", "better": "lower"},
        looks={"observed": [20]},
        allocation={"rule": "equal", "blocks": 4, "strata": ["site"]},
    )
    trial, y = bb.Trial.start(design, tmp_path / "t.ledger", seed=2), np.array([3, 9, 4, 12, 1, 15, 7, 20])
    treated = [one.arm == "b" for one in trial.enrol_many({"id": range(8), "site": ["x", "y"] * 4})]
    trial.record_many({"id": range(8), "outcome": y})
    sums = [
        sum(x) + sum(z) for x in itertools.combinations(y[::2], 2) for z in itertools.combinations(y[1::2], 2)
    ]
    test = trial.conclusions().rerandomisation
    assert test.p_value == pytest.approx(
        np.mean(np.array(sums) <= y[treated].sum()), abs=4 * test.mcse + 1e-3
    )


def test_a_replay_with_the_trials_own_numbers_is_the_trial():
    design = bb.Design(
        arms=["a", "b", "c"],
        outcome=BINARY,
        looks={"every": 30, "max": 150, "lag": 10},
        scenarios={"truth": {"mean": {"a": 0.2, "b": 0.4, "c": 0.5}}},
    )
    for trial, (course, _, _) in enumerate(simulated(design, 5, seed=4)):
        assert rerandomisation._replay(course, Streams.of(4, 1, trial))[0][0].tolist() == course.arm.tolist()


def test_p_values_stay_uniform_under_drift_and_early_stopping():
    design = bb.Design(
        arms=["a", "b"],
        outcome=BINARY,
        looks={"every": 40, "max": 160},
        allocation={"power": 1, "min": 0},
        stopping={"superiority": 0.97},
        scenarios={"truth": {"mean": 0.2, "drift": 0.5}},
    )
    courses = [course for course, _, _ in simulated(design, 250)]
    p_values = np.array([rerandomise(course, 19, trial).p_value for trial, course in enumerate(courses)])
    assert np.mean([course.stages[-1].after.stop[0] == 1 for course in courses]) > 0.3
    assert np.mean(p_values <= 0.05) < 0.09
    assert np.mean(p_values <= 0.5) == pytest.approx(0.5, abs=0.09)


def played(build, gap, contexts=False):
    agent, rng = build(), np.random.default_rng(1)
    for _ in range(20):
        decisions = agent.choose_many(rng.normal(size=(10, 2)) if contexts else 10)
        agent.update_many(decisions, rng.random(10) < 0.3 + gap * (decisions.arms == "b"))
    return agent


@pytest.mark.parametrize("contexts", [False, True])
def test_an_agent_is_replayed_from_its_log(contexts):
    def build():
        return bb.Agent(
            ["a", "b"], bb.GaussianLinear(features=2) if contexts else bb.BetaBernoulli(), seed=1, min=0.2
        )

    agent = played(build, 0.5, contexts)
    assert bb.rerandomisation_test(agent, build(), batch=10, replicates=99).p_value <= 0.02
    assert bb.rerandomisation_test(agent, build(), batch=10, replicates=99, control="b").p_value > 0.9
    with pytest.raises(DataError, match="batch"):
        bb.rerandomisation_test(agent, build())
    with pytest.raises(InputError, match="before its first decision"):
        bb.rerandomisation_test(agent, agent)
