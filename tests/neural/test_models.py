import copy

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.neural.compiled import compiled

MODELS = [bb.NeuralLinear, bb.NeuralEnsemble, bb.NeuralLangevin]
ARMS = ["inner", "outer"]


def ring(seed, rows):
    """The best arm depends on the distance from the centre, which no linear model can tell."""
    x = np.random.default_rng(seed).normal(size=(rows, 2))
    return x, np.where((x**2).sum(axis=1) < 1.4, "inner", "outer")


def trained(model, rows=400, unit=1.0, **options):
    agent, (x, best) = bb.Agent(ARMS, model, seed=1, **options), ring(0, rows)
    arms = np.resize(ARMS, rows)
    agent.observe(arms, unit * (arms == best), x)
    return agent


def accuracy(agent):
    x, best = ring(1, 500)
    return np.mean(agent.choose_many(x).arms == best)


@pytest.mark.parametrize("kind", MODELS)
def test_each_model_learns_what_a_linear_one_cannot(kind):
    assert accuracy(trained(kind(2))) > 0.9
    assert accuracy(trained(kind(2), policy=bb.BayesUCB())) > 0.85
    assert accuracy(trained(kind(2), better="lower")) < 0.1


def test_it_beats_linear_thompson_in_an_experiment():
    world = bb.LabelledData(*ring(0, 2000))
    agents = {"neural": bb.Agent(ARMS, bb.NeuralLinear(2)), "linear": bb.Agent(ARMS, bb.GaussianLinear(2))}
    regret = bb.compare(agents, world, horizon=500, replicates=2, seed=1).summary()["regret"]
    assert regret["neural"] < 0.4 * regret["linear"]


@pytest.mark.parametrize(("better", "sign"), [("higher", 1), ("lower", -1)])
def test_dull_rivals_get_a_fair_trial_and_no_more(better, sign):
    rewards = sign * np.random.default_rng(0).normal([1.2, 1, 1], 0.01, (300, 3))
    world = bb.Simulator(3, lambda rng, t: {"reward": rewards[t], "context": rng.normal(size=2)}, 2)
    runs = bb.compare({"": bb.Agent(3, bb.NeuralLinear(2), better=better)}, world, 300, 1, seed=1, batch=2)
    assert runs.pulls()[[1, 2]].sum(axis=None) == pytest.approx(10 * np.log(300), abs=4)


def test_intervals_cover_a_curved_truth():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(3100, 4)), np.arange(3000) % 2
    truth = np.column_stack([x[:, 0] * x[:, 1], np.cos(2 * x[:, 2])])
    agent = bb.Agent(2, bb.NeuralLinear(4), seed=1)
    agent.observe(arm, rng.normal(truth[np.arange(3000), arm], 0.3), x[:3000])
    levels = np.array([agent.posterior_at(x[row]).arrays.cdf(truth[row]) for row in range(3000, 3100)])
    assert 0.88 < np.mean(abs(levels - 0.5) < 0.475) < 1


def test_binary_rewards_give_rates_and_nothing_else_is_taken():
    agent = trained(bb.NeuralLinear(2, reward="binary"))
    assert accuracy(agent) > 0.9
    tree = agent.posterior_at([0.0, 0.0]).to_arviz()
    draws = tree["posterior"]["reward"]
    assert 0 <= draws.min() <= draws.max() <= 1
    assert draws.mean(["chain", "draw"]).to_numpy() == pytest.approx([1, 0], abs=0.12)
    assert tree.attrs["method"] == "neural linear"
    with pytest.raises(bb.DataError, match="0 or 1"):
        agent.observe(["inner"], [0.5], [[0, 0]])


@pytest.mark.parametrize("kind", MODELS)
def test_where_rewards_are_linear_the_posterior_is_near_least_squares(kind):
    rng = np.random.default_rng(0)
    x, arms = rng.normal(size=(1000, 2)), np.resize(ARMS, 1000)
    reward = 10 + x @ [1, -2] * (arms == "inner") + rng.normal(size=1000)
    agent = bb.Agent(ARMS, kind(2), seed=1)
    agent.observe(arms, reward, x)
    design, at = np.column_stack([np.ones(500), x[::2]]), np.array([1, 0.5, 0.5])
    error = np.sqrt(at @ np.linalg.solve(design.T @ design, at))
    posterior = agent.posterior_at(at[1:])
    assert posterior.mean()["inner"] == pytest.approx(
        at @ np.linalg.lstsq(design, reward[::2])[0], abs=2 * error
    )
    assert 0.7 * error < posterior.sd()["inner"] < 4 * error
    assert agent.posterior.mean().tolist() == pytest.approx(
        [reward[::2].mean(), reward[1::2].mean()], abs=0.15
    )


def test_decision_probabilities_are_the_frequencies_of_choices():
    agent = trained(bb.NeuralLinear(2, temperature=1), rows=8)
    chance = agent.probabilities([0.5, 0.5]).loc[0, "inner"]
    made = agent.choose_many(np.full((4000, 2), 0.5))
    assert 0.05 < chance < 0.95
    assert np.mean(made.arms == "inner") == pytest.approx(chance, abs=0.025)
    assert made.probabilities == pytest.approx(np.where(made.arms == "inner", chance, 1 - chance), abs=1e-3)


@pytest.mark.parametrize("kind", MODELS)
def test_a_saved_agent_takes_its_late_rewards_and_goes_on_alike(kind, tmp_path):
    agent, (x, best) = trained(kind(2), rows=40), ring(2, 30)
    made = agent.choose_many(x)
    agent.save(tmp_path / "agent")
    loaded = bb.Agent.load(tmp_path / "agent")
    for each in (agent, loaded):
        for row in reversed(range(30)):
            each.update(made[row].id, made[row].arm == best[row])
    pd.testing.assert_frame_equal(loaded.probabilities(x), agent.probabilities(x), check_exact=True)


