import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbandit as bb
from bayesbandit.core.errors import DataError, InputError
from bayesbandit.evaluation import adaptive_survival
from bayesbandit.evaluation.adaptive_weights import arm_mean, difference, evaluation_weights


def drawn(seed, size=60):
    rng = np.random.default_rng(seed)
    chance = rng.uniform(0.2, 0.8, size)
    arm = (rng.random(size) < chance).astype(int)
    return arm, rng.normal(arm), np.column_stack([1 - chance, chance])


def test_the_mean_follows_the_formulas_row_by_row():
    arm, y, e = drawn(1)
    scores = []
    for t in range(1, len(y)):
        past = y[:t][arm[:t] == 1]
        m = (past if len(past) else y[:t]).mean()
        scores.append(m + (arm[t] == 1) * (y[t] - m) / e[t, 1])
    h, found = np.sqrt(e[1:, 1]), arm_mean(arm, y, e[:, 1], 1)
    q = np.average(scores, weights=h)
    assert found.estimate == pytest.approx(q)
    realised, foreseen = np.sum(h**2 * (scores - q) ** 2), y[1:][arm[1:] == 1].var(ddof=1) * len(h)
    assert found.se == pytest.approx(np.sqrt(max(realised, foreseen)) / h.sum())


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=50), st.floats(0, 0.95))
def test_two_point_weights_use_up_the_whole_stick(chances, decay):
    e = np.array(chances)
    assert np.sum(evaluation_weights(e, "two-point", decay) ** 2 / e) == pytest.approx(1)


@given(st.integers(0, 1000), st.sampled_from(["constant", "two-point", "uniform"]))
def test_units_do_not_matter(seed, weighting):
    arm, y, e = drawn(seed)
    plain, moved = (difference(arm, values, e, 1, 0, weighting) for values in (y, 1e9 + 100 * y))
    assert moved == pytest.approx(100 * np.array(plain), abs=1e-4)


def test_rows_before_an_arm_opened_do_not_carry_drift_into_its_difference():
    rng, late = np.random.default_rng(1), np.arange(8000) >= 4000
    arm, chances = late * rng.integers(0, 2, 8000), np.column_stack([1 - late / 2, late / 2])
    found = difference(arm, rng.normal(late * 1.0), chances, 1, 0)
    assert found.low < 0 < found.high < 0.2


def test_no_spread_gives_no_interval():
    arm, y, e = drawn(1)
    found = arm_mean(arm, np.where(arm == 1, 0, y), e[:, 1], 1)
    assert np.isnan([found.low, found.high]).all()
    assert np.isnan(arm_mean(arm * 0, y, e[:, 1], 1).estimate)


def test_with_even_chances_a_log_gives_the_t_intervals():
    arm, y, _ = drawn(2)
    log = pd.DataFrame({"arm": np.take(["a", "b"], arm), "probability": 0.5, "reward": y})
    found = bb.adaptive_estimates(log, control="A").loc["b"]
    assert (found.mean_low, found.mean_high) == pytest.approx(
        stats.ttest_1samp(y[arm == 1], 0).confidence_interval()
    )
    welch = stats.ttest_ind(y[arm == 1], y[arm == 0], equal_var=False).confidence_interval()
    assert (found.difference_low, found.difference_high) == pytest.approx(welch, abs=0.01)


@pytest.mark.parametrize(
    ("x", "n", "y", "m"), [(56, 70, 48, 80), (0, 10, 0, 20), (1, 9, 30, 30), (5, 56, 0, 29)]
)
def test_with_even_chances_rates_get_score_intervals(x, n, y, m):
    reward = np.r_[np.arange(n) < x, np.arange(m) < y]
    log = {"arm": ["b"] * n + ["a"] * m, "probability": 0.5, "reward": reward}
    found = bb.adaptive_estimates(log, control="a").loc["b"]
    wilson = stats.binomtest(x, n).proportion_ci(method="wilson")
    assert (found.mean_low, found.mean_high) == pytest.approx(wilson, abs=0.02 / n**0.5)
    other, gap = stats.binomtest(y, m).proportion_ci(method="wilson"), x / n - y / m
    newcombe = (
        gap - np.hypot(x / n - wilson.low, other.high - y / m),
        gap + np.hypot(wilson.high - x / n, y / m - other.low),
    )
    assert (found.difference_low, found.difference_high) == pytest.approx(newcombe, abs=0.02 / n**0.5)


