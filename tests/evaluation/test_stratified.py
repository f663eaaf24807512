import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb


def log_of(cells):
    rows = [(period, arm, int(i < events)) for period, arm, events, n in cells for i in range(n)]
    return pd.DataFrame(rows, columns=["period", "arm", "reward"])


def test_periods_undo_simpsons_paradox():
    # Charig et al. (1986), small and large kidney stones.
    log = log_of(
        [(1, "open", 81, 87), (1, "keyhole", 234, 270), (2, "open", 192, 263), (2, "keyhole", 55, 80)]
    )
    found = bb.stratified_estimates(log, control="keyhole", weighting="mantel-haenszel")
    by_hand = ((81 * 270 - 234 * 87) / 357 + (192 * 80 - 55 * 263) / 343) / (87 * 270 / 357 + 263 * 80 / 343)
    assert found.plain_mean["open"] < found.plain_mean["keyhole"]
    assert found.difference["open"] == pytest.approx(by_hand)


def test_the_weightings_agree_under_constant_shares():
    log = log_of([(1, "a", 3, 10), (1, "b", 9, 20), (2, "a", 20, 30), (2, "b", 33, 60)])
    usual, classic = (
        bb.stratified_estimates(log, control="a", weighting=w) for w in ("stabilised", "mantel-haenszel")
    )
    pd.testing.assert_frame_equal(usual, classic)


def test_intervals_cover_under_drift_and_uneven_shares():
    rng, covered = np.random.default_rng(1), []
    for _ in range(600):
        arm = rng.random(200) < np.repeat([0.5, 0.7, 0.85, 0.85], 50)
        log = pd.DataFrame(
            {"arm": arm.astype(int), "reward": rng.normal(0.3 * arm + np.repeat(np.arange(4), 50))}
        )
        found = bb.stratified_estimates(log, control=0, period=50).loc["1"]
        covered.append(found.difference_low < 0.3 < found.difference_high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.027)


def test_an_arm_that_was_starved_widens_the_interval_and_one_that_was_closed_does_not():
    early = log_of([(1, "a", 3, 10), (1, "b", 7, 10)])
    starved = pd.concat([early, log_of([(period, "b", 10, 20) for period in (2, 3, 4)])])
    closed = starved.assign(probability_a=(starved.period == 1) / 2)
    short, long, shut = (
        bb.stratified_estimates(log, control="a").difference_se["b"] for log in (early, starved, closed)
    )
    assert long == pytest.approx(2 * shut)
    assert shut == pytest.approx(short, rel=0.1)


def test_arms_that_share_no_period_have_no_difference():
    assert (
        bb.stratified_estimates(log_of([(1, "a", 3, 10), (2, "b", 9, 20)]), control="a")
        .difference.isna()
        .all()
    )
