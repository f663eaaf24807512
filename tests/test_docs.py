"""Every example runs, and so does every ```python block of the docs, a page's blocks in order."""

import re
import runpy
import shutil
import tomllib
from pathlib import Path

import matplotlib
import pytest

import bayesbandit as bb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example_runs_and_prints(elsewhere, capsys, name):
    runpy.run_path(f"examples/{name}", run_name="__main__")
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_page_runs(elsewhere, page):
    names = {"__name__": "__main__"}
    for number, block in enumerate(blocks(page, "python"), start=1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), names)
    assert names["bb"] is bb


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_designs_are_valid(page):
    links = re.findall(
        r"\]\((?!https?:)([^)#]+)", re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    )
    assert [link for link in links if not (page.parent / link).exists()] == []
    for settings in map(tomllib.loads, blocks(page, "toml")):
        if {"arms", "outcome", "looks"} <= set(settings):
            assert bb.Design(**settings).arms


def test_the_reference_lists_every_public_name():
    assert set(bb.__all__) <= set(
        re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text(encoding="utf-8"))
    )
