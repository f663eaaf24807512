import pytest

import bayesbandit as bb

DESIGN = """# Drafted for the protocol
name = "Two arms"
arms = ["usual", "new"]    # as on the packs
control = "usual"

[outcome]
kind = "binary"
better = "higher"

[looks]
observed = [100, 200]   # to be agreed

[stopping]
# Probably too loose
superiority = 0.9   # a first guess
source = "rules/own.py:never"

[scenarios.history]
data = "earlier.csv"  # the pilot
"""
QUICK = ("--replicates", 1000, "--seed", 1, "--workers", 1, "--null-rates", "0.3")


@pytest.fixture
def design(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "own.py").write_text("def never(mean):\n    return 0 * mean\n")
    rows = ["usual,1"] * 3 + ["usual,0"] * 7 + ["new,1", "new,0"] * 5
    (tmp_path / "earlier.csv").write_text("\n".join(["arm,outcome", *rows]))
    (tmp_path / "design.toml").write_text(DESIGN)
    return tmp_path / "design.toml"


def test_only_the_threshold_changes_in_the_file(cli, design):
    run = cli(
        "calibrate",
        design,
        "--type-one-error",
        0.05,
        "--out",
        out := design.with_name("new.toml"),
        "--json",
        *QUICK,
    )
    assert run.json["type_one_error"]["estimate"] <= 0.05 < run.json["before"]["type_one_error"]["estimate"]
    stamp, _, body = out.read_text().partition("\n\n")
    assert stamp.startswith("#: Calibrated with seed 1.")
    assert body == DESIGN.replace("0.9 ", f"{run.json['superiority']} ")
    assert cli("calibrate", out, "--out", out, "--force", *QUICK).status == 0
    assert out.read_text().count("Calibrated with") == 1


def test_paths_still_lead_to_the_files_from_another_folder(cli, design, tmp_path):
    (tmp_path / "final").mkdir()
    run = cli("calibrate", design, "--power", 0.9, "--out", out := tmp_path / "final" / "new.toml", *QUICK)
    assert "Confirmation on the fresh seed" in run.out
    assert 'data = "../earlier.csv"  # the pilot' in out.read_text()
    assert bb.simulate(out, 500, 7, scenario="history", workers=1)["history"]["power"].estimate > 0.85


@pytest.mark.parametrize(
    "stopping",
    [
        "",
        "stopping.superiority = 0.9",
        "stopping = { noninferiority = { probability = 0.9, margin = 1 } } # inline",
    ],
)
def test_any_layout_is_written(cli, tmp_path, stopping):
    text = (
        f'arms = ["a", "b"]\ncontrol = "a"\n{stopping}\noutcome = {{ kind = "normal", better = "lower" }}\n'
    )
    text += "[looks]\nobserved = 50\n[scenarios.s]\nmean = 0\nsd = 1"
    (path := tmp_path / "d.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    run = cli("calibrate", path, "--out", tmp_path / "new.toml", "--json", *QUICK)
    stopping = bb.Design.from_file(tmp_path / "new.toml").stopping
    assert stopping.superiority == run.json["superiority"]
    assert (stopping.noninferiority and stopping.noninferiority.probability) == run.json["noninferiority"]


def test_nothing_is_overwritten_or_written_in_vain(cli, design, tmp_path):
    assert "already exists" in cli("calibrate", design, "--out", design).err
    run = cli("calibrate", design, "--power", 0.99, "--max-size", 220, "--out", tmp_path / "new.toml", *QUICK)
    assert (run.status, "out of reach" in run.err, (tmp_path / "new.toml").exists()) == (1, True, False)
    assert design.read_text() == DESIGN


def test_simulate_prints_the_same_findings_as_its_json(cli, design):
    options = ("simulate", design, "--replicates", 300, "--seed", 1, "--workers", 1)
    first = cli(*options, "--json").json["findings"][0]
    assert (first["level"], first["topic"]) == ("warn", "type_one_error")
    assert f"Warning: {first['headline']}." in cli(*options).out
