import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams
from bayesbandit.fitting.recognition import gaussian_linear, independent_arms
from bayesbandit.fitting.resolve import resolve_model

RNG = np.random.default_rng(0)
ARM, X = np.arange(30) % 2, RNG.normal(3, 2, 30)
TABLE = {"arm": np.take(["a", "b"], ARM), "x": X, "outcome": ARM + 0.5 * X + RNG.normal(size=30)}
EVENTS = {"arm": list("aaabbbb"), "outcome": [1, 0, 0, 1, 1, 1, 0]}


def rates(arm, outcome):
    pm.Bernoulli("cured", pm.Beta("rate", [2, 1], 3, dims="arm")[arm], observed=outcome)


def test_beta_bernoulli_takes_the_closed_form_and_keeps_the_users_names():
    posterior = bb.fit(rates, EVENTS, seed=1)
    assert posterior.method == "conjugate" and posterior.model.needs == "summaries"
    assert posterior.mean().to_numpy() == pytest.approx([3 / 8, 4 / 8], abs=1e-12)
    tree = posterior.to_arviz(250)
    assert stats.kstest(np.ravel(tree["posterior"]["rate"].sel(arm="a")), stats.beta(3, 5).cdf).pvalue > 0.01
    assert "exact" in tree["posterior"].attrs["draws"] and np.isfinite(az.loo(tree, var_name="cured").elpd)


def test_gamma_poisson_reads_the_rate_and_not_the_scale():
    def counts(arm, outcome):
        pm.Poisson("y", pm.Gamma("mean", 2, 4, dims="arm")[arm], observed=outcome)

    posterior = bb.fit(counts, EVENTS)
    assert posterior.method == "conjugate"
    assert posterior.mean().to_numpy() == pytest.approx([3 / 7, 5 / 8], abs=1e-12)


def test_a_finished_model_keeps_its_own_order_of_arms():
    with pm.Model(coords={"arm": ["b", "a"]}) as model:
        rates(pm.Data("arm_index", [0, 1]), pm.Data("results", [0, 1]))
    for arms in (None, ["a", "b"]):
        assert bb.fit(model, EVENTS, arms=arms).mean().to_dict() == pytest.approx({"b": 5 / 9, "a": 2 / 7})
    assert len(model["results"].get_value()) == 2
    with pytest.raises(bb.DataError, match="'c' is not an arm"):
        bb.fit(model, {"arm": ["c"], "outcome": [1]})


def regression(arm, outcome, x, sd=1.5, scale=1.0, link=lambda mean: mean, **options):
    level = pm.Normal("level", 1, 3 * scale, dims="arm", **options)
    mean = level[arm] + pm.Normal("slope", 0, 2 * scale) * (x - x.mean()) + 0.25
    pm.Normal("y", link(mean), sd, observed=outcome)


def known_noise(arm, outcome, x):
    regression(arm, outcome, x)


def inverse_gamma(arm, outcome, x):
    sd = pt.sqrt(pm.InverseGamma("variance", 3, 2))
    regression(arm, outcome, x, 1.5 * sd, sd)


def gamma_precision(arm, outcome, x):
    sd = pm.Gamma("precision", 3, 2) ** -0.5
    regression(arm, outcome, x, 1.5 * sd, sd)


@pytest.mark.parametrize("function", [known_noise, inverse_gamma, gamma_precision])
def test_gaussian_linear_matches_the_textbook_update(function):
    design, y = np.column_stack([ARM == 0, ARM == 1, X - X.mean()]), TABLE["outcome"] - 0.25
    centre, prior = np.array([1, 1, 0]), np.diag([1 / 9, 1 / 9, 1 / 4])
    covariance = np.linalg.inv(prior + design.T @ design / 2.25)
    mean = covariance @ (prior @ centre + design.T @ y / 2.25)
    scale = (
        2 + ((y - design @ mean) @ (y - design @ mean) / 2.25 + (mean - centre) @ prior @ (mean - centre)) / 2
    )
    variance = 1 if function is known_noise else scale / (3 + 15 - 1)

    posterior = bb.fit(function, TABLE, seed=1)
    assert posterior.method == "conjugate"
    assert posterior.mean().to_numpy() == pytest.approx(mean[:2] + 0.25)
    assert posterior.sd().to_numpy() == pytest.approx(np.sqrt(variance * np.diag(covariance)[:2]))
    assert posterior.arrays.variable("level").mean()[0] == pytest.approx(mean[:2])
    at_five = posterior.arrays.at({"x": np.array([5.0])}).mean()[0]
    assert at_five == pytest.approx(mean[:2] + 0.25 + mean[2] * (5 - X.mean()))
    if function is gamma_precision:
        drawn = posterior.to_arviz(250)["posterior"]
        assert drawn["precision"].mean() == pytest.approx(18 / scale, rel=0.03)
        assert drawn["slope"].mean() == pytest.approx(mean[2], abs=0.02)


