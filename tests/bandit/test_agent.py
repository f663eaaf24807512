import copy
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbandit as bb


def beta_agent(**options):
    return bb.Agent(["a", "b", "c"], bb.BetaBernoulli(), bb.Thompson(), **{"seed": 1} | options)


def snapshot(agent, path):
    agent.save(path)
    with np.load(path) as saved:
        return {
            name: saved[name].tobytes()
            for name in saved.files
            if name not in ("board", "header") and len(saved[name])
        }


def test_a_decision_keeps_the_probability_that_it_had():
    agent = beta_agent()
    agent.observe(["a", "b"], [1, 0])
    chances, decision = agent.posterior.prob_best(), agent.choose()
    agent.observe(["c"] * 50, [1] * 50)
    agent.add_arm("d")
    assert chances.tolist() == pytest.approx([0.6, 0.1, 0.3], abs=1e-4)
    assert decision.probability == agent.log.probability[0] == pytest.approx(chances[decision.arm])


@given(st.permutations(range(40)), st.integers(0, 40))
def test_rewards_may_come_late_in_any_order_or_never(order, arrived):
    agent, direct = beta_agent(), beta_agent()
    decisions = [agent.choose() for _ in range(20)] + list(agent.choose_many(20))
    order = order[:arrived]
    agent.update_many(order[::2], [id % 2 for id in order[::2]])
    for id in order[1::2]:
        agent.update(decisions[id], id % 2)
    direct.observe([decisions[id].arm for id in order], [id % 2 for id in order])
    assert agent.posterior.mean().equals(direct.posterior.mean())
    assert agent.log.dropna().id.tolist() == sorted(order)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda agent: agent.update(1, float("nan")), "0 or 1"),
        (lambda agent: agent.update(1, 0.5), "0 or 1"),
        (lambda agent: agent.update(1, None), "0 or 1"),
        (lambda agent: agent.update(1, 10**400), "as numbers"),
        (lambda agent: agent.update(1, "1"), "as numbers"),
        (lambda agent: agent.update(1, [1, 0]), "one reward"),
        (lambda agent: agent.update(0, 1), "already has its reward"),
        (lambda agent: agent.update(7, 1), "no decision 7"),
        (lambda agent: agent.update(-1, 1), "its id"),
        (lambda agent: agent.update("a", 1), "use observe"),
        (lambda agent: agent.update(beta_agent().choose_many(2)[1], 1), "another agent"),
        (lambda agent: agent.update_many([1, 2], [1, 2]), "row 1"),
        (lambda agent: agent.update_many([1, 1], [1, 1]), "more than one"),
        (lambda agent: agent.update_many([1, 0], [1, 1]), "already"),
        (lambda agent: agent.observe(["a", "d"], [1, 1]), "no arm 'd'"),
        (lambda agent: agent.observe(["a", "b"], [1, np.inf]), "row 1"),
        (lambda agent: agent.observe(["a", "b"], [1]), "each of the 2"),
        (lambda agent: agent.choose([1.0]), "takes no context"),
        (lambda agent: agent.update_many([1, 2], np.ma.masked_array([1, 0], [0, 1])), "row 1"),
        (lambda agent: agent.choose(available={"a": True, "b": False}), "list the arms' names"),
        (lambda agent: agent.add_arm("d", prior=(1, 2)), "prior by name"),
        (lambda agent: agent.choose(available=[]), "no arm to choose"),
        (lambda agent: agent.choose(available=["z"]), "no arm 'z'"),
        (lambda agent: agent.choose_many(-1), "whole number"),
        (lambda agent: agent.add_arm("a"), "already"),
        (lambda agent: agent.add_arm("d", prior={"a": -1}), "prior's a"),
        (lambda agent: agent.set_limits(min=0.4), "more than 1"),
        (lambda agent: agent.set_limits(max=0.3), "less than 1"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, message, tmp_path):
    agent = beta_agent()
    agent.update(agent.choose_many(3)[0], 1)
    before, twin = snapshot(agent, tmp_path / "agent"), copy.deepcopy(agent)
    with pytest.raises(bb.InputError, match=message):
        call(agent)
    assert snapshot(agent, tmp_path / "agent") == before
    assert list(agent.choose_many(20)) == list(twin.choose_many(20))


