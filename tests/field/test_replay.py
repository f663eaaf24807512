from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.field.simulated_seasons import Worlds

ALONE = bb.Runner(workers=1)


@pytest.fixture(scope="module")
def history(grow):
    return grow(years=4, entry_sd=2)


@pytest.mark.parametrize("options", [{}, {"rule": "top-two", "goal": "yield"}])
def test_choices_use_only_what_was_known(history, options):
    job = bb.replay_seasons(history, keep=3, replicates=2, seed=1, runner=ALONE, **options).job
    harvest = job.source[0]
    sown, year = job.sown(harvest, True, 0), harvest.codes["year"]
    noise = np.random.default_rng(0).normal(0, 100, len(harvest))
    for season in (1, 2, 3):
        # Neither later seasons nor plots that the design did not grow may matter, not even through the variances.
        changed = replace(harvest, value=harvest.value + noise * (~sown | (year >= season)))
        np.testing.assert_array_equal(job.sown(changed, True, 0)[year <= season], sown[year <= season])
    assert (job.sown(replace(harvest, value=harvest.value + noise), True, 0) != sown).any()


def test_both_designs_have_the_same_plots_and_equal_is_balanced(history):
    job = bb.replay_seasons(history, keep=3, checks="V0", replicates=2, seed=1, runner=ALONE).job
    equal, adaptive = (history[job.sown(job.source[0], side, 0)] for side in (False, True))
    for plots in (equal, adaptive):
        assert set(plots.groupby(["year", "site"]).size()) == {6}
        assert (plots["entry"] == "V0").sum() == 24
    assert np.ptp(equal["entry"].value_counts().drop("V0")) <= 2


def test_every_new_entry_is_tried_as_it_would_be_in_a_plan(history):
    frame = history.assign(
        entry=history["entry"].where(
            history["entry"] < "V6", history["entry"] + "/" + history["year"].astype(str)
        )
    )
    job = bb.replay_seasons(frame, keep=3, replicates=2, seed=1, runner=ALONE).job
    for replicate in range(3):
        assert set(frame["entry"][job.sown(job.source[0], True, replicate)]) == set(frame["entry"])


def test_the_gain_is_real_where_entries_differ_and_nil_where_they_do_not(grow, history):
    real = bb.replay_seasons(history, keep=3, replicates=12, seed=1, runner=ALONE)
    truth = history.groupby("entry")["truth"].mean()
    possible = truth.nlargest(3).mean() - truth.mean()
    assert 0.7 * possible < real.by_season()["gain"].iloc[-1] < 1.15 * possible
    assert real.by_season()["gain"].iloc[0] == 0
    nil = bb.replay_seasons(
        grow(years=8, entry_sd=0, interaction=0), keep=3, replicates=12, seed=1, runner=ALONE
    )
    assert abs(nil.summary().loc["trial_mean", "gain"]) < 0.06


def test_lower_is_better_still_shows_a_gain(history):
    row = (
        bb.replay_seasons(history, better="lower", replicates=4, seed=1, runner=ALONE)
        .summary()
        .loc["trial_mean"]
    )
    assert row["gain"] == pytest.approx(row["equal"] - row["adaptive"])
    assert row["gain"] > 0


def test_simulated_seasons_have_the_posterior_variances(grow):
    fit = bb.analyse_field(grow(entries=40, sites=4, years=3), seed=1)
    rng = np.random.default_rng(0)
    harvest, truth = Worlds.of(fit.harvest, fit.terms, fit.posterior, rng).grow(4, rng)
    frame = pd.DataFrame({**harvest.codes, "yield": harvest.value})
    refit = bb.analyse_field(frame, seed=1)
    for term in ("entry", "entry_site", "entry_site_year", "error"):
        assert refit.posterior.sd[term].mean() == pytest.approx(fit.posterior.sd[term].mean(), rel=0.35)
    assert np.corrcoef(refit.posterior.effect.mean(axis=0), truth)[0, 1] > 0.95


def test_workers_do_not_change_the_figures(history):
    one, two = (
        bb.replay_seasons(history, simulate=3, replicates=8, seed=1, runner=bb.Runner(n)).summary()
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)
    assert one.loc["trial_mean", "gain"] > 3 * one.loc["trial_mean", "gain_mcse"] > 0


@pytest.mark.parametrize(
    ("years", "options", "message"),
    [
        (1, {}, "--simulate"),
        (2, {"keep": 8}, "no choice"),
        (2, {"keep": 1}, "keep must"),
        (2, {"rule": "equal"}, "Choose"),
    ],
)
def test_pointless_replays_are_refused(grow, years, options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.replay_seasons(grow(years=years), **options)
