"""Whatever the season, a plan breaks no constraint, and a refusal means that no plan exists."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbandit as bb
from bayesbandit.field.harvest import crossed
from bayesbandit.field.layout import alpha_design, lay_out
from bayesbandit.field.quality import linked_groups
from bayesbandit.field.season import Site

TESTED, NEW = [f"V{n}" for n in range(8)], ["Na1", "Na2", "Na3"]
LAST_SEASON = TESTED[:6]


def some(names, most):
    return st.lists(st.sampled_from(names), max_size=most, unique=True)


@st.composite
def seasons(draw):
    new, checks = draw(some(NEW, 3)), draw(some(TESTED, 2))
    sites, filler = {}, draw(st.sampled_from([None, "Border", "V7"]))
    for number in range(draw(st.integers(1, 4))):
        reps, spare = draw(st.integers(1, 4)), draw(st.integers(0, 3)) if filler else 0
        sites[f"S{number}"] = {
            "plots": reps * draw(st.integers(4, 14)) + spare,
            "reps": reps,
            "block_size": draw(st.none() | st.integers(3, 5)) if reps > 1 or checks else None,
            "columns": draw(st.none() | st.integers(1, 7)),
            "exclude": draw(some([name for name in TESTED + new if name not in checks], 2)),
        }
    return {
        "year": 2030,
        "entries": TESTED,
        "new": new,
        "checks": checks,
        "filler": filler,
        "sites": sites,
        "allocation": {
            "rule": draw(st.sampled_from(["thompson", "bayes-ucb", "top-two", "equal"])),
            "goal": draw(st.sampled_from(["best", "yield"])),
        },
        "limits": {
            "overlap": draw(st.sampled_from([None, 0, 2, 3, 0.3])),
            "new_sites": draw(st.integers(0, min(2, len(sites)))),
            "max_sites": draw(st.none() | st.integers(2, 3)),
            "copies": draw(st.none() | st.integers(2, 3)),
            "seed": {name: draw(st.integers(2, 16)) for name in draw(some(TESTED + new, 3))},
        },
    }


def test_no_constraint_is_ever_broken(grow):
    history = grow(sites=2, reps=1)
    history, planned = history[(history["year"] == 2020) | history["entry"].isin(LAST_SEASON)], []

    @settings(max_examples=40)
    @given(seasons(), st.integers(0, 99))
    def check(season, seed):
        try:
            book = bb.plan_season(bb.Season(**season), history, seed=seed).field_book()
        except bb.DesignError as error:
            assert "cannot" in str(error).splitlines()[0]
            return
        planned.append(season)
        limits, sown = season["limits"], book[book["role"] != "filler"]
        assert book["plot_id"].is_unique
        assert not any(name in plot for plot in book["plot_id"] for name in TESTED + NEW)
        assert season["filler"] or len(sown) == len(book)
        assert all((book["entry"] == name).sum() <= most for name, most in limits["seed"].items())
        spread = sown.groupby("entry")["site"].nunique()
        assert all(spread.get(name, 0) >= limits["new_sites"] for name in season["new"])
        assert (spread.drop(season["checks"]) <= (limits["max_sites"] or 99)).all()
        for name, site in season["sites"].items():
            check_site(season, site, book[book["site"] == name])

    check()
    assert len(planned) >= 20


def check_site(season, site, plots):
    limits, sown = season["limits"], plots[plots["role"] != "filler"]
    assert len(plots) == site["plots"]
    assert not set(plots["entry"]) & set(site["exclude"])
    assert set(season["checks"]) <= set(sown["entry"])
    overlap = limits["overlap"] or 0
    least = overlap if overlap >= 1 else math.ceil(overlap * (site["plots"] // site["reps"]) - 1e-9)
    assert len(set(sown["entry"]) & set(LAST_SEASON)) >= least
    by_rep = sown.groupby(["entry", "rep"]).size().unstack(fill_value=0)
    assert (by_rep.shape[1], by_rep.nunique(axis=1).max()) == (site["reps"], 1)
    assert by_rep.drop(season["checks"]).to_numpy().max(initial=0) <= (limits["copies"] or 99)
    assert plots.groupby(["rep", "block"]).size().max() <= (site["block_size"] or 99)
    assert (plots[["row", "col"]].diff().abs().sum(axis=1)[1:] == 1).all()
    assert not plots.duplicated(["row", "col"]).any()
    blocks = crossed(sown["rep"].to_numpy(), sown["block"].to_numpy())
    assert len(set(linked_groups(sown["entry"].factorize()[0], blocks))) == 1


@given(st.lists(st.integers(0, 6), min_size=4, max_size=4), st.integers(1, 2), st.sampled_from([4, 6]))
def test_a_refusal_means_that_no_plan_exists(stock, least, plots):
    names, reps = list("ABCD"), np.array([2, 3])
    sets = [
        [np.isin(range(4), chosen) for chosen in itertools.combinations(range(4), n)] for n in (plots // 2, 2)
    ]
    exists = any(
        (reps @ plan <= stock).all() and (sum(plan) >= least - 1).all() for plan in itertools.product(*sets)
    )
    season = bb.Season(
        year=1,
        new=names,
        sites={"x": {"plots": plots, "reps": 2}, "y": {"plots": 6, "reps": 3}},
        limits={"seed": dict(zip(names, stock, strict=True)), "new_sites": least - 1},
    )
    if exists:
        assert bb.plan_season(season).allocation().sum(axis=None) == plots + 6
    else:
        with pytest.raises(bb.DesignError, match="cannot all hold"):
            bb.plan_season(season)


@pytest.mark.parametrize(("entries", "blocks", "reps", "least"), [(25, 5, 3, 0.7999), (24, 6, 3, 0.72)])
def test_alpha_designs_are_efficient(entries, blocks, reps, least):
    """A triple lattice has an efficiency factor of 0.8; no design of 24 in blocks of 4 can pass 46/61."""
    block = alpha_design(entries, blocks, reps, np.random.default_rng(0))
    together = (block[:, :, None] == block[:, None]).sum(axis=0)
    factors = np.linalg.eigvalsh(np.eye(entries) - together * blocks / (reps * entries))[1:]
    assert 1 / np.mean(1 / factors) > least


def test_every_entry_is_as_likely_in_every_plot():
    site, rng = Site(plots=14, reps=2, block_size=3), np.random.default_rng(0)
    fields = np.array([lay_out(site, np.ones(7, int), np.zeros(7, bool), rng).entry for _ in range(420)])
    counts = (fields[..., None] == np.arange(7)).sum(axis=0)
    assert np.abs(counts - 60).max() < 4 * np.sqrt(60 * 6 / 7)
