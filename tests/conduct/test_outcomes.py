import json
from contextlib import suppress

import numpy as np
import openpyxl
import pytest

import bayesbandit as bb
from bayesbandit.core.errors import DataError, InputError

SURVIVAL = {"outcome": {"kind": "survival", "better": "higher"}, "looks": {"events": [2, 3], "max": 4}}


@pytest.fixture
def trial(start):
    trial = start()
    trial.enrol_many(["007", "008", "009"])
    return trial


def test_the_same_file_again_changes_nothing(trial, tmp_path):
    (path := tmp_path / "export.csv").write_text("id,outcome\n007,yes\n008,0\n009,\n")
    first, content = trial.record_many(path), trial.path.read_bytes()
    second = trial.record_many(path)
    assert (first.recorded, first.blank, second.recorded, second.unchanged) == (2, 1, 0, 2)
    assert trial.path.read_bytes() == content


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("008,maybe", "row 3, column 'outcome'"),
        ("8,1", "row 3.*'8' is not enrolled. '008' is"),
        ("007,1", "row 3.*also in row 2"),
        ("009,0", "row 3.*already has the outcome 'event'"),
    ],
)
def test_one_bad_row_records_nothing(trial, tmp_path, row, message):
    trial.record("009", 1)
    (path := tmp_path / "export.csv").write_text(f"id,outcome\n007,1\n{row}\n")
    with pytest.raises(DataError, match=message):
        trial.record_many(path)
    assert trial.status().observed == 1


def test_a_correction_is_a_new_entry_with_a_reason(trial):
    trial.record("007", 1)
    with pytest.raises(InputError, match="reason"):
        trial.correct("007", 0, reason=" ")
    with pytest.raises(InputError, match="nothing to correct"):
        trial.correct("007", "yes", reason="slip")
    trial.correct("007", 0, reason="slip")
    assert trial.participants().outcome[0] == 0
    with pytest.raises(DataError, match="already has"):
        trial.record("007", 1)
    trial.correct("007", "NA", reason="another patient's form")
    with pytest.raises(DataError, match="removed by a correction"):
        trial.record("007", 0)
    assert (trial.status().observed, trial.verify().entries) == (0, 7)


def test_withdrawal_keeps_data_unless_told(trial):
    trial.record("007", 1)
    assert trial.withdraw("007", "008", reason="left") == 2
    assert trial.withdraw("007", reason="left") == 0
    assert (trial.status().observed, trial.status().pending) == (1, 1)
    trial.withdraw("007", "009", reason="consent withdrawn", exclude_data=True)
    done = trial.record_many({"id": ["007", "008", "009"], "outcome": [1, 1, 1]})
    assert (done.recorded, done.excluded) == (1, 2)
    assert trial.participants().outcome.notna().tolist() == [False, True, False]


def test_a_slip_does_not_pass_for_the_unnamed_non_event(start):
    trial = start(columns={"event": "died"})
    trial.enrol_many(range(3))
    with pytest.raises(DataError, match="non_event"):
        trial.record(0, "deid")
    trial.record_many({"id": [0, 1], "outcome": ["alive", "Died"]})
    with pytest.raises(DataError, match="'dead' is not an event, a non-event or missing"):
        trial.record_many({"id": [1, 2], "outcome": ["died", "dead"]})
    trial.record(2, "Alive")
    assert trial.participants().outcome.tolist() == [0, 1, 0]


def test_the_events_plain_opposite_may_come_first(start):
    trial = start(**SURVIVAL, columns={"event": 1})
    trial.enrol_many(range(2))
    assert trial.record(0, 30, status=0).recorded == 1
    with pytest.raises(DataError, match="'2' is not an event"):
        trial.record(1, 30, status=2)


def test_a_number_from_python_keeps_its_value_under_decimal_commas(start):
    trial = start(outcome={"kind": "normal", "better": "higher"}, columns={"decimal": ","})
    trial.enrol_many([1, 2])
    trial.record(1, 1.125)
    trial.record(2, "1.125,5")
    assert trial.participants().outcome.tolist() == [1.125, 1125.5]


