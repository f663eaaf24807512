"""The ready models on real trials, against R's fits, and on generated data against sums over a grid."""

import json

import arviz as az
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayesbandit as bb


@pytest.fixture
def agrees(shared):
    """Checks a difference between arms against R's estimate and standard error, allowing for the priors."""

    def check(posterior, variable, arms, data, fit, term, sign=1):
        fits = json.loads(shared(f"reference/fits/{data}.json").read_text())["fits"]
        row = next(c for f in fits if f["id"] == fit for c in f["coefficients"] if c["term"] == term)
        draws = posterior.arrays.variable(variable).draw(posterior.streams, 20_000)[0]
        difference = sign * np.diff(draws[:, [posterior.arms.index(arm) for arm in arms]])
        assert difference.mean() == pytest.approx(row["estimate"], abs=0.3 * row["se"])
        assert difference.std() == pytest.approx(row["se"], rel=0.1)

    return check


def test_logistic_and_its_export(shared, agrees):
    options = {"arm": "rx", "event": "1_yes", "seed": 1}
    posterior = bb.fit(
        "logistic", shared("data/indo_rct.csv"), covariates=["risk", "age", "gender"], **options
    )
    agrees(posterior, "log_odds", ["0_placebo", "1_indomethacin"], "indo_rct", "adjusted", "rx1_indomethacin")

    tree = posterior.to_arviz(200)
    assert "approximate" in tree["posterior"].attrs["draws"]
    assert set(tree.children) >= {"prior", "prior_predictive", "posterior_predictive", "sample_stats"}
    assert az.summary(tree, round_to="none").loc["risk_effect", "mean"] == pytest.approx(0.436, abs=0.03)
    # R's log likelihood, less one for each of five parameters.
    assert az.loo(tree).elpd == pytest.approx(-224.13 - 5, abs=0.7)
    plain = bb.fit(bb.BetaBernoulli(), shared("data/indo_rct.csv"), **options).to_arviz(200)
    assert az.compare({"plain": plain, "adjusted": tree}).index[0] == "adjusted"
    matplotlib.use("agg")
    az.plot_trace(tree, var_names=["log_odds"])
    az.plot_forest(tree, var_names=["log_odds"])
    az.plot_ppc_pava(tree)
    plt.close("all")


def test_proportional_odds(shared, agrees):
    table = shared("data/strep_tb.csv")
    posterior = bb.fit(
        "proportional_odds", table, outcome="rad_num", covariates=["baseline_condition"], seed=1
    )
    agrees(
        posterior, "log_odds", ["Control", "Streptomycin"], "strep_tb", "ordinal_adjusted", "armStreptomycin"
    )
    tree = posterior.to_arviz(50)
    assert tree["posterior_predictive"]["y"].mean() == pytest.approx(
        float(tree["observed_data"]["y"].mean()), abs=0.1
    )


def test_negative_binomial(shared, agrees):
    table = pd.read_csv(shared("data/epilepsy.csv")).groupby(["subject", "trt", "base", "age"]).y.sum()
    table = table.reset_index().assign(base=lambda t: np.log(t.base), age=lambda t: np.log(t.age))
    posterior = bb.fit("negative_binomial", table, arm="trt", outcome="y", covariates=["base", "age"], seed=1)
    agrees(posterior, "log_rate", ["placebo", "progabide"], "epilepsy", "negbin", "trtprogabide")


def test_weibull_in_any_unit_of_time(shared, agrees):
    table = pd.read_csv(shared("data/colon.csv")).query("etype == 2")
    days = bb.fit("weibull", table, arm="rx", seed=1)
    agrees(days, "log_hazard", ["Obs", "Lev+5FU"], "colon", "weibull", "rxLev+5FU", sign=-1)
    # R's intercept and shape give exp(8.0041) Γ(1.9951) days.
    assert days.mean()["Obs"] == pytest.approx(2987, rel=0.02)
    years = bb.fit("weibull", table.assign(time=table.time / 365), arm="rx", seed=1)
    assert 365 * years.mean().to_numpy() == pytest.approx(days.mean().to_numpy(), rel=1e-6)


