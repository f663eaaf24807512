"""What must hold for every pairing of model and policy."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.core.draws import DrawsPosterior
from bayesbandit.core.model import Model


@dataclass(frozen=True)
class Sampled(Model):
    """Stands for any model that is fitted to rows and known only by its draws."""

    needs = "rows"

    def posterior(self, data, streams, effort="decision", previous=None):
        exact = bb.BetaBernoulli().update(data.summaries())
        return DrawsPosterior.unweighted(exact.draw(streams, 200), "nuts")

    def to_arviz(self, posterior, rows, streams, draws):
        raise NotImplementedError


MODELS = {
    "beta": bb.BetaBernoulli(),
    "gamma": bb.GammaPoisson(),
    "normal": bb.Normal(),
    "window": bb.SlidingWindow(bb.BetaBernoulli(), 100),
    "discounted": bb.Discounted(bb.Normal(), 0.99),
    "cusum": bb.ChangeDetection(bb.BetaBernoulli()),
    "sampled": Sampled(),
    "linear": bb.GaussianLinear(2),
    "shared": bb.GaussianLinear(1, shared=1),
    "linear window": bb.SlidingWindow(bb.GaussianLinear(2), 100),
}
POLICIES = [
    *(
        bb.Thompson(),
        bb.TopTwoThompson(),
        bb.LinearThompson(0.5),
        bb.BayesUCB(),
        bb.LinUCB(),
        bb.UCB1(),
        bb.UCBV(),
    ),
    *(
        bb.KLUCB(),
        bb.Greedy(),
        bb.EpsilonGreedy(),
        bb.EpsilonGreedy(1, decay=10),
        bb.Uniform(),
        bb.Exp3(),
        bb.Exp3IX(150),
    ),
]
RATES = {"a": 0.15, "b": 0.85, "c": 0.3}


def senseless(model, policy):
    contextual, forgets = "linear" in model or model == "shared", model in ("window", "discounted", "cusum")
    return (
        (contextual and isinstance(policy, bb.UCB1 | bb.KLUCB | bb.Exp3))
        or (forgets and isinstance(policy, bb.Exp3))
        or (isinstance(policy, bb.LinearThompson) and model in ("beta", "gamma", "window", "cusum"))
    )


PAIRS = list(itertools.product(MODELS, POLICIES))
every_pair = pytest.mark.parametrize(
    ("model", "policy"), [pair for pair in PAIRS if not senseless(*pair)], ids=str
)


def contexts(agent, count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2)) if agent.inputs.names else [None] * count


def play(agent, steps, seed=0):
    luck = np.random.default_rng(seed).random(steps)
    for context, u in zip(contexts(agent, steps, seed), luck, strict=True):
        decision = agent.choose(context)
        agent.update(decision, u < RATES[decision.arm] / 2 + 0.2)
    return agent


@pytest.mark.parametrize(("model", "policy"), [pair for pair in PAIRS if senseless(*pair)], ids=str)
def test_a_senseless_pairing_is_refused_by_name(model, policy):
    with pytest.raises(bb.ModelError, match=type(policy).__name__):
        bb.Agent(RATES, MODELS[model], policy)


@every_pair
@pytest.mark.parametrize(
    "limits", [{}, {"min": 0.1, "max": {"a": 0.6}, "better": "lower"}], ids=["free", "limited"]
)
def test_reported_probabilities_are_the_real_frequencies(model, policy, limits):
    agent = play(bb.Agent(RATES, MODELS[model], policy, seed=1, **limits), 16)
    context = contexts(agent, 1)[0]
    shares = agent.probabilities(context).iloc[0]
    assert shares.sum() == pytest.approx(1)
    assert not limits or (shares.min() >= 0.1 - 1e-12 and shares["a"] <= 0.6 + 1e-12)
    count = 4000 if context is None else 150 if model == "shared" else 1000
    decisions = agent.choose_many(count if context is None else np.tile(context, (count, 1)))
    for arm, share in shares.items():
        assert stats.binomtest(int((decisions.arms == arm).sum()), count, min(share, 1)).pvalue > 1e-5
    assert decisions.probabilities == pytest.approx(
        shares[decisions.arms].values, abs=6e-3 if model == "shared" else 1e-6
    )


@every_pair
def test_a_restored_agent_and_a_batch_make_the_same_choices(model, policy, tmp_path):
    agent = play(bb.Agent(RATES, MODELS[model], policy, seed=1), 12)
    pending = agent.choose(contexts(agent, 1)[0], available=["a", "c"])
    agent.save(tmp_path / "agent")
    twin = bb.Agent.load(tmp_path / "agent", model=MODELS[model] if model == "sampled" else None)
    for each in (agent, twin):
        each.update(pending.id, 1)
    table = contexts(agent, 5)
    batch = twin.choose_many(table if agent.inputs.names else 5)
    assert [agent.choose(context) for context in table] == list(batch)
    assert pending.arm != "b"
    assert play(agent, 5, 1).log.equals(play(twin, 5, 1).log)


@every_pair
def test_an_experiment_is_the_live_agent_and_it_learns(model, policy):
    rng = np.random.default_rng(1)
    rewards, table = rng.random((120, 3)) < list(RATES.values()), rng.normal(size=(120, 2))
    world = bb.Simulator(RATES, lambda _, t: {"reward": rewards[t], "context": table[t]}, features=2)
    agent = bb.Agent(RATES, MODELS[model], policy, seed=5)
    runs = bb.compare({"": agent}, world, 120, 1, seed=5, batch=4)
    for rows in np.arange(120).reshape(-1, 4):
        decisions = agent.choose_many(table[rows] if agent.inputs.names else 4)
        agent.update_many(decisions, rewards[rows, [list(RATES).index(arm) for arm in decisions.arms]])
    pulls = agent.log.arm.value_counts()
    assert runs.pulls().iloc[0][pulls.index].tolist() == pulls.tolist()
    assert runs.summary().reward.item() == agent.log.reward.sum()
    # Greedy policies can settle on a poor arm for longer than this.
    assert isinstance(policy, bb.Uniform | bb.Greedy | bb.EpsilonGreedy) or pulls["b"] > 45
