import html
import re

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.report.field_maps import harvested_maps, planned_maps
from bayesbandit.report.field_plots import plot_ranking
from bayesbandit.report.field_report import write_field_report

ODD = "<b>$x^$ & co"


@pytest.fixture(scope="module")
def season():
    sites = {name: {"plots": 13, "reps": 2, "block_size": 3, "columns": 4} for name in ("North", "<i>South")}
    plan = bb.plan_season(
        bb.Season(year=2025, new=[ODD, *"BCDE"], checks="A", filler="F", sites=sites), seed=1
    )
    book = plan.field_book()
    book["yield"] = np.random.default_rng(0).normal(10, 0.3, len(book)) + 3 * (book["entry"] == ODD)
    return plan, book, bb.analyse_field(book, checks="A", seed=1)


def test_maps_show_each_plot_where_the_book_has_it(season):
    plan, book, analysis = season
    placed = {(plot.site, str(plot.row), str(plot.col)): plot.entry for plot in book.itertuples()}
    for maps in (planned_maps(plan), harvested_maps(analysis)):
        shown = {
            (field.title.removesuffix(" 2025"), row, col): cell.name
            for field in maps
            for row, cells in field.rows
            for col, cell in zip(field.columns, cells, strict=True)
            if cell
        }
        assert shown == placed


def test_the_plot_shows_the_ranking(season):
    ax, ranking = plot_ranking(season[2]), season[2].ranking().drop("F")
    assert [label.get_text() for label in ax.get_yticklabels()] == list(ranking.index)
    (raw,) = (line for line in ax.lines if line.get_label() == "raw mean")
    np.testing.assert_allclose(raw.get_xdata(), ranking["raw_mean"])


def test_pages_are_self_contained_and_keep_names_as_text(season, tmp_path):
    plan, book, analysis = season
    next_plan = bb.plan_season(plan.season.model_copy(update={"year": "2026", "new": ()}), book, seed=1)
    for number, result in enumerate((plan, analysis, next_plan)):
        write_field_report(result, tmp_path / f"{number}.html")
        page = (tmp_path / f"{number}.html").read_text("utf-8")
        assert html.escape(ODD) in page
        assert ODD not in page
        assert "<i>" not in page
        assert not re.search(r'(src|href)="(?!data:)', page)
        assert ("Field maps" in page, "Diagnostics" in page) == (result is not analysis, result is not plan)
    assert f"{html.escape(ODD)} leads" in page
    with pytest.raises(bb.InputError, match="already exists"):
        write_field_report(plan, tmp_path / "0.html")