@pytest.mark.parametrize(
    "context",
    [
        None,
        [1],
        [1, 2, 3],
        np.ones(3),
        np.ones((2, 2)),
        np.array([1, np.nan]),
        [1, np.inf],
        ["1", "2"],
        [1, None],
        np.ma.masked_array([1.0, 2.0], [0, 1]),
        [[1], [1, 2]],
        {"age": 1},
        {"age": 1, "dose": "high"},
        {"age": [1, 2], "dose": 1},
        {"age": float("nan"), "dose": 1},
        {"age": 1, "dose": 10**400},
        pd.Series({"age": 1, "dose": None}),
        pd.DataFrame([[1, 2, 3]], columns=["age", "dose", "age"]),
    ],
    ids=lambda context: " ".join(str(context).split())[:40],
)
def test_a_bad_context_is_refused(context):
    agent = bb.Agent(2, bb.GaussianLinear(["age", "dose"]))
    with pytest.raises(bb.DataError):
        agent.choose(context)
    with pytest.raises(bb.DataError):
        agent.observe([0], [1.0], context)
    assert agent.choose([1, 2]).id == 0


@pytest.mark.parametrize("arms", [[], "abc", ["a", "a"], [1, "1"], [None], {"a", "b"}, 0, [float("nan")]])
def test_bad_arms_are_refused(arms):
    with pytest.raises(bb.InputError):
        bb.Agent(arms, bb.BetaBernoulli())


def test_contexts_mean_the_same_in_every_form():
    table = pd.DataFrame({"age": [30, 50, 40], "town": ["York", "Leeds", "york "], "note": "unused"})
    forms = [
        table,
        table[["town", "age"]],
        table.to_dict("list"),
        table.to_dict("records"),
        list(table[["town", "age"]].itertuples()),
        [row for _, row in table[["town", "age"]].iterrows()],
        table[["age", "town"]].values,
    ]
    agent = bb.Agent(2, bb.GaussianLinear({"age": None, "town": ["Leeds", "York"]}))
    for form in forms:
        agent.choose_many(form)
    for context in (table.iloc[0], {"town": "Leeds", "age": 50}, table.iloc[[2]], *table.itertuples()):
        agent.update(agent.choose(context), 1.5)
    assert agent.log[["age", "town"]].values.tolist() == [[30, "York"], [50, "Leeds"], [40, "York"]] * 9
    with pytest.raises(bb.DataError, match="Did you mean 'Leeds'"):
        agent.choose({"age": 1, "town": "Leds"})


def test_a_count_of_features_keeps_the_first_names_it_meets():
    agent = bb.Agent(2, bb.GaussianLinear(2))
    agent.choose({"u": 1, "reward": 2})
    agent.choose_many(pd.DataFrame({"reward": [2], "u": [1]}))
    assert agent.log[["u", "context_reward"]].values.tolist() == [[1, 2], [1, 2]]


def test_a_late_reward_is_learned_at_the_context_of_its_decision():
    agent, direct = (bb.Agent(1, bb.GaussianLinear(1, sd=1, precision=1)) for _ in range(2))
    reused = np.array([2.0])
    decision = agent.choose(reused)
    reused[0] = -9
    agent.choose(reused)
    agent.update(decision, 3)
    direct.observe(0, 3, [2.0])
    assert agent.posterior_at(1).mean().item() == direct.posterior_at(1).mean().item() == pytest.approx(1.5)


def test_arms_are_added_retired_and_brought_back():
    agent = beta_agent()
    pending = agent.choose(available=["a"])
    agent.retire_arm("a")
    agent.update(pending, 1)
    agent.add_arm("d", prior={"a": 3, "b": 7})
    assert (pending.probability, agent.arms) == (1, ("b", "c", "d"))
    assert set(agent.choose_many(500).arms) == {"b", "c", "d"}
    assert agent.posterior.mean().tolist() == pytest.approx([2 / 3, 0.5, 0.5, 0.3])
    assert agent.posterior.prob_best()["a"] == 0
    agent.add_arm("a")
    assert agent.probabilities().loc[0].idxmax() == "a"


def test_an_arm_that_always_pays_the_same_is_not_tried_for_ever():
    for model, world in (
        (bb.Normal(), bb.GaussianArms([0, 1], sd=[0, 1])),
        (bb.GaussianLinear(1), bb.LinearArms([[0], [0]], intercepts=[0, 1], sd=[0, 1])),
    ):
        assert bb.compare({"": bb.Agent(2, model)}, world, 2000, 20, seed=1).summary().best_share.item() > 0.9


