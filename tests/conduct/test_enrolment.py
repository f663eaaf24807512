import pickle
import stat
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core.errors import DataError, DesignError, InputError


def test_an_id_keeps_its_arm_and_its_spelling(start):
    trial = start(seed=None)
    first = trial.enrol(" AB-007 ")
    digest = trial.status().digest
    again = [bb.Trial(trial.path).enrol("ab-007") for _ in range(10)]
    assert {(one.id, one.arm, one.new) for one in again} == {("AB-007", first.arm, False)}
    assert trial.status().digest == digest
    assert [one.new for one in trial.enrol_many(["007", "7", 7])] == [True, True, False]


@pytest.mark.parametrize("id", ["", "  ", None, "x" * 201, "a\0b", "\udcff", float("nan")])
def test_bad_ids_are_refused(start, id):
    with pytest.raises(InputError, match="printable"):
        start().enrol(id)


def test_real_trials_differ_and_store_no_seed_while_rehearsals_repeat(start):
    def arms(trial):
        return [one.arm for one in trial.enrol_many(range(60))]

    real = start(seed=None)
    assert arms(real) != arms(start(seed=None))
    assert real.history().start["rehearsal"] is None
    assert arms(start(seed=3)) == arms(start(seed=3))
    assert "rehearsal" in start(seed=3).status().notes[0]


def test_assignments_follow_the_shares(start):
    trial = start(
        seed=None,
        looks={"observed": [4000]},
        allocation={"rule": "fixed", "shares": {"a": 1, "b": 1, "c": 2}},
    )
    counts = Counter(one.arm for one in trial.enrol_many(range(4000)))
    assert [counts[arm] for arm in "abc"] == pytest.approx([1000, 1000, 2000], abs=190)


def test_only_the_owner_reads_the_ledger_and_it_is_never_replaced(start):
    trial = start()
    assert stat.S_IMODE(trial.path.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="already exists"):
        bb.Trial.start(trial.design, trial.path)
    with pytest.raises(InputError, match="never replaced"):
        start().export(trial.path, force=True)
    assert pickle.loads(pickle.dumps(trial)).verify().entries == 1


def test_blocks_balance_each_stratum_across_threads(start):
    trial = start(seed=None, allocation={"rule": "equal", "blocks": 6, "strata": ["site"]})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: trial.enrol(i, site=["North", "south", " north"][i % 3]), range(36)))
    people = trial.participants()
    counts = people.groupby([people.site.str.lower(), "arm"]).size()
    assert counts.tolist() == [8, 8, 8, 4, 4, 4]
    assert trial.verify().assignments == 36


def test_strata_are_required_and_checked(start):
    trial = start(allocation={"blocks": 6, "strata": ["site"]})
    with pytest.raises(InputError, match="needs 'site'"):
        trial.enrol("1")
    with pytest.raises(DataError, match="Did you mean 'site'"):
        trial.enrol("1", sites="A")
    first = trial.enrol("1", site="A")
    assert "first participant of the stratum" in first.notes[0]
    moved = trial.enrol("1", site="B")
    assert (moved.arm, "same person" in moved.notes[0]) == (first.arm, True)


def test_a_list_is_enrolled_whole_or_not_at_all(start, tmp_path):
    trial, path = start(allocation={"blocks": 6, "strata": ["site"]}), tmp_path / "list.csv"
    path.write_text("ID;Site\n001;A\n002;\n")
    with pytest.raises(DataError, match="row 3, column 'site'"):
        trial.enrol_many(path)
    with pytest.raises(InputError, match="maximum of 90"):
        trial.enrol_many({"id": range(91), "site": "A"})
    assert trial.status().enrolled == 0
    path.write_text("ID;Site\n001;A\n002;B\n")
    assert [one.id for one in trial.enrol_many(path)] == ["001", "002"]


def test_a_list_that_lost_its_zeros_randomises_nobody_again(start):
    trial = start()
    trial.enrol_many({"id": ["007", "008"]})
    with pytest.raises(DataError, match="row 1.*'7' is not enrolled, but '007' is"):
        trial.enrol_many({"id": [7, 8, 9]})
    assert [one.new for one in trial.enrol_many({"id": ["007", "7"]})] == [False, True]


def test_an_id_of_several_columns_needs_them_all(start):
    trial = start(columns={"id": ["site", "patient"]})
    with pytest.raises(InputError, match="the form site/patient"):
        trial.enrol("7")
    trial.enrol("A/7")
    assert trial.record_many({"site": ["a"], "patient": [7], "outcome": [1]}).recorded == 1


def test_arrays_are_ids_and_records_are_rows(start):
    trial = start()
    assert [one.id for one in trial.enrol_many(np.arange(2))] == ["0", "1"]
    assert [one.id for one in trial.enrol_many([{"id": "x"}, {"id": "y"}])] == ["x", "y"]
    with pytest.raises(InputError, match="one text or number, not a list"):
        trial.enrol(["p", "q"])


def test_enrolment_after_a_stop_is_refused_without_naming_an_arm(start, fill):
    trial = start(arms=["first", "second"])
    people = fill(trial, 30, good=["second"])
    assert trial.look().to_dict()["decision"]["selected"] == "second"
    with pytest.raises(InputError, match="stopping rule was met at look 1") as refusal:
        trial.enrol("late")
    assert "second" not in str(refusal.value) + str(trial.status())
    assert trial.enrol(people[0].id).arm == people[0].arm


def test_baskets_are_brought_and_not_drawn(start):
    trial = start(stopping={"bar": 0.3}, looks={"observed": [20, 60]})
    with pytest.raises(InputError, match="needs a basket"):
        trial.enrol("1")
    trial.enrol_many({"id": range(20), "basket": ["A", "b"] * 10})
    trial.record_many({"id": range(20), "outcome": [1, 1, 1, 0] + [1, 0, 1, 0, 1, 1, 1, 0] * 2})
    assert trial.look().to_dict()["decision"]["verdicts"] == {"a": "superior"}
    with pytest.raises(InputError, match="'a' has closed"):
        trial.enrol("x", basket="a")
    assert trial.enrol("x", basket="C").arm == "c"
    assert trial.verify().assignments == 21
    assert trial.conclusions().rerandomisation is None
    with pytest.raises(InputError, match="randomises"):
        start().enrol("1", basket="a")


def test_a_design_that_holds_code_is_refused_and_leaves_no_file(start, tmp_path):
    with pytest.raises(DesignError, match="allocation.source.*file.py:function"):
        start(allocation={"source": lambda mean: mean})
    assert not list(tmp_path.iterdir())


def test_an_open_trial_is_whole_in_one_file_and_follows_a_restored_copy(start, tmp_path):
    trial = start()
    trial.enrol("1")
    (copy := tmp_path / "copy").write_bytes(trial.path.read_bytes())
    trial.enrol("2")
    copy.replace(trial.path)
    trial.enrol("3")
    assert bb.Trial(trial.path).participants().id.tolist() == ["1", "3"]
