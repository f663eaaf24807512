import subprocess
import sys

import pytest

DESIGN = "examples/four_arms.toml"


def test_json_has_every_figure_with_its_error(cli):
    result = cli(
        "simulate", DESIGN, "--replicates", 300, "--seed", 1, "--scenario", "expected", "--json"
    ).json
    assert list(result["scenarios"]) == ["expected"]
    figures = result["scenarios"]["expected"]
    for name in (
        "mean_size",
        "mean_outcome",
        "prob_conclusive",
        "prob_superiority",
        "prob_equivalence",
        "power",
    ):
        assert set(figures[name]) == {"estimate", "mcse"}
    assert {"mean_size", "prob_selected", "bias", "coverage"} <= set(figures["arms"]["high"])


def test_tables_say_that_the_error_is_one_sided(cli):
    out = cli("simulate", DESIGN, "--replicates", 200).out
    assert "null_drift" in out
    assert "one-sided" in out


def test_one_trial_look_by_look(cli):
    out = cli("simulate", DESIGN, "--replicates", 5, "--seed", 1, "--trial", 3).out
    assert "Look 1" in out
    assert "The trial" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.toml"], "Cannot read absent.toml"),
        (["Makefile"], "not valid TOML"),
        ([DESIGN, "--scenario", "expectd"], "Did you mean 'expected'"),
        ([DESIGN, "--replicates", 0], "replicates must be"),
        ([DESIGN, "--replicates", 10**10], "replicates must be"),
        ([DESIGN, "--seed", -1], "seed must be"),
        ([DESIGN, "--workers", 0], "workers must be"),
    ],
)
def test_mistakes_end_in_a_message(cli, arguments, message):
    result = cli("simulate", *arguments)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_help_loads_no_heavy_library():
    code = "import sys, bayesbandit.cli.main; print(*{'numpy', 'pydantic', 'jinja2'} & set(sys.modules))"
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, check=True, text=True
        ).stdout.strip()
        == ""
    )
