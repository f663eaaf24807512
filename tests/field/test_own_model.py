"""The user's own PyMC model, and the fast path against the PyMC statement of the standard one."""

import numpy as np
import pytest

import bayesbandit as bb


def test_fast_path_matches_the_pymc_model(grow):
    frame = grow(entries=6, sites=2, years=2, noise=1, interaction=0.6).sample(frac=0.85, random_state=1)
    options = {"checks": "V0", "seed": 1}
    fast = bb.analyse_field(frame, draws=4000, **options)
    stated = bb.analyse_field(frame, model="bayesbandit.models.variety_trial:variety_trial", **options)
    ours, theirs = fast.ranking(), stated.ranking().loc[fast.ranking().index]
    assert stated.posterior.method == "nuts"
    np.testing.assert_allclose(theirs["effect"], ours["effect"], atol=0.15 * ours["sd"].min())
    np.testing.assert_allclose(theirs["sd"], ours["sd"], rtol=0.12)
    for chance in ("prob_best", "prob_beats_check", "prob_loses"):
        np.testing.assert_allclose(theirs[chance], ours[chance], atol=0.04)
    np.testing.assert_allclose(theirs["downside"], ours["downside"], atol=0.3)
    drawn = stated.to_arviz()["posterior"]
    for term, sd in fast.posterior.sd.items():
        assert float(drawn[f"{term}_sd"].mean()) == pytest.approx(sd.mean(), rel=0.15)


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
