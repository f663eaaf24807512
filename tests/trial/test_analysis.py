import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbandit as bb


def table(**counts):
    rows = [(arm, int(i < events)) for arm, (events, n) in counts.items() for i in range(n)]
    return pd.DataFrame(rows, columns=["arm", "outcome"])


def test_indomethacin_trial_as_it_stands(shared, cli):
    result = cli(
        "analyse", "examples/indomethacin.toml", shared("data/indo_rct.csv"), "--look", 2, "--json"
    ).json
    treated = result["arms"]["1_indomethacin"]
    assert (treated["n"], treated["events"], treated["mean"]) == (295, 27, pytest.approx(28 / 297))
    glm = json.loads(shared("reference/fits/indo_rct.json").read_text())["fits"][0]["coefficients"][1]
    expected = glm["estimate"] + np.array([0, -1.96, 1.96]) * glm["se"]
    assert np.log(list(treated["odds_ratio"].values())) == pytest.approx(expected, abs=0.02)
    assert (result["decision"]["stop"], result["decision"]["selected"]) == ("superiority", "1_indomethacin")
    assert (
        "is superior"
        in cli("analyse", "examples/indomethacin.toml", shared("data/indo_rct.csv"), "--look", 2).out
    )


def test_there_is_a_decision_only_at_a_look(design):
    data = table(A=(5, 60), B=(30, 60), C=(32, 60))
    free, at_look = (bb.analyse(design(), data, look=look).to_dict() for look in (None, 1))
    assert free["decision"] is None
    assert free["arms"]["A"]["next_share"] == pytest.approx(0.4 / 3)
    assert (at_look["decision"]["verdicts"], at_look["arms"]["A"]["next_share"]) == ({"A": "inferior"}, 0)
    assert "planned, and simulated, at 60 outcomes; there are 180" in at_look["notes"][0]


def test_dropped_arms_and_a_promoted_control(design):
    plan = design(arms=list("ABCD"), control="A", stopping={"winner": "promote"})
    data = table(A=(5, 60), B=(30, 60), C=(32, 60), D=(60, 60))
    arms = bb.analyse(plan, data, dropped="d", control="B").to_dict()["arms"]
    assert [arm["next_share"] for arm in arms.values()] == pytest.approx([0, 0.5, 0.5, 0])
    assert arms["C"]["prob_best"] == pytest.approx(arms["C"]["prob_better_than_control"], abs=1e-5)
    with pytest.raises(bb.InputError, match="cannot be dropped"):
        bb.analyse(plan, data, dropped=["A"])


def test_normal_interval_is_students(design):
    values = np.random.default_rng(1).normal(50, 9, 24)
    data = pd.DataFrame({"arm": list("ABC") * 8, "outcome": values})
    arm = bb.analyse(design(outcome={"kind": "normal", "better": "lower"}), data).summary().loc["B"]
    assert (arm["low"], arm["high"]) == pytest.approx(
        stats.ttest_1samp(values[1::3], 0).confidence_interval()
    )


def test_too_little_data_gives_no_figures_and_equal_shares(design):
    data = {"arm": ["A", "A", "B", "C"], "outcome": [1, 2, 3, None]}
    result = bb.analyse(
        design(control="A", outcome={"kind": "normal", "better": "lower"}), data, look=1
    ).to_dict()
    assert [arm["prob_best"] for arm in result["arms"].values()] == [None] * 3
    assert result["arms"]["C"] | {"n": 0, "missing": 1, "mean": None} == result["arms"]["C"]
    assert result["arms"]["C"]["next_share"] == pytest.approx(1 / 3)


def test_a_platform_compares_with_concurrent_controls(design):
    late = table(A=(30, 60), B=(30, 60), C=(33, 60))
    data = pd.concat([table(A=(0, 90), B=(0, 90)).assign(period=1), late.assign(period=2)])
    plan = design(control="A", platform={"opens_after_look": {"C": 1}})
    ours, alone = (
        bb.analyse(*case).to_dict()["arms"]["C"] for case in ((plan, data), (design(control="A"), late))
    )
    assert ours["prob_better_than_control"] == pytest.approx(alone["prob_better_than_control"], abs=1e-5)
    assert ours["difference"]["estimate"] == pytest.approx(3 / 62)
    with pytest.raises(bb.DataError, match="add a column `period`"):
        bb.analyse(plan, late)


def test_an_arm_that_left_a_platform_is_not_compared_with_later_controls(design):
    plan = design(control="A", platform={"opens_after_look": {"C": 1}}, stopping={"winner": "graduate"})
    groups = [("A", 1, 10), ("B", 1, 30), ("A", 2, 40), ("C", 2, 45)]
    data = {
        "arm": [arm for arm, _, _ in groups for _ in range(48)],
        "period": [period for _, period, _ in groups for _ in range(48)],
        "outcome": [int(row < events) for _, _, events in groups for row in range(48)],
    }
    arms = bb.analyse(plan, data, look=2, dropped="B").to_dict()["arms"]
    assert [arms[arm]["difference"]["estimate"] for arm in "BC"] == pytest.approx([20 / 50, 5 / 50])
