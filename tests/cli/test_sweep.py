import pandas as pd
import pytest

DESIGN = """name = "=cmd|x $a_$"
arms = ["a", "b"]
outcome = { kind = "normal", better = "higher" }
looks = { observed = [40, 80] }
scenarios.hoped = { mean = { a = 0, b = 0.5 }, sd = 1 }
"""


@pytest.fixture
def design(tmp_path):
    (tmp_path / "one.toml").write_text(DESIGN)
    return tmp_path / "one.toml"


def test_the_table_plot_and_json_agree(cli, design, tmp_path):
    table, plot = tmp_path / "table.csv", tmp_path / "plot.png"
    options = ("--vary", "allocation.rule=equal, top-two", "--vary", "looks.observed=[80],[40,80]")
    run = cli(
        "sweep", design, *options, "--replicates", 100, "--seed", 1, "--out", table, "--plot", plot, "--json"
    )
    rows, written = run.json["rows"], pd.read_csv(table)
    assert len(rows) == len(written) == 12
    assert [row["looks.observed"] for row in rows[:2]] == [[80], [40, 80]]
    assert list(written.mean_size) == pytest.approx([row["mean_size"]["estimate"] for row in rows])
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_name_is_no_formula(cli, design, tmp_path):
    run = cli("sweep", design, "--replicates", 20, "--out", tmp_path / "t.csv", "--plot", tmp_path / "p.svg")
    assert "=cmd|x $a_$" in run.out
    assert pd.read_csv(tmp_path / "t.csv").design[0] == "'=cmd|x $a_$"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--vary", "sd"), "KEY=VALUES"),
        (("--vary", "sd=1", "--vary", "sd=2"), "twice"),
        (("--plot", "p.gif"), ".png or"),
    ],
)
def test_bad_options_are_refused(cli, design, options, message):
    assert message in cli("sweep", design, *options).err
