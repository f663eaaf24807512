import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.conjugate.linear_factor import HIGH, LOW
from bayesbandit.conjugate.linear_fit import fit_behind
from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams

rng = np.random.default_rng(2)
ARM, X = np.arange(90) % 3, rng.normal(size=(90, 2))
Y = ARM * 0.3 + X @ [1.0, -0.5] + rng.normal(size=90)
TABLE = pd.DataFrame({"arm": np.array(list("abc"))[ARM], "outcome": Y, "u": X[:, 0], "v": X[:, 1]})
TABLE["site"] = rng.choice(["north", "south", "east"], 90)


def taught(model, x=X, y=Y):
    agent = bb.Agent(3, model, seed=1)
    agent.observe(ARM, y, x)
    return agent


def test_ridge_with_known_noise_is_the_textbook_posterior():
    posterior = taught(bb.GaussianLinear(2, sd=2, precision=3)).posterior_at([0.5, 2])
    for arm in range(3):
        design, at = np.column_stack([np.ones(30), X[arm == ARM]]), np.array([1, 0.5, 2])
        inverse = np.linalg.inv(3 * np.eye(3) + design.T @ design)
        assert posterior.mean()[arm] == pytest.approx(at @ inverse @ design.T @ Y[arm == ARM])
        assert posterior.sd()[arm] == pytest.approx(2 * np.sqrt(at @ inverse @ at))


def test_the_default_prior_is_as_documented():
    posterior = taught(bb.GaussianLinear(2)).posterior_at([0.5, 2])
    design, y, at = np.column_stack([np.ones(30), X[ARM == 1]]), Y[ARM == 1], np.array([1, 0.5, 2])
    prior = np.diag([0, *(bb.GaussianLinear().weight * (np.ptp(X, axis=0) / 4) ** 2)])
    inverse = np.linalg.inv(prior + design.T @ design)
    location = inverse @ design.T @ y
    scale = np.sqrt((y @ y - location @ design.T @ y) / 29 * (at @ inverse @ at))
    assert posterior.quantile(0.9)[1] == pytest.approx(stats.t.ppf(0.9, 29, at @ location, scale))


def test_shared_coefficients_give_the_analysis_of_covariance():
    posterior = bb.fit(bb.GaussianLinear(shared=["u", "site"]), TABLE, seed=1)
    design = np.column_stack(
        [np.ones(90), ARM == 1, ARM == 2, X[:, 0], TABLE.site == "north", TABLE.site == "east"]
    )
    estimate, squares = np.linalg.lstsq(design, Y)[:2]
    error = np.sqrt(squares[0] / 84 * np.diag(np.linalg.inv(design.T @ design)))
    expected = stats.t.cdf((estimate - 0.1) / error, 84)[1:3]
    assert posterior.prob_better("a", 0.1)[["b", "c"]].tolist() == pytest.approx(expected, abs=1e-6)
    assert posterior.mean().mean() == pytest.approx(Y.mean())


@pytest.mark.parametrize("model", [bb.GaussianLinear(2), bb.GaussianLinear(1, shared=1)])
def test_no_figure_depends_on_units_or_origins(model):
    plain = taught(model).posterior_at([1, 1]).prob_best()
    rescaled = (
        taught(model, X * [1e-6, 1e5] + [0, 1e9], Y * 1e3 + 1e10).posterior_at([1e-6, 1e5 + 1e9]).prob_best()
    )
    assert rescaled.tolist() == pytest.approx(plain.tolist(), abs=1e-4)


def test_replicates_missing_outcomes_and_order_do_not_matter():
    order, model = rng.permutation(90), bb.GaussianLinear(["u"], shared=["v"])
    outcome = np.array([[*Y, np.nan], [np.nan, *Y[order]]])
    padded = lambda values: np.array([[*values, 0], [0, *values[order]]])  # noqa: E731
    rows = Rows(padded(ARM), outcome, {"u": padded(X[:, 0]), "v": padded(X[:, 1])}, {"arm": ("a", "b", "c")})
    posterior = model.posterior(rows, Streams.of(1, 2)).take(np.array([1, 0]))
    at = posterior.at({"u": np.ones(2), "v": np.zeros(2)})
    assert at.sd() == pytest.approx(np.tile(taught(model).posterior_at([1, 0]).sd(), (2, 1)))
    assert posterior.mean()[0] == pytest.approx(posterior.mean()[1])


@pytest.mark.parametrize("model", [bb.GaussianLinear(2), bb.GaussianLinear(1, shared=1, sd=1, precision=2)])
def test_an_arm_added_later_is_as_if_it_had_always_been_there(model):
    agent = bb.Agent(2, model)
    agent.observe(ARM[ARM < 2], Y[ARM < 2], X[ARM < 2])
    agent.add_arm(2)
    agent.observe(ARM[ARM == 2], Y[ARM == 2], X[ARM == 2])
    assert agent.posterior.summary().values == pytest.approx(
        taught(model).posterior.summary().values, abs=1e-4
    )