def test_an_arm_starved_for_having_no_events_keeps_an_honest_interval():
    chance = np.repeat([0.5, 0.05], 100)
    arm = np.concatenate([np.arange(100) % 2, np.arange(100) % 20 == 0]).astype(int)
    found = arm_mean(arm, (np.arange(200) % 20 == 2).astype(float), chance, 1)
    assert found.low == pytest.approx(0, abs=1e-9)
    assert 0.06 < found.high < 0.12


def test_an_agents_log_of_two_arms_gives_differences_free_of_drift():
    rng, chance = np.random.default_rng(1), np.repeat([0.5, 0.95], 4000)
    new = rng.random(8000) < chance
    log = pd.DataFrame({"id": range(8000), "arm": np.where(new, "b", "a")})
    log["probability"], log["reward"] = np.where(new, chance, 1 - chance), rng.normal(chance * 2)
    whole, gapped = (bb.adaptive_estimates(rows, control="a").loc["b"] for rows in (log, log.drop(9)))
    assert whole.difference_low < 0 < whole.difference_high < gapped.difference_low


def test_a_log_with_every_probability_gets_the_full_method(tmp_path):
    arm, y, e = drawn(3)
    log = pd.DataFrame(
        {"arm": np.take(["a", "b"], arm), "reward": y, "probability_a": e[:, 0], "probability_b": e[:, 1]}
    )
    log.to_csv(tmp_path / "log.csv", index=False)
    found = bb.adaptive_estimates(tmp_path / "log.csv", control="a", weighting="two-point").loc["b"]
    assert found.difference == pytest.approx(difference(arm, y, e, 1, 0, "two-point").estimate)
    with pytest.raises(InputError, match="no arm 'c'"):
        bb.adaptive_estimates(log, control="c")


def test_a_context_does_not_tilt_the_mean():
    rng = np.random.default_rng(1)
    x = rng.integers(0, 2, 20_000)
    chance = np.where(x, 0.9, 0.1)
    arm = rng.random(len(x)) < chance
    log = {
        "arm": np.where(arm, "b", "a"),
        "probability": np.where(arm, chance, 1 - chance),
        "reward": x,
        "x": x,
    }
    assert bb.adaptive_estimates(log)["mean"].tolist() == pytest.approx([0.5, 0.5], abs=0.025)


def test_an_agent_is_read_directly_and_one_that_never_draws_is_refused():
    rng, agents = (
        np.random.default_rng(1),
        [bb.Agent(["a", "b"], bb.BetaBernoulli(), p, seed=1) for p in (None, bb.UCB1())],
    )
    for agent in agents:
        for reward in rng.integers(0, 2, 100):
            agent.update(agent.choose(), reward)
        agent.choose()
    assert bb.adaptive_estimates(agents[0]).n.sum() == 100
    with pytest.raises(DataError, match="probability 1"):
        bb.adaptive_estimates(agents[1])


def test_survival_scores_agree_with_scipy():
    rng = np.random.default_rng(1)
    arm, true, left = np.arange(300) % 2, rng.exponential(10, 300).round(1) + 0.1, rng.uniform(2, 20, 300)
    time, status = np.minimum(true, left), (true <= left).astype(float)
    curve = stats.ecdf(stats.CensoredData.right_censored(time[arm == 1], status[arm == 1] == 0)).sf
    grid = np.linspace(0, 12, 120_001)
    values = adaptive_survival.restricted_means(arm, time, status, 12)
    assert values[arm == 1].mean() == pytest.approx(12 * curve.evaluate(grid).mean(), abs=1e-3)
    assert adaptive_survival.restricted_means(arm, true, np.ones(300), 12) == pytest.approx(
        np.minimum(true, 12)
    )
    groups = [stats.CensoredData.right_censored(time[arm == a], status[arm == a] == 0) for a in (1, 0)]
    scores = adaptive_survival.log_rank_scores(time, status)
    assert -scores[arm == 1].sum() / np.sqrt(status.sum() / 4) == pytest.approx(
        stats.logrank(*groups).statistic, rel=0.03
    )
