"""The JAX density against PyMC's own, and mistakes in a model."""

import jax
import jax.numpy as jnp
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import special as scipy_special
from scipy import stats

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams
from bayesbandit.fitting.resolve import resolve_model
from bayesbandit.sampled import special
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.graphs import evaluate
from bayesbandit.sampled.kernels import LANES, kernels_for
from bayesbandit.sampled.pymc_means import mean_of


def effect(arm):
    return pm.Normal("effect", 0, 2, dims="arm")[arm]


def centred(arm, outcome, x):
    pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("slope") * (x - x.mean()) / x.std(), observed=outcome)


def carried_over(arm, outcome, x):
    pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("slope") * pt.cumsum(x), observed=outcome)


def penalised(arm, outcome, x):
    score = effect(arm) + pm.Normal("slope") * x
    pm.Potential("penalty", -(score.sum() ** 2))
    pm.Bernoulli("y", logit_p=score, observed=outcome)


def trend(arm, outcome, x):
    pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("slope") * pt.arange(x.shape[0]), observed=outcome)


def correlated(arm, outcome, x):
    pm.MvNormal("y", effect(arm), pt.eye(x.shape[0]) + 0.5, observed=outcome)


def latent(arm, outcome, x):
    pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("frailty", dims="row"), observed=outcome)


def cut(arm, outcome, x):
    cuts = pm.Normal("cuts", np.array([-1.0, 0, 1]), transform=pm.distributions.transforms.ordered)
    pm.OrderedLogistic("y", eta=effect(arm) + x, cutpoints=cuts, observed=outcome)


def censored(arm, outcome, x):
    time = pm.Weibull.dist(pm.LogNormal("shape"), pt.exp(effect(arm)))
    pm.Censored("y", time, lower=None, upper=pt.switch(x > 0, outcome + 1, np.inf), observed=outcome + 1)
    pm.Deterministic("reward", pt.exp(pm.modelcontext(None)["effect"]), dims="arm")


@pytest.mark.parametrize(
    ("function", "interacting"),
    [
        (centred, False),
        (cut, False),
        (censored, False),
        *((f, True) for f in (carried_over, penalised, trend, correlated, latent)),
    ],
)
def test_the_density_is_pymcs_own_with_missing_and_repeated_rows(binary_rows, function, interacting):
    rows = binary_rows(1, 14)
    rows.columns["x"][:] = rows.columns["x"].round()
    rows.outcome[0, [0, 5]] = np.nan
    engine = resolve_model(function).engine(rows)
    (table, known), program = engine.table(rows), engine.bound.program(12)
    statistics, _ = program.summarise(table[:, known[0]])
    thetas = np.random.default_rng(1).normal(0, 0.3, (1, LANES, program.size))
    ours = Batch(program, kernels_for(program, 3), table, known, statistics).density(np.array([0]), thetas)

    with pm.Model(coords={"arm": rows.arms, "row": range(12)}) as model:
        columns = rows.arm, rows.outcome, rows.columns["x"]
        function(*(pm.Data(f"column{at}", values[known]) for at, values in enumerate(columns)))
    sizes = [int(np.prod(shape)) for shape in engine.bound.flat(12).shapes]
    pieces = np.split(thetas[0, 0], np.cumsum(sizes)[:-1])
    point = {v: piece if v.ndim else piece[0] for v, piece in zip(model.value_vars, pieces, strict=True)}
    assert program.interacting == interacting and program.sampler is None
    assert ours[0, 0] == pytest.approx(model.logp().eval(point, mode="FAST_COMPILE"), rel=1e-6)