def test_follow_up_may_lengthen_without_a_correction(start):
    trial = start(**SURVIVAL)
    trial.enrol_many([1, 2])
    early = {"id": [1, 2], "time": [3, 2], "status": [0, 1]}
    trial.record_many(early)
    assert trial.record(1, 5.5, status=1).updated == 1
    assert trial.record_many(early).unchanged == 2
    for time, status in ((9, 0), (6, 1)):
        with pytest.raises(DataError, match="5.5 \\(event\\)"):
            trial.record(1, time, status)
    with pytest.raises(InputError, match="needs a status"):
        trial.record(1, 5.5)
    assert trial.status().look_due
    assert trial.verify().entries == 6


def test_an_old_export_does_not_undo_a_corrected_time(start):
    trial = start(**SURVIVAL)
    trial.enrol(1)
    trial.record(1, 1000, status=0)
    trial.correct(1, 100, 0, reason="a zero too many")
    with pytest.raises(DataError, match="removed by a correction"):
        trial.record(1, 1000, status=0)
    assert trial.record(1, 130, status=1).updated == 1
    assert trial.record(1, 100, status=0).unchanged == 1
    trial.correct(1, "NA", reason="another patient")
    assert trial.status().observed == 0


@pytest.mark.parametrize(("known", "stated"), [((1000, 0), (100, 0)), ((100, 1), (100, 0))])
def test_a_shorter_time_or_an_event_taken_back_needs_a_correction(start, known, stated):
    trial = start(**SURVIVAL)
    trial.enrol(1)
    trial.record(1, *known)
    with pytest.raises(DataError, match="already has"):
        trial.record(1, *stated)


@pytest.mark.parametrize("tables", [{}, SURVIVAL | {"looks": {"events": [9], "max": 9}}])
def test_running_counts_follow_any_changes(start, tables):
    trial, rng = start(**tables), np.random.default_rng(1)
    trial.enrol_many(range(9))
    for _ in range(60):
        id, event, act = rng.integers([9, 2, 10]).tolist()
        outcome = (rng.integers(1, 9), event) if tables else (event,)
        with suppress(InputError):
            if act < 2:
                trial.withdraw(id, reason="left", exclude_data=bool(act))
            elif act < 5:
                trial.correct(id, "NA" if act == 2 else outcome[0], *outcome[1:], reason="slip")
            else:
                trial.record(id, *outcome)
        table, status = trial.participants(), trial.status()
        known, gone = table["time" if tables else "outcome"].notna(), table.withdrawn == 1
        assert (status.observed, status.withdrawn) == (known.sum(), gone.sum())
        assert status.pending == (~known & ~gone).sum()
        assert status.look_due == bool(tables and ((table.status == 1) | gone).all())
    trial.verify()


def test_rows_that_name_another_arm_are_counted(trial):
    arms = trial.participants().arm.tolist()
    arms[0] = "a" if arms[0] != "a" else "b"
    done = trial.record_many({"id": ["007", "008", "009"], "arm": arms, "outcome": 1})
    assert done.notes[0].startswith("1 of the rows")


def test_exports_keep_formulas_as_text_and_ids_as_typed(start, tmp_path):
    trial = start(arms=["=1+1", "@b"], looks={"observed": [2, 9]})
    trial.enrol_many(["007", "=cmd()", "+x"])
    trial.record_many({"id": ["007", "=cmd()"], "outcome": [1, 0]})
    trial.withdraw("+x", reason="=HYPERLINK(1)")
    trial.look()
    for suffix in ("xlsx", "csv", "jsonl"):
        trial.export(tmp_path / f"out.{suffix}")
        assert (tmp_path / f"out.{suffix}").stat().st_mode & 0o077 == 0
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert book.sheetnames == ["participants", "looks", "design", "entries"]
    assert [cell.value for cell in book["participants"]["A"]] == ["id", "007", "=cmd()", "+x"]
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert "\n'=cmd(),'" in (tmp_path / "out.csv").read_text()
    assert trial.record_many(tmp_path / "out.csv").unchanged == 2
    assert bb.analyse(trial.design, tmp_path / "out.csv").summary().n.sum() == 2
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert json.loads(lines[-1])["digest"] == trial.status().digest
    with pytest.raises(InputError, match="already exists"):
        trial.export(tmp_path / "out.csv")
