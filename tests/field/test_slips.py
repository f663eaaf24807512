"""Slips that people make in harvest records, each of which once changed the ranking without a word."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.field.columns import FieldColumns
from bayesbandit.field.reading import read_harvest


def read(data, **columns):
    return read_harvest(data, FieldColumns(**columns))


def test_a_lost_decimal_point_is_refused(grow):
    frame = grow()
    frame.loc[20, "yield"] *= 10
    with pytest.raises(bb.DataError, match="row 21, column 'yield'.* S1 2020.*decimal point"):
        read(frame)


def test_a_code_for_a_lost_plot_is_refused_until_it_is_named(grow):
    frame = grow()
    frame.loc[[3, 40], "yield"] = -9
    with pytest.raises(bb.DataError, match="row 4.* 2 such plots.*--missing"):
        read(frame)
    assert len(read(frame, missing=-9).lost["entry"]) == 2


def test_failed_plots_scores_and_counts_are_not_slips(grow):
    frame, rng = grow(entries=200), np.random.default_rng(0)
    assert not read(frame.assign(**{"yield": frame["yield"] * (frame.index % 50 > 0)})).notes
    pressure = 10.0 ** frame.groupby("site").ngroup()
    for trait in (
        np.where(frame.index % 50, 1, 9),
        rng.negative_binomial(1, 1 / (1 + pressure)),
        rng.lognormal(0, 0.38, len(frame)),
    ):
        assert not read(frame.assign(**{"yield": trait})).notes


def test_trials_in_other_units_are_refused_or_pointed_out(grow):
    frame = grow()
    later = frame["year"] == 2021
    with pytest.raises(bb.DataError, match="2020 .* but .* 2021 .* same units"):
        read(frame.assign(**{"yield": frame["yield"] * np.where(later, 1000, 1)}))
    assert "same units" in read(frame.assign(**{"yield": frame["yield"] * np.where(later, 10, 1)})).notes[0]
    assert not read(frame.assign(**{"yield": frame["yield"] + 2000 * later})).notes


@pytest.mark.parametrize(
    ("swap", "message"), [("V 01", "Did you mean 'V1'"), ("x", "not an entry"), (14, "'14'")]
)
def test_a_swap_to_no_known_entry_is_refused(grow, swap, message):
    frame = grow()
    frame["swapped_to"] = [None, swap, *[None] * (len(frame) - 2)]
    with pytest.raises(bb.DataError, match=f"row 2, column 'swapped_to'.*{message}"):
        read(frame)


def test_a_stand_in_is_pointed_out(grow):
    frame = grow()
    frame["swapped_to"] = ["V9", *[None] * (len(frame) - 1)]
    assert read(frame).notes == ("These were swapped in, and count as new entries: 'V9'.",)


def test_sites_or_years_under_an_unusual_heading_are_not_ignored(grow):
    frame = grow(years=1).drop(columns="year").rename(columns={"site": "Standort"})
    frame["yield"] += 5 * (frame["Standort"] == "S0")
    frame["lodging"] = np.arange(len(frame)) % 7
    with pytest.raises(bb.DataError, match="'Standort' is not used.*--site or --year"):
        read(frame)
    assert not read(frame, site="Standort").notes
    assert "'Standort'" in read(frame, site="none").notes[0]


def test_a_book_that_was_not_filled_in_is_pointed_out(grow):
    harvest = read([grow(), grow(years=1).assign(year=2022, **{"yield": np.nan})])
    assert harvest.notes == (
        "Trials with nothing under 'yield' are left out: 'S0 2022', 'S1 2022', 'S2 2022'.",
    )


def test_a_plan_names_the_setting_that_mends_its_history(grow):
    season = bb.Season(year=2025, sites={"S0": {"plots": 8, "reps": 2}})
    with pytest.raises(bb.DataError, match=r"Name the trait's column with `trait` under \[columns\]"):
        bb.plan_season(season, grow().rename(columns={"yield": "t/ha"}))


def test_a_named_filler_is_analysed_but_never_on_offer(grow):
    history = grow()
    book = bb.plan_season(
        bb.Season(year=2022, filler="Border", sites={"S0": {"plots": 19, "reps": 2}}), history, seed=1
    ).field_book()
    book["yield"] = 20 + np.random.default_rng(0).normal(size=19) + 9 * (book["entry"] == "Border")
    border = bb.analyse_field([history, book], seed=1).ranking().loc["Border"]
    assert (border["plots"], border["prob_best"], border["decision"]) == (3, 0, "not on offer")
    following = bb.plan_season(
        bb.Season(year=2023, sites={"S0": {"plots": 8, "reps": 2}}), [history, book], seed=1
    )
    assert "Border" not in following.offer.names
