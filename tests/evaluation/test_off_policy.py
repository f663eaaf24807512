import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import bayesbandit as bb
from bayesbandit.evaluation.likelihood_interval import interval
from bayesbandit.evaluation.reward_model import cross_fit

# Arm b earns 0.3 + 0.4 x for x in (0, 1), and arm a earns 0.5. Playing b above a half is worth 0.55.
TRUTH = 0.55


def target(contexts):
    return np.where(contexts["x"] > 0.5, "b", "a")


def make_log(seed, rows=1000):
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    b = rng.random(rows) < 0.8 - 0.6 * x
    return pd.DataFrame(
        {
            "x": x,
            "arm": np.where(b, "b", "a"),
            "probability": np.where(b, 0.8 - 0.6 * x, 0.2 + 0.6 * x),
            "reward": 1.0 * (rng.random(rows) < np.where(b, 0.3 + 0.4 * x, 0.5)),
            "target": 1.0 * (b == (x > 0.5)),
        }
    )


class Fixed:
    def __init__(self, function):
        self.predict = function

    def fit(self, x, y):
        pass


def test_open_bandit_figures_are_reproduced(shared):
    log = pd.read_csv(shared("data/open_bandit_random.csv"))
    by_position = pd.read_csv(shared("data/open_bandit_target.csv"), index_col=0).T
    names = {"reward": "click", "propensity": "propensity_score"}
    from_column = bb.evaluate(log, "target_probability", **names)
    from_table = bb.evaluate(
        log, by_position.iloc[log["position"] - 1], arm="item_id", context="position", **names
    )
    for found in (from_column, from_table):
        assert found["ips"].estimate == pytest.approx(0.00455288, abs=5e-9)
        assert found["snips"].estimate == pytest.approx(0.00477583, abs=5e-9)
        assert found.relative == pytest.approx(1.198126, abs=5e-7)
    assert from_table["doubly_robust"].estimate == pytest.approx(0.0047, abs=4e-4)
    assert set(from_column.withheld) == {"direct", "doubly_robust"}


def test_estimates_follow_their_formulas():
    log = make_log(0)
    w = log["target"] / log["probability"]
    found = bb.evaluate(log, target, context="x", model=Fixed(lambda x: x[:, 0]))
    assert found["ips"].estimate == pytest.approx((w * log["reward"]).mean())
    assert found["snips"].estimate == pytest.approx((w * log["reward"]).sum() / w.sum())
    assert found["ips"].effective_size == pytest.approx(w.sum() ** 2 / (w**2).sum())
    assert found["direct"].estimate == pytest.approx(log["x"].mean())
    assert found["doubly_robust"].estimate == pytest.approx(
        (log["x"] + w * (log["reward"] - log["x"])).mean()
    )
    assert found["gain"].estimate == pytest.approx(found["doubly_robust"].estimate - log["reward"].mean())
    assert list(found.summary().columns) == ["estimate", "low", "high", "effective_size"]


def test_replay_of_a_uniform_log_is_the_mean_of_the_matching_rows():
    log = make_log(1).assign(probability=0.5, arm=np.random.default_rng(2).choice(["a", "b"], 1000))
    matching = log["reward"][log["arm"] == target(log)]
    found = bb.evaluate(log, target)["replay"]
    assert (found.estimate, found.effective_size) == pytest.approx((matching.mean(), len(matching)))


def test_every_way_to_state_a_target_agrees(tmp_path):
    log = make_log(2).assign(p_a=lambda log: 1.0 * (log["x"] <= 0.5), p_b=lambda log: 1 - log["p_a"])
    log.to_csv(tmp_path / "log.csv", index=False)
    table = log[["p_b", "p_a"]].set_axis(["b", "a"], axis=1)
    ways = [
        target,
        "target",
        log["target"].to_numpy(),
        log["target"][::-1],
        "p_{arm}",
        {"a": "p_a", "b": "p_b"},
        table,
    ]
    expected = bb.evaluate(log, "target")["ips"]
    for way in ways:
        assert bb.evaluate(log, way)["ips"] == pytest.approx(expected)
    assert bb.evaluate(tmp_path / "log.csv", target)["ips"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "options", "methods"),
    [
        ({}, {}, ("ips", "snips", "doubly_robust", "replay")),
        ({}, {"model": Fixed(lambda x: 1 - x[:, 0])}, ("doubly_robust",)),
        ({"probability": 0.5}, {"estimated_propensities": True}, ("doubly_robust",)),
    ],
)
def test_estimates_are_unbiased_and_intervals_cover(change, options, methods):
    runs = [
        bb.evaluate(make_log(s).assign(**change), target, context="x", seed=s, **options) for s in range(80)
    ]
    for method in methods:
        value, low, high, _ = np.transpose([run[method] for run in runs])
        assert abs(value.mean() - TRUTH) < 3 * value.std() / np.sqrt(len(runs))
        assert np.mean((low < TRUTH) & (high > TRUTH)) >= 0.9
        assert np.mean(high - low) < 1.4 * 3.92 * value.std()


