"""The fast path against dense algebra, lme4 and ArviZ."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.field.mixing import mixing


def dense_posterior(frame, groupings, options, rng, count=16_000):
    """Importance sampling of the deviations, with every effect integrated out by dense algebra.

    Gives the posterior mean of each deviation, and the mean and variance of each entry's effect.
    """
    y = ((frame["yield"] - frame["yield"].mean()) / frame["yield"].std(ddof=0)).to_numpy()
    codes = [frame.groupby(columns).ngroup().to_numpy() for columns in groupings]
    same = np.array([*(code[:, None] == code for code in codes), np.eye(len(y))], float)
    entry, trial = codes[0], frame.groupby(["site", "year"]).ngroup().to_numpy()
    own = [(len(codes), trial), (len(codes) - 1, entry)] if options else []
    size = len(same) + sum(group.max() + 2 for _, group in own)
    centre, spread = np.full(size, 0.6), np.eye(size) / 20
    for draws in (*[count // 8] * 5, count):
        # Deviations are proposed as cube roots, which are close to normal. Scores are proposed in fifths.
        proposal = stats.multivariate_t(centre, spread, df=10, seed=rng)
        x = proposal.rvs(draws)
        sd, log_prior = np.abs(x[:, : len(same), None]) ** 3 * np.ones(len(y)), -proposal.logpdf(x)
        roots, first = [x[:, : len(same)]], len(same)
        for term, group in own:
            z = 5 * (x[:, first + 1 : first + group.max() + 2] - 0.6)
            sd[:, term] *= np.exp(np.clip(x[:, [first]] ** 3 * z, -8, 8))[:, group]
            log_prior -= (z**2).sum(axis=1) / 2
            roots, first = [*roots, x[:, [first]]], first + group.max() + 2
        roots = np.hstack(roots)
        log_prior += np.where(roots > 0, np.log(roots**2) - 2 * roots**3, -np.inf).sum(axis=1)
        log_prior += 1.5 * np.log(np.abs(roots[:, 0]))
        covariance = 100 + np.einsum("dki,kij->dij", sd**2, same) + 1e-9 * np.eye(len(y))
        link = sd[:, 0, :1, None] ** 2 * (entry[:, None] == np.arange(entry.max() + 1))
        solved = np.linalg.solve(covariance, np.dstack([np.broadcast_to(y, (draws, len(y))), link]))
        log_weight = log_prior - (solved[..., 0] @ y + np.linalg.slogdet(covariance)[1]) / 2
        weight = np.exp(log_weight - log_weight.max())
        weight /= weight.sum()
        softened = weight**0.7 / (weight**0.7).sum()
        centre, spread = softened @ x, 0.85 * np.cov(x.T, aweights=softened) + 1e-4 * np.eye(size)
    mean = np.einsum("dig,di->dg", link, solved[..., 0])
    variance = sd[:, 0, :1] ** 2 - np.einsum("dig,dig->dg", link, solved[..., 1:])
    assert 1 / (weight @ weight) > 400
    return weight @ roots**3, weight @ mean, weight @ (variance + (mean - weight @ mean) ** 2)


@pytest.mark.parametrize("options", [False, True])
def test_matches_dense_algebra_on_unbalanced_data(grow, options):
    rng = np.random.default_rng(1)
    if options:
        frame = grow(entries=4, sites=3, years=1, reps=3, interaction=0.8)
        frame["yield"] += (frame["site"] == "S0") * rng.normal(0, 1.5, len(frame))
        terms = {"entry": "entry", "site": "site", "rep": "site rep", "entry_site": "entry site"}
    else:
        # Most entries are grown in one year only, so that each year moves with its cohort.
        frame = grow(entries=5, sites=2, years=2, reps=2)
        frame.loc[(frame["year"] == 2021) & (frame["entry"] > "V1"), "entry"] += "x"
        terms = {name: name.replace("_", " ") for name in ("entry", "site", "year", "site_year")}
        terms |= {"rep": "site year rep"}
        terms |= {name: name.replace("_", " ") for name in ("entry_site", "entry_year", "entry_site_year")}
    frame = frame.drop(rng.choice(len(frame), 7, replace=False))
    groupings = [term.split() for term in terms.values()]
    sd, mean, variance = dense_posterior(frame, groupings, options, np.random.default_rng(2))

    analysis = bb.analyse_field(frame, trial_variances=options, stability=options, draws=4000, seed=1)
    posterior, scale = analysis.posterior, frame["yield"].std(ddof=0)
    ours = [posterior.sd[term].mean() / scale for term in (*terms, "error")]
    if options:
        drawn = analysis.to_arviz()["posterior"]
        ours += [float(drawn[name].mean()) for name in ("trial_error_spread", "entry_stability_spread")]
    np.testing.assert_allclose(ours, sd, rtol=0.1)
    np.testing.assert_allclose(posterior.effect.mean(axis=0) / scale, mean, atol=0.1 * variance.min() ** 0.5)
    np.testing.assert_allclose(posterior.effect.std(axis=0) / scale, variance**0.5, rtol=0.1)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("edwards_oats", {"site": "loc", "year": "year", "block": "block"}),
        ("barrero_maize", {"site": "loc", "year": "year", "block": "rep"}),
        ("gauch_soy", {"site": "loc", "year": "year"}),
        ("besag_met", {"site": "county", "rep": "rep", "block": "block"}),
        ("john_alpha", {"rep": "rep", "block": "block"}),
    ],
)
def test_agrees_with_lme4(shared, name, columns):
    ours = bb.analyse_field(shared(f"data/{name}.csv"), entry="gen", seed=1, **columns).ranking()
    theirs = pd.DataFrame(json.loads(shared(f"reference/fits/{name}.json").read_text())["genotypes"])
    both = theirs.merge(ours, left_on="gen", right_index=True, suffixes=("_r", ""))
    assert len(ours) == len(theirs)
    assert both["effect"].corr(both["blup"]) > 0.999
    assert np.polyfit(both["blup"], both["effect"], 1)[0] == pytest.approx(1, abs=0.05)
    assert (both["sd"] / both["se"]).between(0.93, 1.3).all()
    assert (both["plots"] == both["n"]).all()
    np.testing.assert_allclose(both["raw_mean"], both["raw_mean_r"], rtol=1e-5)


def test_a_small_trial_is_shrunk_as_its_analysis_of_variance_says(grow):
    """In complete blocks, REML shrinks every entry's mean by 1 − 1/F."""
    frame = grow(entries=5, sites=1, years=1, reps=4, entry_sd=0.5, interaction=0, seed=4)
    plots = frame.pivot(index="rep", columns="entry", values="yield")
    lead = plots.mean() - plots.mean().mean()
    error = ((plots.sub(plots.mean(axis=1), axis=0) - lead) ** 2).sum().sum() / 12
    kept = 1 - error / (4 * lead.var())
    effect = bb.analyse_field(frame, seed=1).ranking()["effect"][lead.index]
    assert kept < 0.85
    assert np.polyfit(kept * lead, effect, 1)[0] == pytest.approx(1, abs=0.1)


