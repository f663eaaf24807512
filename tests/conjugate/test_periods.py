"""Period adjustment against least squares and the Mantel-Haenszel test."""

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.conjugate.periods import PeriodAdjusted
from bayesbandit.core.data import Rows

ARMS, PERIODS, SIZE = 5, 6, 3000
EVERYONE = np.ones((1, ARMS), bool)


def drifting_rows(outcome, periods=PERIODS):
    rng = np.random.default_rng(3)
    period = rng.integers(periods, size=SIZE)
    shares = rng.dirichlet(np.full(ARMS, 2), periods)
    arm = (rng.random((SIZE, 1)) > shares[period].cumsum(axis=1)[:, :-1]).sum(axis=1)
    levels = {"arm": tuple("ABCDE"), "period": tuple(map(str, range(periods)))}
    return Rows(arm[None], outcome(rng, arm, period)[None].astype(float), {"period": period[None]}, levels)


def test_normal_outcomes_match_least_squares():
    rows = drifting_rows(lambda rng, arm, period: rng.normal(0.03 * arm + period))
    design = np.hstack([np.eye(ARMS)[rows.arm[0], 1:], np.eye(PERIODS)[rows.columns["period"][0]]])
    effect, squares, *_ = np.linalg.lstsq(design, rows.outcome[0])
    covariance = np.linalg.inv(design.T @ design)[:4, :4] * squares / (SIZE - design.shape[1])
    posterior = PeriodAdjusted(bb.Normal(), 0).posterior(rows, None)
    assert posterior.mean()[0, 1:] - posterior.mean()[0, 0] == pytest.approx(effect[:4], abs=1e-6)
    expected = stats.norm.cdf(effect[:4] / np.sqrt(covariance.diagonal()))
    assert posterior.prob_benefit(EVERYONE, np.array([0]))[0, 1:] == pytest.approx(expected, abs=0.01)
    draws = np.pad(
        np.random.default_rng(0).multivariate_normal(effect[:4], covariance, 200_000), [(0, 0), (1, 0)]
    )
    assert posterior.prob_best(EVERYONE)[0] == pytest.approx(
        np.bincount(draws.argmax(axis=1)) / 200_000, abs=0.02
    )


def test_two_binary_arms_match_mantel_haenszel():
    rows = drifting_rows(lambda rng, arm, period: rng.random(SIZE) < 0.1 + 0.05 * period + 0.04 * (arm > 1))
    rows = Rows((rows.arm > 1).astype(int), rows.outcome, rows.columns, rows.levels | {"arm": ("A", "B")})
    n, events = (part[0] for part in (rows.summaries_by("period").count, rows.summaries_by("period").total))
    size, rate = n.sum(axis=1), events.sum(axis=1) / n.sum(axis=1)
    z = (events[:, 1] - n[:, 1] * rate).sum() / np.sqrt(
        (n.prod(axis=1) / (size - 1) * rate * (1 - rate)).sum()
    )
    best = PeriodAdjusted(bb.BetaBernoulli()).posterior(rows, None).prob_best(np.ones((1, 2), bool))
    assert stats.norm.ppf(best[0, 1]) == pytest.approx(z, rel=0.04)


@pytest.mark.parametrize("model", [bb.BetaBernoulli(), bb.GammaPoisson(), bb.Normal()])
def test_one_period_is_the_plain_model(model):
    rows = drifting_rows(lambda rng, arm, period: rng.random(SIZE) < 0.3, periods=1)
    plain, adjusted = model.posterior(rows, None), PeriodAdjusted(model, 0).posterior(rows, None)
    assert adjusted.quantile(0.05) == pytest.approx(plain.quantile(0.05))


def test_an_arm_that_shares_no_period_is_not_compared():
    period, levels = np.repeat([[0, 1]], 200, axis=1), {"arm": ("A", "B"), "period": ("1", "2")}
    rows = Rows(period, (np.arange(400) % 10 < 2 + 6 * period).astype(float), {"period": period}, levels)
    best = PeriodAdjusted(bb.BetaBernoulli()).posterior(rows, None).prob_best(np.ones((1, 2), bool))
    assert best[0] == pytest.approx([0.5, 0.5], abs=1e-3)
