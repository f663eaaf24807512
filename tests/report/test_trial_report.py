import base64
import io
import re
import shlex
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import bayesbandit as bb
from bayesbandit.trial.sweep_power import power_curves

ARMS = ["<script>alert(1)</script>", "$a_$ & co", "_hidden", "中药 50 mg", "A very long name " * 5 + "end"]
NAME = "</title><img src=x onerror=alert(1)> " + "W" * 80


@pytest.fixture(scope="module")
def results():
    design = bb.Design(
        name=NAME,
        arms=ARMS,
        control=ARMS[0],
        outcome={"kind": "binary", "better": "higher"},
        looks={"every": 200, "max": 800},
        allocation={"control": "none", "power": 1},
        scenarios={"<b>$x_$</b>": {"mean": dict(zip(ARMS, [0.3, 0.3, 0.3, 0.35, 0.5], strict=True))}},
    )
    return bb.simulate(design, 500, seed=3, workers=1)


@pytest.fixture(scope="module")
def page(results, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    bb.write_report(results, path)
    return path


@pytest.mark.parametrize("width", [1040, 390])
def test_the_browser_shows_a_whole_page_in_which_names_stay_text(browser, page, results, width):
    seen = browser.measure(page, width)
    assert seen["title"] == NAME
    assert all(arm in seen["text"] for arm in ARMS)
    assert not {"script", "link", "iframe"} & set(seen["tags"])
    assert seen["images"] >= 12
    assert (seen["broken_images"], seen["outside_links"], seen["overflow"]) == (0, 0, 0)
    drift = results["null_drift"]["type_one_error"].estimate
    assert (
        0
        < seen["text"].index(f"Type I error rises to {drift:.0%} under drift")
        < seen["text"].index("The design\n")
    )


def test_it_is_drawn_and_prints(browser, page, tmp_path):
    browser.screenshot(page, tmp_path / "page.png")
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    warning = (pixels == [0xFD, 0xF4, 0xEC]).all(axis=2)
    assert warning.mean() > 0.1
    assert 4 <= browser.pdf(page, tmp_path / "page.pdf") <= 12


def test_plots_hold_names_as_typed(page):
    images = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", page.read_text(encoding="utf-8"))
    words = {text for image in images for text in ElementTree.fromstring(base64.b64decode(image)).itertext()}
    assert {"$a_$ & co", "_hidden", "中药 50 mg", "<b>$x_$</b>"} <= words


def test_its_command_and_settings_reproduce_it(cli, tmp_path, monkeypatch):
    design = bb.Design(
        arms=["a", "b"],
        control="a",
        outcome={"kind": "normal", "better": "lower"},
        looks={"times": [5, 12], "max": 100},
        stopping={"noninferiority": {"probability": 0.98, "margin": 0.5}},
        scenarios={"flat": {"mean": 0, "sd": 1, "accrual": 10, "delay": 1}},
    )
    bb.write_report(
        bb.simulate(design, 100, scenario=["flat", "null_margin"], workers=1), tmp_path / "first.html"
    )
    first = (tmp_path / "first.html").read_text(encoding="utf-8")
    command, settings = (
        unescape(re.search(f'id="{i}">(.*?)</pre>', first, re.S)[1]) for i in ("command", "settings")
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.toml").write_text(settings)
    assert cli(*shlex.split(command)[1:]).status == 0
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == first
    assert "Mean duration" in first


def test_it_replaces_no_other_file(results, cli, tmp_path):
    (precious := tmp_path / "notes.html").write_text("mine")
    with pytest.raises(bb.InputError, match="already exists"):
        bb.write_report(results, precious)
    assert "--force" in cli("simulate", tmp_path / "design.toml", "--report", precious).err
    assert "folder is missing" in cli("simulate", "design.toml", "--report", tmp_path / "no" / "r.html").err
    assert precious.read_text() == "mine"


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_show_the_simulated_figures_on_the_callers_axes(results):
    figure, figures = Figure(), results[None]
    errors, sizes, stopping, shares = figure.subplots(2, 2).flat
    assert bb.plot_type_one_error(results, ax=errors) is errors
    assert results["null_drift"]["type_one_error"].estimate in [bar.get_width() for bar in errors.patches]
    own = bb.plot_sizes(results, ax=sizes).containers[0]
    assert np.dot(own.datavalues, [200, 400, 600, 800]) == pytest.approx(figures["mean_size"].estimate)
    superior = bb.plot_stopping(results, ax=stopping).containers[0]
    assert superior.datavalues[-1] == pytest.approx(figures["prob_superiority"].estimate)
    lines = bb.plot_allocation(results, ax=shares).lines
    assert np.sum([line.get_ydata() for line in lines], axis=0) == pytest.approx(1)
    # A name that is bad mathematics would raise here, outside the house style.
    figure.savefig(io.BytesIO(), format="svg")


def test_power_curves_run_from_the_null_through_the_scenario(results):
    curves = power_curves(results)
    effect, size = curves.by_effect, curves.by_size
    assert effect.at == pytest.approx([0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3])
    assert effect.design[0] == pytest.approx(results["null"]["type_one_error"])
    assert effect.design[4] == pytest.approx(results[None]["power"])
    assert size.design[size.at.index(800)] == results[None]["power"]
    assert size.design[0].estimate < size.design[-1].estimate