def test_mixing_matches_arviz():
    from arviz_stats.base import array_stats

    rng = np.random.default_rng(0)
    draws, memory = rng.normal(size=(4, 1000, 3)), np.array([0.0, 0.6, 0.9])
    for step in range(1, 1000):
        draws[:, step] += memory * draws[:, step - 1]
    size, r_hat = mixing(draws)
    np.testing.assert_allclose(size, array_stats.ess(draws, 0, 1, method="mean"), rtol=0.05)
    np.testing.assert_allclose(r_hat, array_stats.rhat(draws, 0, 1, method="split"), rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "terms"),
    [
        ({"sites": 1, "years": 1}, "entry rep"),
        ({"sites": 1}, "entry year rep entry_year"),
        ({"years": 1}, "entry site rep entry_site"),
        ({"years": 1, "reps": 1}, "entry site"),
        ({"reps": 1}, "entry site year site_year entry_site entry_year"),
    ],
)
def test_model_is_reduced_to_what_the_data_supports(grow, shape, terms):
    frame = grow(entries=20, **shape)
    analysis = bb.analyse_field(frame, seed=1)
    assert list(analysis.posterior.sd) == [*terms.split(), "error"]
    assert analysis.ranking()["effect"].corr(frame.groupby("entry")["yield"].mean()) > 0.99


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[f["entry"] == "V0"], "only one entry"),
        (lambda f: f.drop_duplicates("entry"), "single plot"),
        (lambda f: f.assign(**{"yield": 3}), "same yield"),
        (lambda f: f.assign(site=f["entry"]), "No trial holds two"),
    ],
)
def test_data_that_cannot_compare_entries_is_refused(grow, change, message):
    with pytest.raises(bb.DataError, match=message):
        bb.analyse_field(change(grow()))


@pytest.mark.parametrize("heading", ["env", "trial"])
def test_interaction_counts_where_one_column_names_the_trials(grow, heading):
    frame = grow(sites=5, years=1, reps=4, interaction=1).drop(columns="year")
    by_site = bb.analyse_field(frame, seed=1).ranking()
    ranking = bb.analyse_field(frame.rename(columns={"site": heading}), seed=1).ranking().loc[by_site.index]
    for figure in ("sd", "downside"):
        np.testing.assert_allclose(ranking[figure], by_site[figure], rtol=0.1)


def test_units_do_not_matter(grow):
    frame = grow()
    plain = bb.analyse_field(frame, seed=1).ranking()
    scaled = bb.analyse_field(frame.assign(**{"yield": 1e6 + 1000 * frame["yield"]}), seed=1).ranking()
    np.testing.assert_allclose(scaled["effect"].loc[plain.index] / 1000, plain["effect"], atol=0.04)


def test_rows_and_columns_take_up_a_gradient(grow):
    rng = np.random.default_rng(3)
    frame = grow(entries=32, sites=1, years=1, noise=0.2, interaction=0).sample(frac=1, random_state=rng)
    frame["row"], frame["col"] = np.divmod(np.arange(64), 8)
    frame["yield"] += rng.normal(0, 1.5, 8)[frame["row"]] + rng.normal(0, 1.5, 8)[frame["col"]]
    truth = frame.groupby("entry")["truth"].mean()
    plain, spatial = (
        bb.analyse_field(frame, spatial=on, seed=1).ranking()["effect"].corr(truth) for on in (False, True)
    )
    assert spatial > 0.95 > 0.8 > plain


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_export_is_consistent(grow):
    import arviz_stats

    frame = grow()
    analysis = bb.analyse_field(frame, trial_variances=True, seed=1)
    tree = analysis.to_arviz()
    effects = tree["posterior"]["entry_effect"].mean(("chain", "draw")).to_series()
    np.testing.assert_allclose(effects, analysis.ranking()["effect"][effects.index])
    assert tree["posterior"]["rep"].values[0] == "S0 2020 1"
    # The sampler's running residuals must be those that the exported effects imply.
    predicted = tree["posterior_predictive"]["y"].mean(("chain", "draw"))
    np.testing.assert_allclose(frame["yield"] - predicted, analysis.posterior.residual, atol=0.05)
    assert 10 < arviz_stats.loo(tree).p < len(frame)
