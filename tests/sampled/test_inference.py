"""Each method against sums over a grid, which share no code with it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, log_expit, softmax

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams
from bayesbandit.fitting.resolve import resolve_model
from bayesbandit.sampled import kernels
from bayesbandit.sampled.model import SampledModel

EVERYONE = np.ones((1, 3), bool)


def logistic(arm, outcome, x):
    effect = pm.Normal("effect", 0, 2, dims="arm")
    pm.Bernoulli("y", logit_p=effect[arm] + pm.Normal("slope", 0, 1) * x, observed=outcome)


def funnel(arm, outcome):
    spread = pm.HalfNormal("spread", 1)
    effect = pm.Normal("effect", -0.5, spread, dims="arm")
    pm.Bernoulli("y", logit_p=effect[arm], observed=outcome)


@pytest.fixture(scope="module")
def model():
    return resolve_model(logistic)


def given_one_parameter(log_joint, values, effects):
    """Means and P(best) where the arms are independent given one parameter: (parameter, arm, effect) grids."""
    joint = np.exp(log_joint - log_joint.max(axis=(0, 2), keepdims=True))
    mass = joint.sum(axis=2)
    weights, within = values * mass.prod(axis=1), joint / mass[..., None]
    weights /= weights.sum()
    below = np.cumsum(within, axis=2) - within / 2
    best = [(within[:, arm] * np.delete(below, arm, 1).prod(axis=1)).sum(axis=1) for arm in range(3)]
    return weights @ (within * effects[:, None]).sum(axis=2), np.array(best) @ weights


def logistic_on_a_grid(rows, replicate=0):
    arm, y, x = rows.arm[replicate], rows.outcome[replicate], rows.columns["x"][replicate]
    slopes, effects = np.linspace(-4, 4, 81), np.linspace(-10, 10, 301)
    score = effects[None, :, None] + slopes[:, None, None] * x
    by_row = log_expit(np.where(y == 1, score, -score))
    log_joint = np.stack([by_row[..., arm == k].sum(axis=2) for k in range(3)], 1) - effects**2 / 8
    return given_one_parameter(log_joint, stats.norm.pdf(slopes), expit(score).mean(axis=2))


@pytest.mark.parametrize(("method", "tolerance"), [("laplace", 0.004), ("nuts", 0.015)])
@pytest.mark.parametrize("log_odds", [(-0.8, -0.4, 0.0), (-9, -2, 9)], ids=["ordinary", "separated"])
def test_a_decision_agrees_with_the_grid(model, binary_rows, method, tolerance, log_odds):
    rows = binary_rows(1, 60, log_odds=log_odds)
    posterior = replace(model, method=method).posterior(rows, Streams.of(1))
    mean, best = logistic_on_a_grid(rows)
    assert posterior.method == method
    assert posterior.mean()[0] == pytest.approx(mean, abs=tolerance / 2)
    assert posterior.prob_best(EVERYONE)[0] == pytest.approx(best, abs=2 * tolerance)


def test_a_simulation_is_more_accurate_than_a_thousand_draws(model, binary_rows):
    rows = binary_rows(12, 120)
    posterior = model.posterior(rows, Streams.of(1, 12), "simulation")
    exact = np.array([logistic_on_a_grid(rows, replicate) for replicate in range(12)])
    assert np.sqrt(np.mean((posterior.prob_best(np.ones((12, 3), bool)) - exact[:, 1]) ** 2)) < 0.012
    assert np.abs(posterior.mean() - exact[:, 0]).max() < 0.005


@pytest.mark.parametrize(("effort", "tolerance"), [("decision", 0.008), ("simulation", 0.025)])
def test_a_funnel_with_no_mode_agrees_with_the_grid(binary_rows, effort, tolerance):
    rows = binary_rows(1, 90, seed=3)
    posterior = resolve_model(funnel).posterior(rows, Streams.of(2), effort)
    data, spreads, z = rows.summaries(), np.linspace(0.005, 5, 500), np.linspace(-8, 8, 801)
    effects = -0.5 + spreads[:, None] * z
    events, others = data.total[0, :, None], (data.count - data.total)[0, :, None]
    log_joint = events * log_expit(effects[:, None]) + others * log_expit(-effects[:, None]) - z**2 / 2
    mean, best = given_one_parameter(log_joint, stats.norm.pdf(spreads), expit(effects))
    assert posterior.mean()[0] == pytest.approx(mean, abs=tolerance / 4)
    assert posterior.prob_best(EVERYONE)[0] == pytest.approx(best, abs=tolerance)


def two_funnels(arm, outcome, site):
    by_arm = pm.Normal("by_arm", 0, pm.HalfNormal("arm_spread", 1), dims="arm")
    by_site = pm.Normal("by_site", 0, pm.HalfNormal("site_spread", 1), dims="site")
    pm.Normal("y", pm.Normal("level", 0, 3) + by_arm[arm] + by_site[site], 1, observed=outcome)


@pytest.mark.parametrize(("effort", "tolerance"), [("decision", 0.006), ("simulation", 0.04)])
def test_two_funnels_agree_with_the_grid_over_their_spreads(effort, tolerance):
    rng = np.random.default_rng(4)
    arm, site = rng.integers(3, size=90), rng.integers(5, size=90)
    y = 1 + 0.15 * arm + rng.normal(0, 0.2, 5)[site] + rng.normal(size=90)
    rows = Rows(arm[None], y[None], {"site": site[None]}, {"arm": tuple("abc"), "site": tuple("vwxyz")})
    posterior = resolve_model(two_funnels).posterior(rows, Streams.of(1), effort)

    # Given the spreads it is a linear regression.
    spreads = np.stack(np.meshgrid(*[np.arange(0.01, 4, 0.02)] * 2), axis=2).reshape(-1, 2)
    sds = np.column_stack([np.full(len(spreads), 3), np.repeat(spreads, [3, 5], axis=1)])
    x = np.column_stack([np.ones(90), np.eye(3)[arm], np.eye(5)[site]])
    covariance = np.linalg.inv(x.T @ x + np.eye(9) / sds[:, None] ** 2)
    mean = covariance @ (x.T @ y)
    log_mass = (mean @ (x.T @ y) + np.linalg.slogdet(covariance)[1] - (spreads**2).sum(axis=1)) / 2
    weights, contrast = softmax(log_mass - np.log(sds).sum(axis=1)), np.eye(9)[3] - np.eye(9)[1]
    gap = stats.norm(mean @ contrast, np.sqrt(contrast @ covariance @ contrast))
    assert posterior.method == "laplace"
    for margin in (-0.1, 0, 0.02, 0.4):
        ours = posterior.prob_benefit(EVERYONE, np.array([0]), margin)[0, 2]
        assert ours == pytest.approx(weights @ gap.sf(margin), abs=tolerance)


def test_slices_do_not_cut_off_spreads_that_trade_against_each_other():
    def traded(arm, outcome):
        first, second = pm.LogNormal("first"), pm.LogNormal("second")
        pm.Normal("y", pm.Normal("level", 0, first * second, dims="arm")[arm], 0.1, observed=outcome)

    y = np.random.default_rng(0).normal(size=(1, 3)).repeat(8, axis=0)
    rows = Rows(np.tile(np.arange(3), (8, 1)), y, levels={"arm": tuple("abc")})
    posterior = resolve_model(traded).posterior(rows, Streams.of(1, 8), "simulation")
    # The data tell only the product, so the log of the ratio keeps its prior.
    log_ratio = posterior.parameters[..., 0] - posterior.parameters[..., 1]
    assert (posterior.weights * log_ratio**2).sum(axis=1).mean() == pytest.approx(2, rel=0.06)


def test_a_simulation_needs_no_mode_where_the_likelihood_has_kinks():
    def medians(arm, outcome):
        pm.Laplace("y", pm.Normal("median", 0, 100, dims="arm")[arm], 2, observed=outcome)

    arm = np.arange(90) % 3
    y = 40 + np.random.default_rng(1).laplace(0.3 * arm, 2)
    rows = Rows(arm[None], y[None], levels={"arm": tuple("abc")})
    posterior = resolve_model(medians).posterior(rows, Streams.of(1), "simulation")
    grid = np.linspace(36, 44, 2001)
    log_joint = [-np.abs(y[arm == k, None] - grid).sum(axis=0) / 2 - grid**2 / 2e4 for k in range(3)]
    mean, best = given_one_parameter(np.array([log_joint]), np.ones(1), grid[None])
    assert posterior.method == "laplace"
    assert posterior.mean()[0] == pytest.approx(mean, abs=0.03)
    assert posterior.prob_best(EVERYONE)[0] == pytest.approx(best, abs=0.03)


def test_hundreds_of_effects_in_large_units_agree_with_the_closed_form():
    def yields(arm, outcome, site):
        mean = pm.Normal("variety", 5000, 3000, dims="arm")[arm] + 500 * pm.Normal("soil", dims="site")[site]
        pm.Normal("y", mean, 300, observed=outcome)

    rng = np.random.default_rng(1)
    arm, site = np.arange(440) % 3, np.arange(440) // 2
    y = 6000 + 40 * arm + rng.normal(0, 500, 220)[site] + rng.normal(0, 300, 440)
    rows = Rows(
        arm[None], y[None], {"site": site[None]}, {"arm": tuple("abc"), "site": tuple(map(str, range(220)))}
    )
    posterior = SampledModel(resolve_model(yields).source).posterior(rows, Streams.of(1), "simulation")
    x, sds = np.column_stack([np.eye(3)[arm], np.eye(220)[site]]), np.repeat([3000, 500], [3, 220])
    covariance = np.linalg.inv(x.T @ x / 300**2 + np.diag(sds**-2.0))
    contrasts = np.column_stack([np.eye(3), np.full((3, 220), 1 / 220)])
    assert posterior.method == "nuts" and not posterior.failed.any()
    assert posterior.mean()[0] == pytest.approx(
        5000 + contrasts @ covariance @ x.T @ (y - 5000) / 300**2, abs=3.5
    )
    assert posterior.sd()[0] == pytest.approx(np.sqrt(np.diag(contrasts @ covariance @ contrasts.T)), rel=0.1)


def test_ranks_of_the_truth_are_uniform(model):
    rng, count = np.random.default_rng(5), 400
    effect, slope = rng.normal(0, 2, (count, 3)), rng.normal(size=(count, 1))
    arm, x = rng.integers(3, size=(count, 60)), rng.normal(size=(count, 60))
    outcome = rng.random(arm.shape) < expit(np.take_along_axis(effect, arm, 1) + slope * x)
    rows = Rows(arm, outcome * 1.0, {"x": x}, {"arm": ("a", "b", "c")})
    posterior = model.posterior(rows, Streams.of(1, count), "simulation")
    ranks = posterior.cdf(expit(effect[..., None] + (slope * x)[:, None]).mean(axis=2))
    assert not posterior.failed.any()
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 0.01


def test_a_replicate_does_not_depend_on_the_others_or_on_missing_rows(model, binary_rows):
    rows, streams = binary_rows(5, 150), Streams.of(1, 5)
    rows.outcome[2, 100:], rows.outcome[4, 3:] = np.nan, np.nan
    together = model.posterior(rows, streams, "simulation")
    short = Rows(
        rows.arm[2:3, :100], rows.outcome[2:3, :100], {"x": rows.columns["x"][2:3, :100]}, rows.levels
    )
    alone = model.posterior(short, streams.take(np.array([2])), "simulation")
    assert together.mean()[2] == pytest.approx(alone.mean()[0], abs=1e-12)
    assert together.quantile(0.9)[2] == pytest.approx(alone.quantile(0.9)[0], abs=1e-12)


def test_nothing_compiles_again_for_other_sizes_copies_or_threads(model, binary_rows, monkeypatch):
    first = model.posterior(binary_rows(3, 100), Streams.of(1, 3), "simulation")
    monkeypatch.setattr(kernels.Kernel, "_every", None)
    copies = [pickle.loads(pickle.dumps(model)), resolve_model(logistic), model]
    with ThreadPoolExecutor(3) as pool:
        again = pool.map(
            lambda copy: copy.posterior(binary_rows(3, 100), Streams.of(1, 3), "simulation"), copies
        )
        assert all(np.array_equal(posterior.rewards, first.rewards) for posterior in again)
    later = model.posterior(
        binary_rows(2, 3000), Streams.of(1, 2), "simulation", first.take(np.array([0, 2]))
    )
    assert later.variable("effect").mean() == pytest.approx(np.tile([-0.8, -0.4, 0], (2, 1)), abs=0.25)


def test_before_any_data_there_is_the_prior_at_a_context(model, binary_rows):
    posterior = model.posterior(binary_rows(1, 0), Streams.of(1))
    assert not posterior.proper.any() and not posterior.failed.any()
    assert posterior.variable("effect").sd()[0] == pytest.approx([2, 2, 2], rel=0.02)
    at_two = posterior.at({"x": np.array([2.0])})
    assert at_two.quantile(0.8)[0] == pytest.approx([expit(np.sqrt(8) * stats.norm.ppf(0.8))] * 3, abs=0.005)


def test_modes_that_chains_cannot_cross_are_refused_and_a_changed_constant_is_noticed():
    def mirrored(arm, outcome):
        root = pm.Normal("root", 0, 3, dims="arm")
        pm.Normal("y", root[arm] ** 2, 0.1, observed=outcome)
        pm.Deterministic("reward", root + shift, dims="arm")

    shift = 0.0
    rows = Rows(np.array([[0, 1] * 10]), np.full((1, 20), 4.0), levels={"arm": ("a", "b")})
    model = resolve_model(mirrored)
    with pytest.raises(bb.FitError, match="chains disagree.*even after sampling harder"):
        model.posterior(rows, Streams.of(1))
    assert model.posterior(rows, Streams.of(1), "simulation").failed.all()
    before, shift = model.engine(rows).bound, 1.0
    assert resolve_model(mirrored).engine(rows).bound is not before


def test_an_agent_learns_with_a_pymc_model():
    agent, rng = bb.Agent(["a", "b", "c"], logistic, bb.Thompson(), seed=1), np.random.default_rng(0)
    for x in rng.normal(size=60):
        decision = agent.choose({"x": x})
        agent.update(decision, float(rng.random() < expit({"a": -2, "b": -2, "c": 2}[decision.arm] + x)))
    assert agent.posterior.prob_best()["c"] > 0.95