def test_replicates_of_different_lengths_each_get_their_own_exact_fit():
    def shared_noise(arm, outcome):
        pm.MvNormal("y", effect(arm), pt.eye(arm.shape[0]) + 0.5, observed=outcome)

    arm, outcome = np.array([[0, 1, 0, 1, 1]] * 2), np.array([[1, 2, 0.5, 3, 1], [np.nan, 2, 0.5, 3, 1]])
    rows = Rows(arm, outcome, levels={"arm": ("a", "b")})
    posterior = resolve_model(shared_noise).posterior(rows, Streams.of(1, 2), "simulation")
    for replicate in (0, 1):
        x, y = np.eye(2)[arm[0, replicate:]], outcome[0, replicate:]
        weighted = x.T @ np.linalg.inv(np.eye(len(y)) + 0.5)
        exact = np.linalg.solve(weighted @ x + np.eye(2) / 4, weighted @ y)
        assert posterior.mean()[replicate] == pytest.approx(exact, abs=0.02)


def test_a_discrete_parameter_goes_through_pm_sample():
    def responders(arm, outcome):
        works = pm.Bernoulli("works", 0.5, dims="arm")
        pm.Bernoulli("y", (0.2 + 0.3 * works)[arm], observed=outcome)

    rows = Rows(
        np.repeat([[0, 1]], 6, 1),
        np.array([[1.0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0]]),
        levels={"arm": ("a", "b")},
    )
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        posterior = resolve_model(responders).posterior(rows, Streams.of(1), "simulation")
    works, fails = (stats.binom.pmf([1, 3], 6, rate) for rate in (0.5, 0.2))
    assert posterior.method == "mcmc" and not posterior.failed.any()
    assert posterior.mean()[0] == pytest.approx(0.2 + 0.3 * works / (works + fails), abs=0.015)


def test_a_custom_op_goes_through_pm_sample():
    @wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
    def doubled(values):
        return 2 * values

    def opaque(arm, outcome):
        pm.Normal("y", doubled(pm.Normal("half", 0, 0.5, dims="arm"))[arm], 1, observed=outcome)

    rows = Rows(np.array([[0, 0, 0, 1]]), np.array([[1.0, 2, 3, -2]]), levels={"arm": ("a", "b")})
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        posterior = resolve_model(opaque).posterior(rows, Streams.of(1), "simulation")
    assert posterior.method == "mcmc"
    assert posterior.mean()[0] == pytest.approx([6 / 4, -2 / 2], abs=0.07)


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        (lambda: pm.TruncatedNormal.dist(1, 2, lower=0), stats.truncnorm.mean(-0.5, np.inf, 1, 2)),
        (lambda: pm.TruncatedNormal.dist(30, 2, lower=0, upper=4), stats.truncnorm.mean(-15, -13, 30, 2)),
        (lambda: pm.HurdlePoisson.dist(0.4, 1.5), 0.4 * stats.poisson(1.5).expect(lb=1, conditional=True)),
        (lambda: pm.HurdleNegativeBinomial.dist(0.4, n=2, p=0.5), 0.4 * 2 / 0.75),
        (lambda: pm.HurdleGamma.dist(0.4, 3, 2), 0.4 * 1.5),
    ],
)
def test_means_that_pymc_lacks(variable, expected):
    assert evaluate([mean_of(variable())], {})[0] == pytest.approx(expected, rel=1e-6)


def test_a_column_of_trials_is_whole_numbers_and_can_be_predicted():
    def germination(arm, outcome, seeds):
        pm.Binomial("y", seeds, logit_p=effect(arm), observed=outcome)

    table = {"arm": ["a", "b"] * 4, "seeds": [10, 20] * 4, "outcome": [1, 15] * 4}
    predicted = bb.fit(germination, table, seed=1).to_arviz(100)["posterior_predictive"]["y"]
    assert predicted.mean(["chain", "draw"]).to_numpy() == pytest.approx([1.15, 14.9] * 4, abs=0.35)
    with pytest.raises(bb.DataError, match="whole numbers in 'seeds'"):
        bb.fit(germination, table | {"seeds": [10.5, 20] * 4})


