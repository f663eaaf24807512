import pytest

import bayesbandit as bb

LOG = "zone,arm,probability,reward,p_a,p_b\n" + "".join(
    f"{zone},{arm},0.5,{'yes' if (zone == 'north') == (arm == 'b') else 'no'},0,1\n" * 50
    for zone in ("north", "south")
    for arm in "ab"
)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "log.csv"


def test_open_bandit(cli, shared):
    options = ("--reward", "click", "--propensity", "propensity_score", "--target", "target_probability")
    found = cli("evaluate", shared("data/open_bandit_random.csv"), *options, "--json").json
    assert found["ips"]["estimate"] == pytest.approx(0.00455288, abs=5e-9)
    assert found["snips"]["estimate"] == pytest.approx(0.00477583, abs=5e-9)
    assert 0 < found["ips"]["low"] < found["ips"]["estimate"] < found["ips"]["high"] < 0.02
    assert found["direct"] is None


def test_columns_by_arm_give_every_method_and_groups(cli, log):
    arguments = ("evaluate", log, "--target", "p_{arm}", "--context", "zone", "--by", "zone")
    found = cli(*arguments, "--json").json
    for method in ("ips", "snips", "direct", "doubly_robust", "replay"):
        assert found[method]["estimate"] == pytest.approx(0.5, abs=0.01)
    assert [group["verdict"] for group in found["groups"].values()] == ["gains", "loses"]
    assert all(words in cli(*arguments).out for words in ("Doubly robust", "Effective rows", "loses"))


def test_the_target_may_be_a_function_or_a_saved_agent(cli, log, tmp_path):
    (tmp_path / "rule.py").write_text(
        "def rule(rows):\n    return rows['zone'].map({'north': 'b', 'south': 'a'})\n"
    )
    assert cli("evaluate", log, "--target", f"{tmp_path}/rule.py:rule", "--json").json["ips"]["estimate"] == 1
    bb.Agent(["a", "b"], bb.BetaBernoulli()).save(tmp_path / "agent")
    found = cli("evaluate", log, "--agent", tmp_path / "agent", "--json").json
    assert found["ips"]["estimate"] == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"), [("0.5", "1", "deterministic"), ("0.5", "0", "row 2"), ("0.5", "", "missing")]
)
def test_a_log_that_cannot_answer_prints_no_number(cli, log, old, new, message):
    log.write_text(LOG.replace(old, new))
    result = cli("evaluate", log, "--target", "p_{arm}", "--json")
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_a_target_is_required(cli, log):
    assert "--target or --agent" in cli("evaluate", log).err
