import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.field.selection import Criteria, Selection


def test_an_entry_grown_only_in_rich_trials_is_not_flattered(grow):
    frame = grow(years=3, interaction=0.1)
    worst = frame.groupby("entry")["truth"].mean().idxmin()
    frame.loc[frame["year"] == 2022, "yield"] += 15
    ranking = bb.analyse_field(frame[(frame["entry"] != worst) | (frame["year"] == 2022)], seed=1).ranking()
    assert ranking.loc[worst, "raw_rank"] == 1
    assert ranking.loc[worst, "rank"] >= 7


def test_chances_match_normal_closed_forms():
    rng = np.random.default_rng(0)
    means = rng.normal([100, 104, 101, 300], [3, 4, 0.001, 1], (200_000, 4))
    is_check, on_offer = np.array([0, 0, 1, 0], bool), np.array([1, 1, 0, 0], bool)
    selection = Selection(Criteria(margin="2%", risk=0.1), is_check, on_offer, 1)
    found = selection.chances(means) | selection.downside(means, np.full((1, 1), 2.0), rng)
    np.testing.assert_allclose(found["prob_best"], [*stats.norm.cdf([-0.8, 0.8]), 0, 0], atol=0.005)
    np.testing.assert_allclose(found["prob_top"], found["prob_best"])
    np.testing.assert_allclose(
        found["prob_beats_check"][:2], stats.norm.sf(103.02, [100, 104], [3, 4]), atol=0.005
    )
    assert found["percent_of_check"][1] == pytest.approx(100 * 104 / 101, abs=0.05)
    assert found["downside"][1] == pytest.approx(
        104 - 20**0.5 * stats.norm.pdf(stats.norm.ppf(0.1)) / 0.1, abs=0.05
    )
    assert found["prob_loses"][1] == pytest.approx(stats.norm.cdf(-3 / 24**0.5), abs=0.005)


def test_lower_is_better_mirrors_higher(grow):
    frame, options = grow(), {"checks": "V1", "margin": 0.2, "top": 3, "seed": 1}
    high = bb.analyse_field(frame, **options).ranking()
    low = bb.analyse_field(frame.assign(**{"yield": -frame["yield"]}), better="lower", **options).ranking()
    assert low.index[0] == high.index[0]
    for name in ("prob_best", "prob_top", "prob_beats_check", "prob_loses"):
        np.testing.assert_allclose(low[name][high.index], high[name], atol=0.04)
    np.testing.assert_allclose(-low["downside"][high.index], high["downside"], atol=0.15)


def test_choice_is_limited_to_entries_on_offer(grow):
    frame = grow()
    best = bb.analyse_field(frame, seed=1).ranking().index[0]
    retired = frame[(frame["entry"] != best) | (frame["year"] == 2020)]
    ranking = bb.analyse_field(retired, last_season=True, top=2, seed=1).ranking()
    assert (ranking.loc[best, "prob_best"], ranking.loc[best, "decision"]) == (0, "not on offer")
    assert (ranking["prob_best"].sum(), ranking["prob_top"].sum()) == pytest.approx((1, 2))
    assert {"advance", "drop"} <= set(ranking["decision"])
    assert bb.analyse_field(frame, on_offer="v1, V2", seed=1).ranking()["on_offer"].sum() == 2


def test_by_site_finds_an_entry_that_suits_one_site(grow):
    frame = grow(years=3, entry_sd=0.5)
    frame.loc[frame["entry"] == "V3", "yield"] += np.where(frame["site"] == "S1", 4, -3)[
        frame["entry"] == "V3"
    ]
    table = bb.analyse_field(frame, seed=1).by_site()
    assert table.loc[("S1", "V3"), "prob_best"] > 0.95
    assert table.loc[("S0", "V3"), "prob_best"] < 0.01
    np.testing.assert_allclose(table["adjusted_mean"], table["raw_mean"], atol=0.5)


def test_stability_tells_an_erratic_entry_from_a_steady_one(grow):
    frame = grow(sites=6, years=4, entry_sd=0, interaction=0.2)
    erratic = frame["entry"] == "V0"
    frame.loc[erratic, "yield"] += 3.0 * (-1) ** frame[erratic].eval("year + site.str[1].astype('int')")
    ranking = bb.analyse_field(frame, stability=True, seed=1).ranking()
    assert ranking.loc["V0", "downside"] < ranking["downside"].drop("V0").min() - 3


def test_cv_is_that_of_least_squares(grow):
    frame = grow(entries=9, sites=2, years=1, reps=3).assign(block=np.arange(54) * 7 % 11 % 3)
    frame.loc[[3, 40], "yield"] = np.nan
    trials = bb.analyse_field(frame, seed=1).trials()
    for site, plots in frame.dropna().groupby("site"):
        design = pd.get_dummies(
            pd.DataFrame({"e": plots["entry"], "b": (10 * plots["rep"] + plots["block"]).astype(str)})
        )
        solution, _, rank, _ = np.linalg.lstsq(design.astype(float), plots["yield"])
        error = np.sqrt(((plots["yield"] - design.to_numpy() @ solution) ** 2).sum() / (len(plots) - rank))
        assert trials.loc[f"{site} 2020", "cv"] == pytest.approx(100 * error / plots["yield"].mean())
    assert list(trials["lost"]) == [1, 1]


def test_unlinked_entries_and_slips_are_pointed_out(grow):
    frame = grow(years=1)
    frame.loc[frame["site"] == "S2", "entry"] += "x"
    frame = frame[~frame["entry"].isin(["V5x", "V6x", "V7x"])].reset_index()
    frame.loc[2, "yield"] *= 3
    analysis = bb.analyse_field(frame, seed=1)
    apart = analysis.ranking().query("not linked")
    assert sorted(apart.index) == ["V0x", "V1x", "V2x", "V3x", "V4x"]
    assert set(apart["decision"]) == {"retest"}
    notes = " ".join(analysis.notes)
    assert "No shared trial links" in notes
    assert "for V2 (The data, row 3)" in notes


def test_the_seed_repeats_the_result(grow):
    first, again = (bb.analyse_field(grow(), seed=5).ranking() for _ in range(2))
    pd.testing.assert_frame_equal(first, again)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": "V11"}, "Did you mean 'V1'"),
        ({"margin": 1}, "measured from a check"),
        ({"margin": "much", "checks": "V1"}, "number or a percentage"),
        ({"top": 9}, "only 8 entries"),
        ({"better": "up"}, "better"),
        ({"sit": "site"}, "Did you mean 'site'"),
        ({"site": "year", "year": "year"}, "both site and year"),
        ({"spatial": True}, "positions"),
    ],
)
def test_bad_options_are_named(grow, options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.analyse_field(grow(), **options)
