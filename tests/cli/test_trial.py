import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs/running-a-trial.md").read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds the files that the guide says to save."""
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"Save this as `(\S+)`.*?```\w+\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(text)
    return tmp_path


@pytest.fixture
def started(folder, cli):
    assert cli("trial", "start", "design.toml", "t.ledger").status == 0


def test_the_guide_runs_from_design_to_final_report(folder, cli):
    lines = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines()
    for line in lines:
        done = cli(*shlex.split(line, comments=True)[1:])
        assert done.status == ("# refused" in line), (line, done.err)
    final = (folder / "final.html").read_text()
    for heading in (
        "Final report",
        "Re-randomisation test",
        "Weighted difference",
        "Difference within periods",
    ):
        assert heading in final
    assert (folder / "wounds.xlsx").exists()


def test_json_holds_what_is_promised_and_the_coordinator_sees_nothing_by_arm(started, cli):
    one = cli("trial", "enrol", "t.ledger", "001", "--with", "site=North", "--json").json
    assert (one["id"], one["arm"] in ("gauze", "foam", "gel"), one["rehearsal"]) == ("001", True, False)
    assert not [value for value in one.values() if isinstance(value, float)]
    assert (
        len(cli("trial", "enrol", "t.ledger", "--from", "arrivals.csv", "--json").json["participants"]) == 12
    )
    recorded = cli("trial", "record", "t.ledger", "export.csv", "--json").json
    assert (recorded["recorded"], recorded["look_due"]) == (12, True)
    look = cli("trial", "look", "t.ledger", "--json").json
    assert {"n", "mean", "prob_best", "prob_better_than_control", "next_share"} <= set(look["arms"]["foam"])
    status = cli("trial", "status", "t.ledger", "--json").json
    assert (status["enrolled"], status["observed"]) == (13, 12)
    for command in ("status", "verify", "report"):
        assert not re.search("foam|gel|share", cli("trial", command, "t.ledger", "--json").out)
    assert cli("trial", "verify", "t.ledger", "--digest", status["digest"]).status == 0
    assert cli("trial", "verify", "t.ledger", "--digest", "0" * 64).status == 1
    Path("design.toml").write_text(Path("design.toml").read_text().replace("[12, 24]", "[12, 30]"))
    assert cli("trial", "amend", "t.ledger", "design.toml", "--reason", "more power").status == 0
    assert cli("trial", "status", "t.ledger", "--json").json["maximum"] == 30


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("start design.toml t.ledger", "already exists"),
        ("start design.toml absent/t.ledger", "Cannot create"),
        ("start design.toml u.ledger --opened 1/2/2027", "not a date"),
        ("enrol t.ledger", "Give one id"),
        ("enrol t.ledger arrivals.csv", "--from"),
        ("enrol t.ledger 1 site=North", "--with site=North"),
        ("enrol t.ledger 1 --with site", "site=North"),
        ("enrol design.toml 1", "not a trial's ledger"),
        ("record t.ledger --id 1", "--outcome"),
        ("record t.ledger export.csv", "row 2"),
        ("withdraw t.ledger 1 --reason left", "not enrolled"),
        ("amend t.ledger design.toml --reason none", "nothing to amend"),
        ("override t.ledger --reason none", "Choose"),
        ("override t.ledger --resume --reason none", "no look"),
        ("report t.ledger --final", "has not stopped"),
        ("report t.ledger --out t.ledger --force", "never replaced"),
        ("report t.ledger --out design.toml", "already exists"),
        ("export t.ledger out.txt", "must end in"),
    ],
)
def test_mistakes_are_explained_and_change_nothing(started, cli, folder, command, message):
    before = {path: path.read_bytes() for path in folder.glob("*") if "-journal" not in path.name}
    done = cli("trial", *command.split())
    assert (done.status, message in done.err) == (1, True), done.err
    assert {path: path.read_bytes() for path in folder.glob("*") if "-journal" not in path.name} == before


def test_enrol_loads_nothing_heavy(folder, cli):
    cli("trial", "start", "design.toml", "t.ledger", "--seed", 1)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "bayesbandit",
        "trial",
        "enrol",
        "t.ledger",
        "1",
        "--with",
        "site=a",
    ]
    loaded = set(
        re.findall(
            r"\| +([\w.]+)", subprocess.run(command, capture_output=True, text=True, check=True).stderr
        )
    )
    assert "sqlite3" in loaded
    assert [path.name for path in folder.glob("t.*")] == ["t.ledger"]
    assert not loaded & {"pymc", "jax", "numba", "scipy", "pandas", "matplotlib", "bayesbandit.trial.design"}
