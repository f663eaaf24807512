import re
from types import SimpleNamespace

import pytest

import bayesbandit as bb
from bayesbandit.trial import starter
from bayesbandit.trial.starter import starter_design


@pytest.mark.parametrize(
    "options", [(), ("--no-control", "--kind", "normal", "--better", "lower", "--size", 450)]
)
def test_the_design_holds_its_level_with_and_without_drift(cli, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    assert cli("new", "--workers", 1, *options).status == 0
    results = bb.simulate(
        "design.toml", 8000, seed=11, scenario=["expected", "null", "null_drift"], workers=1
    )
    level = 0.05 if options else 0.025
    for null in ("null", "null_drift"):
        error = results[null]["type_one_error"]
        assert 0.6 * level < error.estimate < level + 2 * error.mcse
    assert results["expected"]["power"].estimate > 0.6


@pytest.mark.parametrize("kind", ["count", "ordinal", "survival"])
def test_other_kinds_and_any_names_are_written(tmp_path, kind):
    arms = ['say "no"', "0.5 mg\\day", "{{ x }} é"]
    text = starter_design(kind, arms, arms[2], looks=1, runner=bb.Runner(1))
    (path := tmp_path / "d.toml").write_text(text, encoding="utf-8")
    design = bb.Design.from_file(path)
    assert (design.arms, design.control, design.outcome.kind) == (tuple(arms), arms[2], kind)
    assert 0.98 < design.stopping.superiority < 0.995
    # The settings that it offers in comments are right too.
    path.write_text(re.sub(r"^# (?=\[|\w+ = )", "", text, flags=re.MULTILINE), encoding="utf-8")
    assert bb.Design.from_file(path).stopping.futility


@pytest.mark.parametrize(("size", "kinds"), [(450, ["normal"]), (400, ["normal", "survival"])])
def test_a_small_trial_is_calibrated_on_its_own_model(monkeypatch, size, kinds):
    """That takes a minute, so `benchmarks/calibration.py sampled` checks the level."""
    drafts = []

    def calibrate(draft, *_, **__):
        drafts.append(draft.outcome.kind)
        return SimpleNamespace(superiority=0.99 + 0.001 * len(drafts))

    monkeypatch.setattr(starter, "calibrate", calibrate)
    assert f"superiority = 0.99{len(kinds)}" in starter_design("survival", size=size)
    assert drafts == kinds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--kind", "binray"), "Did you mean 'binary'"),
        (("--arms", "a,A"), "is there twice"),
        (("--arms", "1"), "from 2 to"),
        (("--arms", "a,b", "--control", "c"), "no arm 'c'"),
        (("--better", "more"), "'higher' or 'lower'"),
        (("--size", "3"), "size must be"),
    ],
)
def test_mistakes_write_nothing(cli, tmp_path, options, message):
    run = cli("new", tmp_path / "d.toml", *options)
    assert (run.status, message in run.err, list(tmp_path.iterdir())) == (1, True, [])


def test_a_file_is_not_overwritten(cli, tmp_path):
    (path := tmp_path / "d.toml").write_text("mine")
    assert "already exists" in cli("new", path).err
    assert path.read_text() == "mine"