def test_flat_coefficients_wait_for_data():
    def flat(arm, outcome):
        pm.Normal("y", pm.Flat("mean", dims="arm")[arm], 2, observed=outcome)

    rows = Rows(np.array([[0, 0], [0, 1]]), np.array([[1.0, 2], [1, 2]]), levels={"arm": ("a", "b")})
    posterior = resolve_model(flat).posterior(rows, Streams.of(1, 2))
    assert posterior.proper.all(axis=1).tolist() == [False, True]
    assert posterior.mean()[1] == pytest.approx([1, 2])


def beta(**options):
    return pm.Beta("rate", options.pop("a", 1), 1, dims="arm", **options)


NEAR_MISSES = {
    "shrunk": lambda arm, outcome: pm.Bernoulli("y", 0.999999 * beta()[arm], observed=outcome),
    "on the logit scale": lambda arm, outcome: pm.Bernoulli("y", logit_p=beta()[arm], observed=outcome),
    "flipped": lambda arm, outcome: pm.Bernoulli("y", beta()[arm], observed=1 - outcome),
    "reversed": lambda arm, outcome: pm.Bernoulli("y", beta()[::-1][arm], observed=outcome),
    "hyperprior": lambda arm, outcome: pm.Bernoulli("y", beta(a=pm.Gamma("a", 2, 1))[arm], observed=outcome),
    "prior from data": lambda arm, outcome: pm.Bernoulli(
        "y", beta(a=1 + outcome.mean())[arm], observed=outcome
    ),
    "ordered": lambda arm, outcome: pm.Bernoulli(
        "y", beta(transform=pm.distributions.transforms.ordered, initval=[0.2, 0.6])[arm], observed=outcome
    ),
    "potential": lambda arm, outcome: pm.Potential(
        "p", pm.Bernoulli("y", beta()[arm], observed=outcome) * 0.1
    ),
    "utility": lambda arm, outcome: (
        pm.Bernoulli("y", (rate := beta())[arm], observed=outcome),
        pm.Deterministic("reward", rate * np.array([1, 3]), dims="arm"),
    ),
    "exposure": lambda arm, outcome, x: pm.Poisson(
        "y", pm.Gamma("g", 1, 1, dims="arm")[arm] * x, observed=outcome
    ),
    "clipped": lambda arm, outcome, x: regression(arm, outcome, x, link=lambda mean: pt.minimum(mean, 1e6)),
    "product": lambda arm, outcome, x: regression(
        arm, outcome, x, link=lambda mean: mean * pm.Normal("gain")
    ),
    "noise by row": lambda arm, outcome, x: regression(arm, outcome, x, sd=x**2),
    "noise apart": lambda arm, outcome, x: regression(arm, outcome, x, pt.sqrt(pm.InverseGamma("v", 3, 2))),
    "sd, not variance": lambda arm, outcome, x: regression(
        arm, outcome, x, (sd := pm.InverseGamma("v", 3, 2)), sd
    ),
    "positive": lambda arm, outcome, x: regression(
        arm, outcome, x, transform=pm.distributions.transforms.log
    ),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_not_taken_for_conjugate(name):
    bound = resolve_model(NEAR_MISSES[name]).source.bind({"arm": ("a", "b")})
    assert independent_arms(bound) is None and gaussian_linear(bound) is None