def test_the_interval_is_the_empirical_likelihood_one():
    terms = np.random.default_rng(0).exponential(size=60)
    high = interval(terms, None, (0, 1), (6, 1), 0.95)[1]
    dual = optimize.minimize_scalar(
        lambda bet: -np.log1p(bet * (np.append(terms, 6) - high)).sum(), bounds=(-1 / (6 - high), 0)
    )
    assert -2 * dual.fun == pytest.approx(stats.t.ppf(0.975, 59) ** 2, rel=1e-3)


@pytest.mark.parametrize("events", [0, 1, 3, 10, 200])
def test_rare_rewards_get_nearly_clopper_and_pearsons_interval(events):
    log = {"reward": np.arange(2000) < events, "probability": np.full(2000, 0.5)}
    found, exact = bb.evaluate(log, "probability")["ips"], stats.binomtest(events, 2000).proportion_ci()
    assert exact.high <= found.high <= 1.25 * exact.high
    assert found.low == pytest.approx(exact.low, abs=0.25 / 2000)


def test_intervals_cover_on_a_thompson_agents_own_log():
    covered = []
    for seed in range(60):
        agent, rng = bb.Agent(["a", "b"], bb.BetaBernoulli(), seed=seed), np.random.default_rng(seed)
        for _ in range(15):
            made = agent.choose_many(20)
            agent.update_many(made, rng.random(20) < np.where(made.arms == "a", 0.35, 0.5))
        found = bb.evaluate(agent, {"a": 1.0})
        covered.append(
            [found[method].low <= 0.35 <= found[method].high for method in ("ips", "snips", "doubly_robust")]
        )
    assert np.mean(covered, axis=0).min() >= 0.93


@given(st.integers(0, 1000), st.floats(1e-6, 1e6))
def test_results_follow_the_rewards_unit_and_not_the_rows_order(seed, unit):
    log = make_log(seed, 100).assign(reward=lambda log: log["reward"] + log["x"])
    plain = bb.evaluate(log, "target")
    other = bb.evaluate(log.assign(reward=unit * log["reward"]).sort_values("reward"), "target")
    for method in ("ips", "snips", "gain"):
        assert plain[method].low < plain[method].estimate < plain[method].high
        assert np.divide(other[method][:3], unit) == pytest.approx(plain[method][:3], rel=1e-3, abs=1e-6)


def test_no_row_is_predicted_by_a_model_that_saw_it():
    rng = np.random.default_rng(0)
    x, arm, reward = rng.normal(size=(200, 3)), rng.integers(2, size=200), rng.normal(size=200)
    changed = np.where(np.arange(200) == 7, reward + 0.5, reward)
    before, after = (cross_fit(x, arm, y, 2, None, np.random.default_rng(1)) for y in (reward, changed))
    assert after[7] == pytest.approx(before[7], abs=1e-9)
    assert np.abs(after - before).max() > 1e-4


@pytest.mark.parametrize(
    ("change", "policy", "message"),
    [
        (
            lambda log: log.assign(probability=log["probability"].mask(log.index == 4, 0)),
            "target",
            "row 5.*is zero",
        ),
        (
            lambda log: log.assign(probability=log["probability"].mask(log.index < 3)),
            "target",
            "missing.*2 more",
        ),
        (lambda log: log.assign(probability=100 * log["probability"]), "target", "from 0 to 1"),
        (lambda log: log.drop(columns="probability"), "target", "no column 'probability'"),
        (lambda log: log.assign(probability=1), "target", "deterministic in every row"),
        (lambda log: log.assign(target=0), "target", "no overlap"),
        (lambda log: log.assign(target=log["target"] * (log["x"] > 0.6)), "target", "no overlap for about"),
        (
            lambda log: log,
            {"a": 0.9, "c": 0.1},
            "10% of the target's choices go to arms that the log never tried",
        ),
        (lambda log: log.assign(target=1), "target", "must average 1"),
        (lambda log: log, {"a": 0.5, "b": 0.3}, "add up to 0.8"),
        (
            lambda log: log.assign(reward=log["reward"].replace(0, np.nan)),
            "target",
            "Write 0 if there was none",
        ),
        (lambda log: log.assign(reward=np.inf), "target", "finite"),
        (lambda log: log[:0], "target", "at least two"),
        (lambda log: log, lambda contexts: contexts["y"], "raised KeyError"),
        (lambda log: log, np.ones((1000, 2)) / 2, "arms as columns"),
    ],
)
def test_a_log_that_cannot_answer_gives_no_number(change, policy, message):
    with pytest.raises(bb.InputError, match=message):
        bb.evaluate(change(make_log(0)), policy)


