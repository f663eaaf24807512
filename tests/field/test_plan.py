from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.field.posterior import FieldPosterior
from bayesbandit.field.scores import site_scores
from bayesbandit.field.season import SeasonAllocation

VERSION_1 = Path(__file__).with_name("season_v1.toml")


def season(**changes):
    return bb.Season(
        **{"year": 2025, "sites": {"S0": {"plots": 8, "reps": 2}, "S1": {"plots": 8, "reps": 2}}} | changes
    )


def scores(means, sds, sites=4000, stray=None, **allocation):
    rng = np.random.default_rng(0)
    effect = rng.normal(means, sds, (4000, len(means)))
    own = {"entry_site_year": np.broadcast_to(stray, effect.shape)} if stray else {}
    posterior = FieldPosterior(
        "", effect, np.zeros(4000), None, None, None, dict.fromkeys(own, np.ones(4000)), own
    )
    entries, places = np.arange(len(means)), np.full(sites, -1)
    return effect, site_scores(posterior, SeasonAllocation(**allocation), 1, entries, places, 1, 19, rng)[
        ..., 0
    ]


def shares(values):
    return np.bincount(values.argmax(axis=1), minlength=values.shape[1]) / len(values)


def test_thompson_picks_by_the_chance_of_being_best():
    effect, found = scores([0, 0.5, 1.5], 1)
    np.testing.assert_allclose(shares(found), shares(effect), atol=0.025)


def test_top_two_matches_its_formula():
    from bayesbandit.policies.weights import top_two

    effect, found = scores([0, 0.5, 2.5], 1, sites=2000, rule="top-two")
    np.testing.assert_allclose(shares(found), top_two(shares(effect)[None])[0], atol=0.03)
    _, sure = scores([0, 50, 100], 1, sites=400, rule="top-two")
    np.testing.assert_allclose(shares(sure), [0, 0.5, 0.5], atol=0.07)


def test_bayes_ucb_favours_the_uncertain_entry_and_caution_the_steady_one():
    means, sds = [1, 1, 0.6, 0.9], [0.1, 0.1, 1, 0.1]
    assert scores(means, sds, sites=1, rule="bayes-ucb")[1].argmax() == 2
    assert scores(means, sds, sites=1, stray=[2, 2, 0.2, 0.2], goal="yield", caution=1)[1].argmax() == 3


@pytest.mark.parametrize("rule", ["thompson", "bayes-ucb", "top-two"])
@pytest.mark.parametrize(("goal", "better"), [("best", "higher"), ("yield", "lower")])
def test_plans_grow_the_clear_leader_and_not_the_laggard(grow, rule, goal, better):
    history = grow(entry_sd=0.2)
    history["yield"] += history["entry"].map({"V3": 4, "V6": -4}).fillna(0) * (
        1 if better == "higher" else -1
    )
    plots = bb.plan_season(
        season(better=better, allocation={"rule": rule, "goal": goal}), history, seed=1
    ).allocation()
    assert (list(plots.loc["V3"]), list(plots.loc["V6"])) == ([2, 2], [0, 0])


def test_a_first_season_is_balanced():
    sites = {f"S{n}": {"plots": 12, "reps": 3} for n in range(5)}
    plan = bb.plan_season(season(new=list("ABCDEFGHIJ"), sites=sites), seed=1)
    assert set(plan.allocation().sum(axis=1)) == {6}


