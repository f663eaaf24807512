import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesbandit.conjugate.linear_update import LinearPrior, fit_linear
from bayesbandit.neural import stacking, training
from bayesbandit.neural.compiled import Network
from bayesbandit.neural.heads import Heads, cross_products, fit_heads
from bayesbandit.neural.memory import empty_memory, remember
from bayesbandit.neural.scales import input_scales, scaled


@given(st.integers(0, 1000))
def test_heads_agree_row_by_row_at_once_and_with_the_linear_model(seed):
    rng, noise = np.random.default_rng(seed), np.array([0.25, 2.0])
    x, arm, y = rng.normal(size=(30, 3)).astype(np.float32), np.arange(30) % 2, rng.normal(size=30)
    at_once, stepwise = fit_heads(cross_products(x, arm, y, 2), noise, 0.7), Heads.prior(2, 3, 0.7)
    stepwise.absorb(x, arm, y, noise)
    prior = LinearPrior.known_noise(np.zeros(4), np.diag([0.7, 0.7, 0.7, 1]), 0.5)
    exact = fit_linear(prior, np.column_stack([x, np.ones(30)])[::2], y[None, ::2])
    for heads in (at_once, stepwise):
        assert heads.mean[0] == pytest.approx(exact.location[0])
        assert heads.covariance[0] == pytest.approx(exact.root[0] @ exact.root[0].T)


def test_langevin_steps_sample_a_posterior_that_is_known():
    """With a constant network, the reward is an intercept whose posterior is normal."""
    network, rng = (
        Network(lambda inputs: (lambda rng: [], lambda weights, x: jnp.zeros(1)), 1),
        np.random.default_rng(0),
    )
    rows, mean = 20, 1.5
    ones = np.ones((training.STEPS, 1), np.float32)
    batches = training.Batches(ones[..., None], 0 * ones.astype(np.int32), mean * ones, ones, 0 * ones)
    weights, moments, heat, draws = (
        np.ones(2, np.float32),
        np.full((2, 2), 0.05, np.float32),
        np.float32(1 / rows),
        [],
    )
    for _ in range(3000):
        batches = batches._replace(target=rng.normal(mean, 0.5, ones.shape).astype(np.float32))
        kicks = rng.choice(np.float32([-1, 1]), (training.STEPS, 2))
        weights, moments, _ = network.train(
            weights, moments, batches, 0.004 * ones[:, 0], heat, heat, kicks, False
        )
        draws.append(np.asarray(weights)[1])
    assert np.mean(draws) == pytest.approx(mean * rows / (rows + 1), abs=0.04)
    assert np.std(draws) == pytest.approx((rows + 1) ** -0.5, rel=0.1)


def test_stacking_finds_the_true_share_and_noise():
    rng = np.random.default_rng(0)
    errors = stacking.no_errors(2)
    arm, gap = np.arange(20_000) % 2, rng.normal(size=20_000)
    errors = stacking.with_errors(errors, arm, 0.3 * gap + rng.normal(size=20_000) * (1 + arm), gap)
    found = stacking.stack(errors, 2.0)
    assert found.share == pytest.approx(0.3, abs=0.03)
    assert found.noise == pytest.approx([0.25, 1], rel=0.05)


def test_rows_that_are_sampled_more_weigh_less():
    surprise = np.float32([0, 0, 0, 5])
    rows, weight = training.sample_rows(surprise, np.random.default_rng(0))
    assert np.mean(rows == 3) > 0.6
    assert np.bincount(rows.ravel(), weight.ravel()) / rows.size == pytest.approx(0.25, abs=0.005)


def test_a_full_memory_keeps_the_rare_arm_and_the_newest_rows():
    held, arm = empty_memory(1), (np.arange(1000) < 5).astype(int)
    for rows in np.split(np.arange(1000), 50):
        remember(held, 64, context=rows[:, None], arm=arm[rows], reward=rows, surprise=rows)
    kept = held["reward"][: held["kept"]].tolist()
    assert len(held["reward"]) == 64
    assert kept == [*range(5), *range(1005 - len(kept), 1000)]


def test_an_outlier_does_not_flatten_its_column():
    x = np.append(np.random.default_rng(0).normal(50, 3, 500), 1e9)[:, None]
    scores = scaled(x, input_scales(x))
    assert scores[:-1].std() == pytest.approx(1, abs=0.1)
    assert 5 < scores[-1, 0] < 8
