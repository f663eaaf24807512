import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesbandit as bb

LINEAR = [bb.GaussianLinear(2, precision=0.5), bb.GaussianLinear(1, shared=1, precision=0.5)]


def figures(model, arms, rewards, contexts=None):
    agent = bb.Agent(3, model)
    agent.observe(arms, rewards, contexts if agent.inputs.names else None)
    posterior = agent.posterior_at([1, -1]) if agent.inputs.names else agent.posterior
    return np.array([posterior.mean(), posterior.quantile(0.8)])


@given(st.sampled_from([bb.Normal(), *LINEAR]), st.integers(1, 40), st.integers(1, 150), st.integers(0, 99))
def test_a_window_equals_learning_only_its_rows_even_after_an_outlier(model, size, rows, seed):
    rng = np.random.default_rng(seed)
    arms, rewards, x = rng.integers(3, size=rows), rng.normal(size=rows), rng.normal(size=(rows, 2))
    rewards[: max(rows - size, 0)][-1:] = 1e12
    expected = figures(model, arms[-size:], rewards[-size:], x[-size:])
    assert figures(bb.SlidingWindow(model, size), arms, rewards, x) == pytest.approx(
        expected, rel=1e-6, abs=1e-9, nan_ok=True
    )


@pytest.mark.parametrize("place", [0, 20])
def test_a_wild_context_leaves_a_window_too(place):
    rng = np.random.default_rng(1)
    arms, x = np.arange(120) % 3, rng.normal(size=(120, 2))
    rewards = x[:, 0] + rng.normal(size=120)
    x[place, 0] = 1e12
    expected = figures(bb.GaussianLinear(2), arms[60:], rewards[60:], x[60:])
    assert figures(bb.SlidingWindow(bb.GaussianLinear(2), 60), arms, rewards, x) == pytest.approx(expected)


def test_discounting_weighs_each_reward_by_its_age():
    rng = np.random.default_rng(1)
    arms, rewards, x = rng.integers(3, size=60), rng.integers(2, size=60), rng.normal(size=(60, 2))
    weights = 0.9 ** np.arange(60)[::-1] * (arms == 0)
    mean = figures(bb.Discounted(bb.BetaBernoulli(2, 3), 0.9), arms, rewards)[0, 0]
    assert mean == pytest.approx((2 + weights @ rewards) / (5 + weights.sum()))
    design = np.column_stack([np.ones(60), x])
    coefficients = np.linalg.solve(
        0.5 * np.eye(3) + design.T * weights @ design, design.T * weights @ rewards
    )
    assert figures(bb.Discounted(bb.GaussianLinear(2, sd=1, precision=0.5), 0.9), arms, rewards, x)[
        0, 0
    ] == pytest.approx(coefficients @ [1, 1, -1])


def test_a_direction_and_an_arm_without_data_return_to_the_prior():
    agent = bb.Agent(2, bb.Discounted(bb.GaussianLinear(2, sd=1, precision=4, intercept=False), 0.8))
    agent.observe([0, 1], [9, 9], [[0, 1], [1, 1]])
    agent.observe([0] * 20_000, [1] * 20_000, [[1, 0]] * 20_000)
    unseen = agent.posterior_at([0, 1])
    assert [*unseen.mean(), *unseen.sd()] == pytest.approx([0, 0, 0.5, 0.5])


@pytest.mark.parametrize("model", [bb.Normal(), bb.GaussianLinear(2), bb.GaussianLinear(1, shared=1)])
@pytest.mark.parametrize("units", [1e-6, 1e6])
def test_change_detection_starts_afresh_after_a_change_and_not_before(model, units):
    rng = np.random.default_rng(3)
    arms, rewards, x = np.arange(1500) % 3, units * rng.normal(size=1500), rng.normal(size=(1500, 2))
    watched = bb.ChangeDetection(model)
    assert figures(watched, arms, rewards, x) == pytest.approx(figures(model, arms, rewards, x))
    rewards[1200:] += 2 * units * (arms[1200:] == 0)
    assert figures(watched, arms, rewards, x)[0] / units == pytest.approx([2, 0, 0], abs=0.5)


def test_forgetting_beats_remembering_after_a_switch():
    switch = bb.SwitchingArms({0: [0.8, 0.5, 0.2], 3000: [0.2, 0.5, 0.8]})
    plain = bb.BetaBernoulli()
    models = {
        "plain": plain,
        "window": bb.SlidingWindow(plain, 500),
        "discount": bb.Discounted(plain, 0.997),
        "cusum": bb.ChangeDetection(plain),
    }
    for policy in (bb.Thompson(), bb.UCB1(0.35), bb.KLUCB()):
        agents = {name: bb.Agent(3, model, policy) for name, model in models.items()}
        curve = bb.compare(agents, switch, 5000, 20, seed=1).regret()
        after = curve.loc[5000] - curve.loc[3000]
        assert (after.drop("plain") < 0.8 * after["plain"]).all(), policy


def test_forgetting_twice_is_refused():
    with pytest.raises(bb.ModelError, match="already forgets"):
        bb.Discounted(bb.SlidingWindow(bb.Normal(), 10), 0.9)