def test_large_batches_agree_with_single_contexts():
    agent, contexts = taught(bb.GaussianLinear(2)), rng.normal(size=(100, 2))
    expected = [agent.posterior_at(context).prob_best() for context in contexts[:3]]
    assert agent.probabilities(contexts).values[:3] == pytest.approx(np.array(expected))


def test_collinear_constant_and_unseen_features_do_not_stop_learning():
    features = np.column_stack([X[:, 0], X[:, 0], np.full(90, 7), np.zeros(90)])
    posterior = taught(bb.GaussianLinear(4, weight=1e-6), features).posterior_at([1, 1, 7, 1])
    assert posterior.mean().tolist() == pytest.approx(
        taught(bb.GaussianLinear(1, weight=1e-6), X[:, :1]).posterior_at(1).mean().tolist()
    )


@pytest.mark.parametrize(
    "options",
    [{"features": ["u", "v"]}, {"features": ["v"], "shared": ["u"], "sd": 1, "df": 5, "precision": 1}],
)
def test_arviz_reads_the_export(options):
    posterior = bb.fit(bb.GaussianLinear(**options), TABLE.assign(u=TABLE.u + 2), seed=1)
    tree = posterior.to_arviz(draws=500)
    assert ("prior_predictive" in tree.children) == ("precision" in options)
    assert tree["posterior"]["reward"].std(["chain", "draw"]).values == pytest.approx(
        posterior.sd().values, rel=0.08
    )
    assert tree["posterior"]["reward"].mean(["chain", "draw"]).values == pytest.approx(
        posterior.mean().values, abs=0.02
    )
    assert float(az.summary(tree).loc["slope[a, v]", "mean"]) == pytest.approx(-0.5, abs=0.45)
    assert az.loo(tree).elpd == pytest.approx(90 * stats.norm.logpdf(1), rel=0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"features": -1},
        {"features": 2.5},
        {"features": ["u"], "shared": ["u"]},
        {"features": 2, "shared": ["u"]},
        {"df": 3},
        {"sd": 0},
        {"intercept": False},
    ],
)
def test_impossible_settings_are_refused(options):
    with pytest.raises(bb.InputError):
        bb.GaussianLinear(**options)


def test_a_constant_arm_is_judged_alike_one_by_one_and_in_a_batch():
    agent, contexts = taught(bb.GaussianLinear(2), y=Y * (ARM > 0)), rng.normal(size=(100, 2))
    singly = np.array([agent.probabilities(context).values[0] for context in contexts[:5]])
    assert agent.probabilities(contexts).values[:5] == pytest.approx(singly)
    assert agent.posterior.mean().isna().tolist() == [True, False, False]


def test_an_arm_that_seldom_pays_is_not_written_off():
    """Each arm's jackpots come in a quarter of the contexts, and otherwise it pays a steady pittance."""

    def step(rng, _):
        x = rng.uniform(-1, 1, 2)
        mean = np.array([1.2, *np.where((x > 0.5).tolist() + (x < -0.5).tolist(), 50, 1)])
        return {"context": x, "mean": mean, "reward": rng.normal(mean, 0.01)}

    runs = bb.compare({"": bb.Agent(5, bb.GaussianLinear(2))}, bb.Simulator(5, step, 2), 600, 6, seed=1)
    assert runs.summary().regret.item() < 0.1 * 600 * 0.75 * 49


def test_a_quiet_arm_reports_its_own_noise():
    quiet, plain = taught(bb.GaussianLinear(2), y=Y * np.where(ARM, 1, 1e-4)), taught(bb.GaussianLinear(2))
    assert quiet.posterior.sd()[0] == pytest.approx(1e-4 * plain.posterior.sd()[0])


def test_shared_and_own_slopes_give_the_joint_posterior():
    agent = taught(bb.GaussianLinear(1, shared=1, sd=2, precision=3))
    own = np.eye(3)[ARM]
    design = np.column_stack([own, own * X[:, :1], X[:, 1]])
    at = np.column_stack([np.eye(3), 0.5 * np.eye(3), [2, 2, 2]])
    inverse = np.linalg.inv(3 * np.eye(7) + design.T @ design)
    found = agent.posterior_at([0.5, 2]).arrays
    assert found.location[0] == pytest.approx(at @ inverse @ design.T @ Y)
    assert found.root[0] @ found.root[0].T == pytest.approx(4 * at @ inverse @ at.T)


def test_with_many_features_the_priors_ranges_lag_by_at_most_a_half():
    x, agent = np.random.default_rng(0).normal(size=(60, 250)), bb.Agent(1, bb.GaussianLinear(250))
    agent.observe([0] * 60, x[:, 0], x)
    extent = fit_behind(agent.posterior.arrays).extent[0]
    lag = (extent[HIGH] - extent[LOW]) / np.ptp(x, axis=0)
    assert 0.5 <= lag.min() < 0.9 < lag.max() <= 1
