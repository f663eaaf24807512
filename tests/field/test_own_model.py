"""The user's own PyMC model, and the fast path against the PyMC statement of the standard one."""

import numpy as np
import pytest

import bayesbandit as bb


@pytest.mark.parametrize("in_full", [False, True])
def test_fast_path_draws_from_the_posterior_of_the_pymc_model(grow, in_full):
    """Stein's identity: over draws from a density p, each ∂ log p / ∂x averages 0, and x ∂ log p / ∂x averages −1."""
    import jax
    import pymc as pm
    from bayesbandit.models import variety_trial as stated
    from pymc.sampling.jax import get_jaxified_logp

    # Plots must far outnumber effects, or the error could be near 0 and the slopes would have no variance.
    frame = grow(entries=6, sites=2, years=1 if in_full else 2, reps=4, noise=2, interaction=1)
    frame["block"] = (frame["entry"].str[1].astype(int) + frame["rep"] * (frame["entry"] < "V2")) % 2
    frame["row"], frame["col"] = np.divmod(np.arange(len(frame)) * 5 % 24, 4)
    frame = frame.drop([1, 15, 20])
    options = dict.fromkeys(["spatial", "trial_variances", "stability"], in_full)
    drawn = bb.analyse_field(frame, draws=5000, seed=1, **options).to_arviz()["posterior"]
    draws = {name: values.values.reshape(20_000, *values.shape[2:]) for name, values in drawn.items()}

    groups = {"arm": "entry", "site": "site", "year": "year", "trial": "year site", "rep": "year site rep"}
    groups |= {"block": "year site rep block"} | (
        {"field_row": "site row", "field_col": "site col"} if in_full else {}
    )
    codes = {name: frame.groupby(columns.split()).ngroup().to_numpy() for name, columns in groups.items()}
    with pm.Model(
        coords={name: range(code.max() + 1) for name, code in codes.items()} | {"row": frame.index}
    ) as model:
        (stated.variety_trial_in_full if in_full else stated.variety_trial)(
            outcome=frame["yield"].to_numpy(), **codes
        )

    scale = frame["yield"].std(ddof=0)
    point = {"intercept_z": (draws["intercept"] - frame["yield"].mean()) / (10 * scale)}
    for term in (name.removesuffix("_effect") for name in draws if name.endswith("_effect")):
        sd = draws["entry_stability_sd"] if in_full and term == "entry_site" else draws[f"{term}_sd"][:, None]
        effects = draws[f"{term}_effect"]
        point[f"{term}_z"] = (
            effects.reshape(20_000, 6, -1) / sd[..., None] if "entry_" in term else effects / sd
        )
    for name, common in (("trial_error", "error"), ("entry_stability", "entry_site")) if in_full else ():
        ratio, spread = draws.pop(f"{name}_sd") / draws[f"{common}_sd"][:, None], draws[f"{name}_spread"]
        point |= {f"{name}_z": np.log(ratio) / spread[:, None], f"{name}_spread_log__": np.log(spread)}
    point |= {
        f"{name[:-3]}_relative_sd_log__": np.log(sd / scale)
        for name, sd in draws.items()
        if name.endswith("_sd")
    }
    assert set(point) == {variable.name for variable in model.value_vars}

    values = [point[variable.name] for variable in model.value_vars]
    slopes = jax.jit(jax.vmap(jax.grad(get_jaxified_logp(model))))(values)
    x, slope = (np.hstack([np.reshape(part, (20_000, -1)) for part in parts]) for parts in (values, slopes))
    for statistic in (slope, (x - x.mean(axis=0)) * slope + 1):
        batches = statistic.reshape(100, 200, -1).mean(axis=1)
        error = batches.std(axis=0) / 10
        assert np.abs(batches.mean(axis=0) / error).max() < 4.5
        assert np.median(error) < 0.05