def test_linear_in_any_units(shared, agrees):
    visits = (
        pd.read_csv(shared("data/cdystonia.csv")).pivot(index=["site", "id", "treat"], columns="week").twstrs
    )
    table = visits[[0, 4]].set_axis(["baseline", "outcome"], axis=1).reset_index().drop(columns="id")
    posterior = bb.fit("linear", table, arm="treat", covariates=["baseline"], seed=1)
    agrees(posterior, "mean", ["3", "1"], "cdystonia", "ancova", "treat1")
    other = table.assign(outcome=1e9 + table.outcome / 10, baseline=table.baseline * 1e-6)
    rescaled = bb.fit("linear", other, arm="treat", covariates=["baseline"], seed=1)
    assert rescaled.prob_best().to_numpy() == pytest.approx(posterior.prob_best().to_numpy(), abs=1e-3)
    assert bb.fit("linear", table.assign(outcome=1), arm="treat", covariates=["baseline"]).mean().isna().all()


def expanded(arms, participants, events, **columns):
    outcome = np.concatenate([np.arange(n) < s for n, s in zip(participants, events, strict=True)]) * 1
    return {name: np.repeat(values, participants) for name, values in {"arm": arms, **columns}.items()} | {
        "outcome": outcome
    }


def test_hierarchical_matches_a_grid(shared):
    baskets = pd.read_csv(shared("data/vemurafenib_basket.csv"))
    n, events = baskets.evaluable.to_numpy(), baskets.responders.to_numpy()
    posterior = bb.fit(
        "hierarchical", expanded(baskets.baskets, n, events), arms=list(baskets.baskets), seed=1
    )
    centre, spread, z = np.ix_(np.linspace(-6, 3, 91), np.linspace(0.02, 5, 125), np.linspace(-6, 6, 81))
    rate = expit(centre + spread * z)[..., None]
    joint = rate**events * (1 - rate) ** (n - events) * stats.norm.pdf(z)[..., None]
    weights = (
        joint.sum(axis=2).prod(axis=2) * (stats.norm.pdf(centre, 0, 2.5) * stats.norm.pdf(spread))[..., 0]
    )
    means = np.einsum("cs,csb->b", weights, (joint * rate).sum(axis=2) / joint.sum(axis=2)) / weights.sum()
    assert posterior.mean().to_numpy() == pytest.approx(means, abs=0.002)


@pytest.mark.parametrize("events", [12, 19, 30], ids=["agreeing", "between", "conflicting"])
def test_historical_controls_match_a_grid(events):
    arguments = {"control": "usual", "events": [60, 64], "participants": [200, 200], "between_sd": 0.1}
    posterior = bb.fit(
        "historical_controls", expanded(["new", "usual"], [40, 40], [20, events]), arguments=arguments
    )
    log_odds = np.linspace(-6, 6, 4001)
    prior = 0.8 * stats.norm.pdf(log_odds, -0.7957, 0.1632) + 0.2 * stats.norm.pdf(log_odds, 0, 2.5)
    density = prior * stats.binom.pmf(events, 40, expit(log_odds))
    assert posterior.mean()["usual"] == pytest.approx(np.average(expit(log_odds), weights=density), abs=0.002)


def test_period_adjusted_sees_through_drift_that_follows_allocation():
    table = expanded(["a", "b"] * 2, [360, 40, 40, 360], [72, 8, 20, 180], period=[1, 1, 2, 2])
    assert bb.fit(bb.BetaBernoulli(), table).prob_best()["b"] > 0.999
    assert 0.4 < bb.fit("period_adjusted", table, seed=1).prob_best()["b"] < 0.8


def test_emax_recovers_its_curve():
    dose = {"placebo": 0, "low": 10, "middle": 40, "high": 160}
    truth = {arm: 5 + 8 * amount / (20 + amount) for arm, amount in dose.items()}
    arm = np.repeat(list(dose), 200)
    outcome = np.array([truth[name] for name in arm]) + np.random.default_rng(1).normal(size=800)
    posterior = bb.fit("emax", {"arm": arm, "outcome": outcome}, arguments={"dose": dose}, seed=1)
    assert posterior.mean().to_dict() == pytest.approx(truth, abs=0.2)
