import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pytest

SEASON = """
year = 2023
history = "harvest.csv"
checks = "A"
new = ["Fresh"]

[sites.North]
plots = 8
reps = 2
"""


@pytest.fixture
def harvest(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{gen},{loc},{year},{block},{10 + merit + len(loc) + year % 2 + rng.normal(0, 0.3):.2f}"
        for merit, gen in enumerate("ABCDE")
        for loc in ("North", "East")
        for year in (2020, 2021, 2022)
        for block in (1, 2)
    ]
    (tmp_path / "harvest.csv").write_text("\n".join(["gen,loc,year,block,yield", *rows]))
    (tmp_path / "season.toml").write_text(SEASON)
    return tmp_path / "harvest.csv"


def test_analyse_prints_the_documented_json(cli, harvest):
    options = ["--entry", "gen", "--site", "loc", "--year", "year", "--block", "block", "--trait", "yield"]
    result = cli("field", "analyse", harvest, *options, "--by-site", "--seed", 1, "--json").json
    entries = result["entries"]
    assert [entries[name]["effect"] for name in "ABCDE"] == pytest.approx([-2, -1, 0, 1, 2], abs=0.3)
    assert entries["E"]["prob_best"] > 0.95
    assert entries["E"]["sd"] > 0
    assert entries["E"]["prob_beats_check"] is None
    assert result["sites"]["North"]["C"]["adjusted_mean"] == pytest.approx(17.33, abs=0.3)


def test_analyse_prints_tables_and_writes_a_workbook(cli, harvest, tmp_path):
    out = tmp_path / "results.xlsx"
    result = cli("field", "analyse", harvest, "--check", "A", "--on-offer", "C,D", "--by-site", "--out", out)
    ranking = [line.split() for line in result.out.split("Entries, best first")[1].splitlines()[3:6]]
    assert [(row[0], row[-1]) for row in ranking] == [("D", "advance"), ("C", "drop"), ("A", "check")]
    assert openpyxl.load_workbook(out).sheetnames == ["Ranking", "By site", "Trials", "Variances"]
    sheet = openpyxl.load_workbook(out)["Trials"]
    assert sheet.freeze_panes == "A2"
    assert sheet.column_dimensions["A"].width > len("North 2020")


def test_plan_writes_a_book_once(cli, harvest, tmp_path):
    season, book = tmp_path / "season.toml", tmp_path / "book.csv"
    dry = cli("field", "plan", season, "--json").json
    assert not book.exists()
    assert "Wrote" in cli("field", "plan", season, "--seed", dry["seed"], "--out", book).out
    rows = list(csv.DictReader(book.read_text("utf-8-sig").splitlines()))
    assert [row["gen"] for row in rows] == [row["gen"] for row in dry["field_book"]]
    assert dry["sites"]["North"]["entries"] == {"A": 2, "D": 2, "E": 2, "Fresh": 2}
    assert f"1: {rows[0]['gen']}" in (tmp_path / "book_map.csv").read_text("utf-8")
    before, again = book.read_bytes(), cli("field", "plan", season, "--out", book)
    assert (again.status, book.read_bytes()) == (1, before)
    assert "--force" in again.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trait", "yeild"], "Did you mean 'yield'"),
        (["--check", "Z"], "not a harvested entry"),
        (["--out", "{harvest}", "--force"], "being read"),
        (["--report", "{harvest}.pdf"], "must end in .html"),
        (["--model", "nowhere.py:mine"], "nowhere.py"),
    ],
)
def test_mistakes_get_a_message(cli, harvest, options, message):
    result = cli("field", "analyse", harvest, *(option.format(harvest=harvest) for option in options))
    assert result.status == 1
    assert message in result.err


def test_replay_reports_the_gain_with_its_error(cli, harvest):
    options = ["field", "replay", harvest, "--keep", 3, "--replicates", 6, "--workers", 1, "--seed", 1]
    result = cli(*options, "--json").json
    assert result["plots"] == {"equal": 36, "adaptive": 36}
    assert result["measures"]["trial_mean"]["gain"]["estimate"] > 0.4
    assert set(result["measures"]["best_found"]["gain"]) == {"estimate", "mcse"}
    assert "6 replays of 4 simulated seasons" in cli(*options, "--simulate", 4).out


def test_analyse_does_not_wait_for_heavy_libraries(harvest):
    code = (
        "import atexit, sys; from bayesbandit.cli.main import main;"
        "atexit.register(lambda: print({'pandas', 'pymc', 'jax', 'matplotlib', 'scipy.stats'} & set(sys.modules)));"
        "main(sys.argv[1:])"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, "field", "analyse", harvest], capture_output=True, text=True
    )
    assert result.stdout.endswith("set()\n")