def test_what_follows_the_choice_cannot_be_a_context_or_a_group():
    for options in ({"context": ["x", "Reward"]}, {"by": "arm"}):
        with pytest.raises(bb.InputError, match="not known before"):
            bb.evaluate(make_log(0), target, **options)


def test_groups_show_who_gains_and_who_loses():
    log = make_log(3, 20_000).assign(side=lambda log: np.where(log["x"] > 0.5, "high", "low"))
    log.loc[:9, ["side", "probability"]] = "fixed", 1.0
    log.loc[:9, "arm"] = "a"
    found = bb.evaluate(log, {"b": 1}, baseline={"a": 1}, by="side")
    assert found.groups["verdict"].to_dict() == {"fixed": "no answer", "high": "gains", "low": "loses"}
    assert found.groups["gain"][1:].tolist() == pytest.approx([0.1, -0.1], abs=0.03)
    assert "side fixed" in found.notes[0]
    reversed_ = bb.evaluate(log, {"b": 1}, baseline={"a": 1}, by="side", better="lower")
    assert reversed_.groups["verdict"][1:].tolist() == ["loses", "gains"]


def test_an_agent_is_judged_only_on_rewards_that_it_has_not_learned():
    log = make_log(4)
    agent = bb.Agent(["a", "b"], bb.GaussianLinear(["x"]), seed=1, min=0.1)
    agent.observe(log["arm"], log["reward"], log)
    made = agent.choose_many(log)
    agent.update_many(made[:900], log["reward"][:900])
    assert bb.evaluate(agent, target).rows == 900
    assert "100 decisions still wait" in bb.evaluate(agent.log, target).notes[0]
    for own in (agent, agent.log):
        with pytest.raises(bb.DataError, match="learned from the rewards in this log"):
            bb.evaluate(own, agent)
    fresh = make_log(5)
    assert bb.evaluate(fresh, agent)["ips"] == pytest.approx(
        bb.evaluate(fresh, agent.probabilities(fresh))["ips"]
    )


def test_replay_earns_what_a_live_agent_would():
    rng = np.random.default_rng(0)
    b = rng.random(3000) < 0.3
    log = {
        "arm": np.where(b, "b", "a"),
        "probability": np.where(b, 0.3, 0.7),
        "reward": rng.random(3000) < 0.2 + 0.6 * b,
    }
    agent = bb.Agent(["a", "b"], bb.BetaBernoulli(), seed=1)
    played = bb.replay(agent, log, batch=5)
    assert len(played.steps) == pytest.approx(900, abs=80)
    assert played.mean.low < 0.795 < played.mean.high < played.mean.low + 0.07
    assert played.agent.posterior.prob_best()["b"] > 0.99
    assert agent.posterior.mean().tolist() == [0.5, 0.5]
    with pytest.raises(bb.DataError, match="deterministic"):
        bb.replay(agent, log | {"probability": 1})


def test_a_policys_rows_are_matched_by_their_index():
    def by_groups(rows):
        return pd.concat(pd.Series(arm, part.index) for arm, part in rows.groupby(target(rows)))

    def as_table(rows):
        return pd.get_dummies(by_groups(rows))

    log = make_log(1)
    shuffled, expected = log.sort_values("x"), bb.evaluate(log, target)["ips"].estimate
    for policy in (by_groups, as_table, lambda rows: dict(as_table(rows).items())):
        assert bb.evaluate(log, policy)["ips"].estimate == pytest.approx(expected)
    for doubtful in (lambda rows: pd.Series(target(rows)), pd.Series(shuffled["target"].to_numpy())):
        with pytest.raises(bb.DataError, match="by label or by position"):
            bb.evaluate(shuffled, doubtful)


def test_a_series_of_shares_is_a_policy():
    log, shares = make_log(1), {"a": 0.3, "b": 0.7}
    assert bb.evaluate(log, pd.Series(shares))["ips"] == bb.evaluate(log, shares)["ips"]


def test_columns_by_arm_are_found_as_other_headers_are_and_a_stray_arm_is_named():
    log = make_log(1).assign(**{"P a": 0.3, "P b": 0.7})
    assert bb.evaluate(log, "p_{arm}")["ips"] == bb.evaluate(log, {"a": 0.3, "b": 0.7})["ips"]
    with pytest.raises(bb.DataError, match="never tried: 'bee'"):
        bb.evaluate(log, {"a": 0.3, "bee": 0.7, "c": 0})
    log.loc[0, "arm"] = "b."
    assert "does not name 'b.'" in bb.evaluate(log, "p_{arm}").notes[0]