@pytest.mark.parametrize("kind", MODELS)
def test_a_new_arm_is_tried_and_the_old_ones_are_not_forgotten(kind):
    agent = trained(kind(2))
    before = agent.posterior_at([1.0, 1.0]).mean()
    agent.add_arm("new")
    after = agent.posterior_at([1.0, 1.0])
    assert after.mean()[ARMS].tolist() == pytest.approx(before.tolist(), abs=1e-5)
    assert after.sd().idxmax() == "new"
    assert "new" in agent.choose_many(ring(1, 200)[0]).arms


@pytest.mark.parametrize("kind", MODELS)
def test_one_context_gets_what_it_would_among_many(kind):
    agent, (x, _) = trained(kind(2, temperature=3), 60), ring(1, 5)
    singly = pd.concat([agent.probabilities(row) for row in x])
    assert singly.to_numpy() == pytest.approx(agent.probabilities(x).to_numpy(), abs=1e-4)


def test_units_do_not_matter():
    (x, best), arms = ring(0, 200), np.resize(ARMS, 200)
    plain, other = trained(bb.NeuralLinear(2), 200), bb.Agent(ARMS, bb.NeuralLinear(2), seed=1)
    other.observe(arms, 5e6 + 1e4 * (arms == best), x * [1e-6, 1e6] + [3, -1e7])
    means = other.posterior_at([3, -1e7]).mean(), plain.posterior_at([0.0, 0.0]).mean()
    assert ((means[0] - 5e6) / 1e4).tolist() == pytest.approx(means[1].tolist(), abs=0.1)
    assert np.mean(other.choose_many(x * [1e-6, 1e6] + [3, -1e7]).arms == best) > 0.9


@pytest.mark.parametrize("unit", [0.0, 1e-90, 1e90])
def test_extreme_rewards_and_contexts_give_sound_probabilities(unit):
    agent = trained(bb.NeuralLinear(2), 100, unit)
    agent.observe(["inner"], [1.0], [[1e100, -1e100]])
    assert agent.probabilities([[1e100, 0], [0, 0]]).sum(axis=1).tolist() == pytest.approx([1, 1], abs=1e-3)


def test_labels_are_found_in_a_table_and_encoded():
    table = pd.DataFrame({"zone": np.resize(["north", "south", "south"], 120)})
    agent, arms = bb.Agent(ARMS, bb.NeuralLinear(table), seed=1), np.resize(ARMS, 120)
    agent.observe(arms, (arms == "inner") == (table["zone"] == "north"), table)
    assert [agent.choose({"zone": zone}).arm for zone in ("north", "south")] == ARMS


@pytest.mark.parametrize("kind", MODELS)
def test_jaxs_64_bit_switch_changes_nothing(kind):
    results = []
    for wide in (False, True):
        with jax.enable_x64(wide):
            results.append(trained(kind(2), 60).posterior_at([0.3, 0.1]).mean().tolist())
    assert results[0] == results[1]


def test_a_users_network_is_traced_once_and_memory_is_bounded(tmp_path):
    traces = []

    def network(inputs):
        def apply(weights, x):
            traces.append(1)
            return jnp.tanh(x @ weights["matrix"] + weights["bias"])

        return lambda rng: {"matrix": rng.normal(size=(inputs, 16)), "bias": rng.normal(size=16)}, apply

    model = bb.NeuralLinear(2, network=network, memory=256)
    agent, (x, best) = trained(model, history=10), ring(3, 3000)
    agent.update(agent.choose(x[0]), 1)
    agent.save(tmp_path / "early")
    count, arms = len(traces), np.resize(ARMS, 3000)
    for rows in np.split(np.arange(3000), [1, 8, 300, 1000]):
        agent.observe(arms[rows], arms[rows] == best[rows], x[rows])
    agent.save(tmp_path / "late")
    assert len(traces) == count
    assert (tmp_path / "late").stat().st_size < 1.01 * (tmp_path / "early").stat().st_size
    assert np.mean(agent.probabilities(x).idxmax(axis=1) == best) > 0.85
    with pytest.raises(bb.ModelError, match="Pass it again"):
        bb.Agent.load(tmp_path / "late")
    assert (
        bb.Agent.load(tmp_path / "late", model=model).probabilities(x[:5]).equals(agent.probabilities(x[:5]))
    )


def test_failed_training_changes_nothing(monkeypatch):
    agent, (x, _) = trained(bb.NeuralLinear(2), 100), ring(1, 50)
    twin = copy.deepcopy(agent)
    with monkeypatch.context() as patch:
        patch.setattr(compiled(None, 2), "train", lambda weights, moments, *_: (weights * np.nan, moments, 0))
        with pytest.raises(bb.FitError, match="not finite"):
            agent.observe(["inner"] * 50, np.ones(50), x)
    for each in (agent, twin):
        each.observe(["outer"] * 50, np.ones(50), x)
    assert agent.probabilities(x).equals(twin.probabilities(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": 0}, "1 to 5,000 inputs"),
        ({"reward": "count"}, "continuous"),
        ({"temperature": 0}, "temperature"),
        ({"members": 1}, "members"),
        ({"network": "file.py:network"}, "must be a function"),
        ({"network": lambda inputs: None}, "must return init"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.Agent(ARMS, bb.NeuralEnsemble(**{"features": 2} | options))