def test_powers_in_single_precision_match_numpy():
    x, y = np.meshgrid(np.float32([-2.5, -1, 0, 1e-3, 1, 7]), np.float32([-3, -0.5, 0, 1, 2, 2.5]))
    with np.errstate(all="ignore"):
        assert np.asarray(special.power(x, y)) == pytest.approx(x**y, rel=1e-5, nan_ok=True)


def test_special_functions_match_scipy():
    x = np.concatenate([-np.logspace(-8, 1.8, 200), [0], np.logspace(-8, 3, 200)])
    positive = np.logspace(-12, 12, 300)
    with jax.enable_x64(True):
        assert special.softplus(jnp.asarray(x)) == pytest.approx(np.logaddexp(0, x), rel=5e-6, abs=0)
        assert special.sigmoid(jnp.asarray(x)) == pytest.approx(scipy_special.expit(x), rel=5e-6, abs=0)
        assert jax.hessian(special.softplus)(0.0) == pytest.approx(0.25)
        assert special.log_gamma(positive) == pytest.approx(
            scipy_special.gammaln(positive), rel=1e-12, abs=1e-9
        )


def unobserved(arm, outcome):
    pm.Bernoulli("y", logit_p=effect(arm))


def armless(arm, outcome):
    pm.Bernoulli("y", pm.Beta("rate", 1, 1), observed=outcome)


def adds_labels(arm, outcome):
    pm.Bernoulli("y", logit_p=pm.Normal("slope") * arm, observed=outcome)


def adds_text(arm, outcome, ward):
    pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("slope") * ward, observed=outcome)


def too_short(arm, outcome):
    pm.Bernoulli("y", logit_p=pm.Normal("effect", shape=2)[arm], observed=outcome)


def stray_index(arm, outcome, grade):
    pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("by_grade", shape=3)[grade], observed=outcome)


def needs_weight(arm, outcome, weight):
    pm.Bernoulli("y", logit_p=effect(arm) + weight, observed=outcome)


def no_mean(arm, outcome):
    pm.Cauchy("y", effect(arm), 1, observed=outcome)


def slips(arm, outcome):
    pm.Bernoulli("y", logit=effect(arm), observed=outcome)


def too_few_trials(arm, outcome, grade):
    pm.Binomial("y", grade - 1, logit_p=effect(arm), observed=outcome)


def positive(arm, outcome):
    pm.LogNormal("y", effect(arm), 1, observed=outcome)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (unobserved, "no variable that observes the outcome"),
        (armless, "ignores `arm`"),
        (adds_labels, "arithmetic on 'arm'"),
        (adds_text, "arithmetic on 'ward'"),
        (too_short, "too short for the labels .arm has 3"),
        (stray_index, "numbers from the data .'grade'. that are outside"),
        (needs_weight, "weight"),
        (no_mean, "no mean.*named 'reward'"),
        (slips, "'slips' failed at line"),
        (too_few_trials, "no chance to the participant with arm = 'c', outcome = 1, grade = 1"),
        (positive, "must be a number above 0"),
        (lambda outcome: None, "no parameter 'arm'"),
    ],
)
def test_a_mistake_is_named_in_the_users_terms(function, message):
    table = {"arm": list("abca"), "outcome": [1, 0, 1, 0], "ward": list("xyxy"), "grade": [2, 3, 1, 2]}
    with pytest.raises(bb.InputError, match=message):
        bb.fit(function, table, seed=1)


def test_a_label_first_seen_later_is_refused(binary_rows):
    def by_site(arm, outcome, site):
        pm.Bernoulli("y", logit_p=effect(arm) + pm.Normal("by_site", dims="site")[site], observed=outcome)

    model, rows = resolve_model(by_site), binary_rows(1, 3)
    assert model.labels == ("site",)
    rows = Rows(rows.arm, rows.outcome, {"site": np.array([[0, 1, 2]])}, rows.levels | {"site": ("p", "q")})
    with pytest.raises(bb.DataError, match="'site' has a label that the model has not seen"):
        model.posterior(rows, Streams.of(1))
