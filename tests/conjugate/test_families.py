import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.core.streams import Streams


def fitted(model, **outcomes):
    arm = np.repeat(np.arange(len(outcomes)), [len(values) for values in outcomes.values()])
    rows = Rows(
        arm[None], np.concatenate([*outcomes.values()], dtype=float)[None], levels={"arm": tuple(outcomes)}
    )
    model = model.for_arms(rows.arms)
    return bb.ArmPosterior(rows.arms, model, model.posterior(rows, Streams.of(1)), rows, Streams.of(1))


def test_four_successes_and_three_failures_give_beta_5_4():
    posterior = fitted(bb.BetaBernoulli(), a=[1, 1, 1, 1, 0, 0, 0])
    assert posterior.mean()["a"] == pytest.approx(0.5556, abs=5e-5)
    assert posterior.sd()["a"] ** 2 == pytest.approx(0.02469, abs=5e-6)


def test_the_leukaemia_trial_of_giles():
    posterior = fitted(bb.BetaBernoulli(), first=[1] * 10 + [0] * 8, second=[1] * 5 + [0] * 6)
    assert posterior.prob_best()["first"] == pytest.approx(0.6953, abs=1e-4)
    assert posterior.prob_better("first", 0.2)["second"] == pytest.approx(0.0486, abs=1e-4)


def test_priors_go_by_name_and_default_where_left_out():
    assert fitted(bb.BetaBernoulli(a={"y": 9}), x=[1], y=[1]).mean().tolist() == pytest.approx(
        [2 / 3, 10 / 11]
    )
    counts = fitted(bb.GammaPoisson(shape={"y": 4}, rate={"y": 2}), x=[3, 5], y=[3, 5])
    assert counts.quantile(0.9).tolist() == pytest.approx(
        stats.gamma([8.5, 12], scale=[1 / 2, 1 / 4]).ppf(0.9)
    )
    with pytest.raises(bb.ModelError, match="Did you mean 'placebo'"):
        fitted(bb.BetaBernoulli(a={"placbo": 2}), placebo=[1])


def test_the_reference_prior_gives_the_t_interval_and_waits_for_a_spread():
    y = 1e9 + np.array([1.0, 4, 2, 8, 5])
    posterior = fitted(bb.Normal(), varied=y, constant=[2, 2, 2])
    assert posterior.quantile(0.975)["varied"] == pytest.approx(
        stats.ttest_1samp(y, 0).confidence_interval().high, abs=1e-5
    )
    assert posterior.prob_best().isna().all()


def test_the_normal_inverse_chi_square_update_is_a_sum_over_a_grid():
    y = np.array([1.0, 4, 2])
    mean, variance = np.linspace(-40, 45, 851)[:, None], np.geomspace(0.05, 5000, 400)
    weight = (
        variance
        * stats.invgamma.pdf(variance, 2, scale=2 * 9)
        * stats.norm.pdf(mean, 5, np.sqrt(variance / 2))
    )
    weight = (weight * stats.norm.pdf(y[:, None, None], mean, np.sqrt(variance)).prod(axis=0)).sum(axis=1)
    centre = np.average(mean[:, 0], weights=weight)
    posterior = fitted(bb.Normal(mean=5, weight=2, sd=3, df=4), a=y)
    assert posterior.mean()["a"] == pytest.approx(centre, rel=1e-4)
    assert posterior.sd()["a"] ** 2 == pytest.approx(
        np.average((mean[:, 0] - centre) ** 2, weights=weight), rel=1e-3
    )


@pytest.mark.parametrize(
    ("model", "name", "density"),
    [
        (bb.BetaBernoulli(), "rate", lambda d: stats.bernoulli(d["rate"]).logpmf(1)),
        (bb.GammaPoisson(rate=1), "mean", lambda d: stats.poisson(d["mean"]).logpmf(1)),
        (bb.Normal(weight=1, sd=1, df=3), "mean", lambda d: stats.norm(d["mean"], d["sd"]).logpdf(1)),
    ],
)
def test_arviz_reads_the_export(model, name, density):
    posterior = fitted(model, low=[1, 0, 0, 0] * 5, high=[1, 1, 1, 0] * 5)
    tree = posterior.to_arviz(draws=250)
    assert {"prior", "prior_predictive", "posterior_predictive", "observed_data"} <= set(tree.children)
    assert float(az.summary(tree).loc[f"{name}[high]", "mean"]) == pytest.approx(
        posterior.mean()["high"], abs=0.03
    )
    assert tree["log_likelihood"]["outcome"].values[..., 0] == pytest.approx(
        density(tree["posterior"].sel(arm="low"))
    )
    assert 0.5 < az.loo(tree).p < 6
    assert "exact" in tree.attrs["draws"]