@pytest.mark.parametrize(
    ("changes", "named", "innocent"),
    [
        (
            {"checks": "V0", "limits": {"seed": {"V0": 3, "V1": 0}}},
            ["V0 has seed for 3", "at S0", "at S1"],
            "V1",
        ),
        ({"new": list("ABCDEFGHI")}, ["S0 is filled", "S1 is filled", "limits.new_sites"], "overlap"),
        ({"limits": {"overlap": 5}}, ["limits.overlap", "is filled"], "seed"),
        ({"sites": {"S0": {"plots": 9, "reps": 2}}}, ["This cannot hold", "`filler`"], "V0"),
        (
            {"checks": "V0", "sites": {"S0": {"plots": 8, "reps": 2, "exclude": "v0"}}},
            ["the check V0", "sites.S0.exclude"],
            "filled",
        ),
    ],
)
def test_conflicts_are_named_and_nothing_else(grow, changes, named, innocent):
    with pytest.raises(bb.DesignError) as refusal:
        bb.plan_season(season(**changes), grow())
    assert all(part in str(refusal.value) for part in named)
    assert innocent not in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"entries": ["V1", "V22"]}, "Did you mean 'V2'"),
        ({"new": ["v1"]}, "the history already has .v1"),
        ({"entries": ["V1", "v 1"]}, "listed twice"),
        ({"limits": {"seed": {"W": 3}}}, "limits.seed: 'W' is not on offer"),
        ({"limits": {"overlaps": 3}}, "Did you mean 'overlap'"),
        ({"year": 2021}, "already has 2021"),
        ({"new": ["NA"]}, "cannot be a name"),
        ({"sites": {"S0": {"plots": 8, "reps": 1, "block_size": 4}}}, "only checks can link"),
        ({"sites": {"S0": {"plots": 10**9, "reps": 2}}}, "the limit"),
    ],
)
def test_mistakes_are_named(grow, changes, message):
    with pytest.raises(bb.DesignError, match=message):
        bb.plan_season(season(**changes), grow())


def test_version_1_opens_and_a_newer_one_is_refused(grow, tmp_path):
    plan, again = (bb.plan_season(VERSION_1, grow()) for _ in range(2))
    pd.testing.assert_frame_equal(plan.field_book(), again.field_book())
    packing, book = plan.packing_list(), plan.field_book()
    assert (
        packing.groupby("seed_of")["grams"].sum().to_dict() == (120 * book["entry"].value_counts()).to_dict()
    )
    assert set(book["plot_id"]).isdisjoint(bb.plan_season(VERSION_1, grow(), seed=8).field_book()["plot_id"])
    (tmp_path / "next.toml").write_text("version = 2\nsomething_new = 1")
    with pytest.raises(bb.DesignError, match="version 2"):
        bb.Season.from_file(tmp_path / "next.toml")


@pytest.mark.parametrize("name", ["book.csv", "book.xlsx"])
def test_a_filled_in_book_is_next_seasons_input(grow, tmp_path, name):
    history = grow().rename(columns={"entry": "gen", "site": "loc", "rep": "block", "yield": "t/ha"})
    columns = {"entry": "gen", "site": "loc", "year": "year", "block": "block", "trait": "t/ha"}
    sites = {"s0": {"plots": 19, "reps": 2, "block_size": 3}, "Nový": {"plots": 8, "reps": 2}}
    plan = bb.plan_season(season(new="=1+1", filler="Border", columns=columns, sites=sites), history, seed=1)
    path = plan.write(tmp_path / name)[0]
    with pytest.raises(bb.InputError, match="already exists"):
        plan.write(path)

    values = [0, None, "NA", ".", *np.random.default_rng(0).normal(20, 1, 23).tolist()]
    if name.endswith("csv"):
        book = pd.read_csv(path).assign(**{"t/ha": values, "swapped_to": [None] * 26 + ["Stand-in"]})
        book.to_csv(path, index=False)
    else:
        import openpyxl

        workbook = openpyxl.load_workbook(path)
        for row, value in enumerate(values, 2):
            workbook["Field book"].cell(row, 12, value)
        workbook["Field book"].cell(28, 11, "Stand-in")
        workbook.save(path)
    analysis = bb.analyse_field([history, path], seed=1, **columns)
    assert len(analysis.harvest) == len(history) + 24
    assert {"=1+1", "Stand-in"} <= set(analysis.ranking().index)
    assert analysis.trials().loc["S0 2025", "lost"] == 3
    assert analysis.harvest.value.min() == 0