def test_own_model_reads_further_columns_and_ranks_by_site(grow, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pymc as pm\n"
        "def mine(arm, outcome, site, lodging):\n"
        "    mean = pm.Normal('mean', 20, 100, dims=('arm', 'site'))\n"
        "    pm.Normal('y', mean[arm, site] + pm.Normal('slope', 0, 100) * lodging, 0.1, observed=outcome)\n"
    )
    frame = grow(entries=3, sites=2, years=1, reps=4)
    frame["lodging"] = np.random.default_rng(0).normal(size=len(frame))
    frame["lodging"] -= frame.groupby("site")["lodging"].transform("mean")
    means = frame.groupby(["site", "entry"])["yield"].mean()
    frame["yield"] = frame.groupby(["site", "entry"])["yield"].transform("mean") - 3 * frame["lodging"]
    analysis = bb.analyse_field(frame, model=f"{tmp_path}/mine.py:mine", seed=1)
    np.testing.assert_allclose(analysis.by_site()["adjusted_mean"][means.index], means, atol=0.02)
    np.testing.assert_allclose(
        analysis.ranking()["adjusted_mean"].sort_index(), means.groupby("entry").mean(), atol=0.02
    )
    assert analysis.ranking()["downside"].isna().all()

    frame.loc[4, "lodging"] = np.nan
    with pytest.raises(bb.DataError, match="row 5, column 'lodging'"):
        bb.analyse_field(frame, model=f"{tmp_path}/mine.py:mine")


def test_a_centred_hierarchy_gives_the_standard_models_figures(grow):
    """With next to no interaction, this form is a funnel. By site, it must look ahead to new years as well."""
    import pymc as pm

    def centred(arm, outcome, site, year, trial):
        def effects(name, dims, shape=1):
            return pm.Normal(f"{name}_effect", 0, pm.Gamma(f"{name}_sd", shape, 2 / outcome.std()), dims=dims)

        mean = pm.Normal("mean", outcome.mean(), 10 * outcome.std()) + effects("entry", "arm", 1.5)[arm]
        for name, level in (("site", site), ("year", year)):
            mean += effects(name, name)[level] + effects(f"entry_{name}", ("arm", name))[arm, level]
        mean += effects("trial", "trial")[trial] + effects("cell", ("arm", "trial"))[arm, trial]
        pm.Normal("y", mean, pm.Exponential("error_sd", 2 / outcome.std()), observed=outcome)

    frame = grow(entries=12, sites=2, years=2, noise=2.5, interaction=0).drop(columns="rep")
    frame["yield"] += np.random.default_rng(1).normal(0, 2, (12, 2))[
        frame.groupby("entry").ngroup(), frame["year"] - 2020
    ]
    own, fast = (bb.analyse_field(frame, model=model, draws=500, seed=1) for model in (centred, None))
    assert own.posterior.diagnostics["entry_ess"] >= 500
    for table in (bb.FieldAnalysis.ranking, bb.FieldAnalysis.by_site):
        ours, theirs = table(own).sort_index(), table(fast).sort_index()
        np.testing.assert_allclose(
            ours["adjusted_mean"], theirs["adjusted_mean"], atol=0.2 * theirs["sd"].mean()
        )
        np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.15)


def test_chains_that_have_not_mixed_are_run_longer_and_then_refused():
    from types import SimpleNamespace

    from bayesbandit.field.own_model import _checked_run

    rng, asked = np.random.default_rng(0), []
    graph = SimpleNamespace(start=[0, 0], table=[], means=lambda draws, _: draws, variable=lambda *_: None)

    def sampler(spreads, diverging=0.0):
        def sample(draws, thin, acceptance):
            asked.append((thin, acceptance))
            chains = rng.normal(size=(4, draws, 2)) * np.reshape(spreads(thin), (-1, 1, 1))
            return chains, {"diverging": rng.random((4, draws)) < diverging}

        return sample

    # These chains agree on every mean at once, and on the intervals only when they are longer.
    _checked_run(graph, sampler(lambda thin: 1 if thin > 1 else [1, 1, 1, 1.4]), 1000)
    assert 1 < len(asked) < 5
    with pytest.raises(bb.FitError, match="could not be sampled accurately"):
        _checked_run(graph, sampler(lambda thin: [1, 1, 1, 3]), 1000)
    with pytest.raises(bb.FitError, match="diverged"):
        _checked_run(graph, sampler(lambda thin: 1, 0.02), 1000)
    assert asked[-1] == (1, 0.99)
