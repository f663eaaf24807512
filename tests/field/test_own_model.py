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
