import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import bayesbandit as bb
from bayesbandit.core.errors import InputError

ROOT = Path(__file__).parents[2]
MODEL = """
import pathlib
import bayesbandit as bb

pathlib.Path(__file__).with_name("ran").touch()
model = bb.BetaBernoulli(2, 2)

def weights(prob_best):
    return prob_best
"""


@pytest.fixture
def trial(start, fill):
    trial = start(seed=None, stopping={"superiority": 1, "inferiority": 0})
    fill(trial, 30)
    trial.look()
    fill(trial, 2)
    return trial


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def forge(path, change):
    """Changes the bodies and computes the chain anew, as docs/ledger.md defines it."""
    with closing(sqlite3.connect(path)) as connection, connection:
        digest = ""
        for *fields, text, _ in connection.execute("SELECT * FROM entries ORDER BY number").fetchall():
            change(fields[0], body := json.loads(text))
            text = json.dumps(body, separators=(",", ":"))
            digest = hashlib.sha256(json.dumps([digest, *fields, text]).encode()).hexdigest()
            connection.execute(
                "UPDATE entries SET body = ?, digest = ? WHERE number = ?", (text, digest, fields[0])
            )
        connection.execute("UPDATE head SET digest = ?", (digest,))


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE entries SET body = replace(body, '1.0', '0.0') WHERE number = 32",
        *(
            f"UPDATE entries SET {column} = 'x' WHERE number = 9"
            for column in ("time", "kind", "participant", "topic", "digest")
        ),
        "UPDATE entries SET body = x'ff' WHERE number = 9",
        *(f"DELETE FROM entries WHERE number = {number}" for number in (1, 9, 62, 66)),
        "DELETE FROM entries",
        "DELETE FROM head",
        "UPDATE head SET number = 65, digest = (SELECT digest FROM entries WHERE number = 65)",
        "UPDATE entries SET number = -number WHERE number IN (5, 6); "
        "UPDATE entries SET number = 11 + number WHERE number < 0",
        "INSERT INTO entries SELECT 67, time, kind, participant, topic, body, digest FROM entries WHERE number = 66",
        "INSERT INTO entries SELECT 0, time, kind, participant, topic, body, digest FROM entries WHERE number = 2",
        "CREATE TRIGGER sly AFTER INSERT ON entries BEGIN DELETE FROM entries; END",
    ],
)
def test_editing_removing_or_reordering_fails(trial, script):
    assert trial.verify().entries == 66
    run_sql(trial.path, script)
    for act in ("verify", "look", "participants"):
        with pytest.raises(bb.LedgerError, match="not whole"):
            getattr(bb.Trial(trial.path), act)()


def other_arm(body):
    body["arm"] = "b" if body["arm"] == "a" else "a"


@pytest.mark.parametrize(
    ("number", "change", "message"),
    [
        (5, other_arm, "entry 5 .* the assignment"),
        (63, lambda body: body.update(probabilities=[0.5, 0.25, 0.25]), "the assignment"),
        (32, lambda body: body.update(outcome=0.0), "a refit differs"),
        (32, lambda body: body.update(outcome=None), "not due"),
        (66, lambda body: body.update(counts=[9, 0, 0, 0, 0]), "counts do not add up"),
        (62, lambda body: body["state"].update(stop=1), "the state"),
        (62, lambda body: body["answers"].clear(), "malformed"),
    ],
)
def test_a_forged_chain_does_not_replay(trial, number, change, message):
    forge(trial.path, lambda *_: None)
    trial.verify()
    forge(trial.path, lambda at, body: change(body) if at == number else None)
    with pytest.raises(bb.LedgerError, match=message):
        trial.verify()


def test_a_digest_kept_elsewhere_shows_a_cut_tail(trial, tmp_path):
    shutil.copy(trial.path, old := tmp_path / "old.ledger")
    earlier = trial.verify().digest
    trial.enrol("new")
    later = trial.verify(earlier.upper())
    assert (later.digest_found_at, later.entries) == (66, 67)
    with pytest.raises(bb.LedgerError, match="cut off"):
        bb.Trial(old).verify(later.digest)
    with pytest.raises(InputError, match="A digest is"):
        trial.verify("")


def test_a_newer_format_and_other_files_are_refused(trial, tmp_path):
    run_sql(trial.path, "PRAGMA user_version = 2")
    with pytest.raises(bb.LedgerError, match="newer.*Upgrade"):
        bb.Trial(trial.path)
    for content in (b"", b"id,outcome\n" * 200):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(bb.LedgerError, match="not a trial's ledger"):
            bb.Trial(tmp_path / "other")
    with pytest.raises(InputError, match="no ledger"):
        bb.Trial(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()


def test_code_runs_only_for_fits_and_only_as_recorded(start, fill, tmp_path):
    (file := tmp_path / "mine.py").write_text(MODEL)
    tables = {"model": {"source": "mine.py:model"}, "allocation": {"source": "mine.py:weights"}}
    trial = start(**tables, stopping={"superiority": 1, "inferiority": 0})
    fill(trial, 30)
    trial.look()
    assert (trial.verify().refitted, trial.verify(refit=True).refitted) == (0, 1)
    (tmp_path / "ran").unlink()
    file.write_text(MODEL.replace("2, 2", "3, 3"))
    os.utime(file, ns=(1, 1))
    trial = bb.Trial(trial.path)
    fill(trial, 30)
    trial.export(tmp_path / "all.xlsx")
    assert "has changed" in trial.verify().notes[0]
    assert "has changed" in trial.status().notes[-1]
    for act in (trial.look, trial.conclusions, lambda: trial.verify(refit=True)):
        with pytest.raises(InputError, match="mine.py, has changed.*amend"):
            act()
    assert not (tmp_path / "ran").exists()
    trial.amend(trial.design, reason="a firmer prior")
    look = trial.look().summary()
    assert look["mean"].tolist() == pytest.approx(((look.events + 3) / (look.n + 6)).tolist())
    assert "code has changed" in " ".join(trial.conclusions(replicates=9).notes)
    assert trial.verify(refit=True).refitted == 1
    (moved := tmp_path / "moved").mkdir()
    for path in (file, trial.path):
        path.rename(moved / path.name)
    assert not bb.Trial(moved / trial.path.name).history().protocol.changed_code()


def test_a_module_is_watched_without_being_imported(start, tmp_path, monkeypatch):
    (package := tmp_path / "ledger_rules").mkdir()
    (package / "__init__.py").touch()
    (package / "mine.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    trial = start(allocation={"source": "ledger_rules.mine:weights"})
    del sys.modules["ledger_rules.mine"], sys.modules["ledger_rules"]
    (package / "mine.py").write_text(MODEL + "# changed")
    assert "has changed" in bb.Trial(trial.path).verify().notes[0]
    assert "ledger_rules" not in sys.modules


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_kills_a_full_disk_and_eight_writers_lose_nothing():
    script = [
        sys.executable,
        ROOT / "benchmarks/conduct_durability.py",
        "--kills=15",
        "--limits=4",
        "--each=15",
    ]
    done = subprocess.run(script, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stdout.count("all kept")) == (0, 3), done.stderr