def test_memory_is_bounded_and_forgotten_decisions_are_refused():
    agent = beta_agent(history=100)
    first = agent.choose()
    agent.update(agent.choose(), 1)
    tracemalloc.start()
    for _ in range(5000):
        agent.choose()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 50_000
    assert agent.log.id.tolist() == list(range(4902, 5002))
    agent.update(4902, 1)
    with pytest.raises(bb.InputError, match="older than the last 100"):
        agent.update(4901, 1)
    assert first.probability == pytest.approx(1 / 3)


def test_threads_lose_nothing():
    agent = beta_agent()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [agent.update(agent.choose(), 0) for _ in range(500)], range(4)))
    assert (1 / agent.posterior.mean() - 2).sum() == pytest.approx(2000)
    assert agent.log.reward.notna().sum() == 2000


def test_a_posterior_exports_and_stays_as_it_was():
    agent = bb.Agent([10, 20], bb.BetaBernoulli(a={20: 5}))
    posterior = agent.posterior
    agent.observe([10] * 9, [1] * 9)
    rate = posterior.to_arviz(500)["posterior"]["rate"]
    assert rate.mean(["chain", "draw"]).values == pytest.approx([1 / 2, 5 / 6], abs=0.02)


@pytest.mark.parametrize("policy", [bb.Thompson(), bb.TopTwoThompson()], ids=repr)
@pytest.mark.parametrize("limits", [{}, {"min": 0.01}], ids=str)
@pytest.mark.parametrize(
    "model", [bb.Normal(), bb.GammaPoisson(), bb.GaussianLinear(1), bb.GaussianLinear(shared=1)], ids=repr
)
def test_an_arm_whose_rewards_have_not_come_gets_an_equal_share(model, limits, policy):
    agent, rng = bb.Agent(4, model, policy, seed=1, **limits), np.random.default_rng(1)
    context, count = [0.5] if agent.inputs.names else None, 600
    agent.observe(np.arange(40) % 4, rng.poisson(5, 40), context and rng.normal(size=(40, 1)))
    offered, before = [0, 1, 3, "new"], agent.probabilities(context, available=[0, 1, 3]).iloc[0]
    agent.add_arm("new")
    shares = agent.probabilities(context, available=offered).iloc[0]
    assert shares.tolist() == pytest.approx([*(0.75 * before), 0.25], abs=0.006)
    singly = [agent.choose(context, available=offered) for _ in range(60)]
    assert [d.probability for d in singly] == pytest.approx(shares[[d.arm for d in singly]].values, abs=0.006)
    agent.choose_many(np.full((count, 1), 0.5) if context else count, available=offered)
    log = agent.log
    assert log.probability.values == pytest.approx(shares[log.arm].values, abs=0.006)
    for arm, share in shares.items():
        assert stats.binomtest(int((log.arm == arm).sum()), len(log), share).pvalue > 1e-4


def test_a_window_still_earns_when_rewards_come_in_batches():
    agent, world = bb.Agent(10, bb.SlidingWindow(bb.Normal(), 400)), bb.GaussianArms([0] * 9 + [3])
    assert bb.compare({"": agent}, world, 4000, 5, seed=1, batch=100).summary().best_share.item() > 0.75


def test_the_usual_history_shortens_as_arms_are_added(tmp_path):
    def remembered(agent):
        with pytest.raises(bb.InputError, match="remembers") as refusal:
            agent.choose_many(1_000_001)
        return int(str(refusal.value).split()[3].replace(",", ""))

    for history, expected in ((None, 500_000_000 // (24 + 16 * 33)), (10**6, 10**6)):
        bb.Agent(31, bb.BetaBernoulli(), history=history).save(tmp_path / "agent")
        agent = bb.Agent.load(tmp_path / "agent")
        agent.add_arm("a")
        agent.add_arm("b")
        assert remembered(agent) == expected


def test_a_linear_model_finds_labels_in_a_table_or_says_how_to_give_them():
    table = pd.DataFrame({"age": [30, 50], "town": ["York", "Leeds"]})
    assert bb.GaussianLinear(table) == bb.GaussianLinear({"age": None, "town": ["Leeds", "York"]})
    with pytest.raises(bb.DataError, match="list them in the model"):
        bb.Agent(2, bb.GaussianLinear(["age", "town"])).choose_many(table)
    for kind in (float, "number"):
        with pytest.raises(bb.ModelError, match="None for a number"):
            bb.GaussianLinear({"age": kind})


def test_rare_rewards_under_a_normal_model_do_not_strand_the_best_arm():
    runs = bb.compare({"": bb.Agent(2, bb.Normal())}, bb.BernoulliArms([0.01, 0.03]), 10_000, 60, seed=1)
    assert runs.final_regret().max().item() < 100
