import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayesbandit.conjugate import tails
from bayesbandit.conjugate.beliefs import CORRELATED, draw_scores
from bayesbandit.conjugate.curves import BETA, GAMMA, STUDENT
from bayesbandit.policies.indices import student_quantile

SHAPES = st.floats(-1, 7).map(lambda power: 10**power)
TAILS = st.floats(-9, math.log10(0.5)).map(lambda power: 10**power)


@given(SHAPES, SHAPES, TAILS)
def test_beta_quantiles_are_scipys(a, b, tail):
    u = tails.upper_quantile(BETA, a, b, math.log(tail), -special.ndtri(tail))
    found = special.betaincc(a, b, special.expit(u)) if u < 0 else special.betainc(b, a, special.expit(-u))
    assert found == pytest.approx(tail, rel=1e-4)
    assert tails.tail_exceeds(BETA, a, b, u, math.log(tail) - 1e-3)
    assert not tails.tail_exceeds(BETA, a, b, u, math.log(tail) + 1e-3)


@given(SHAPES, st.sampled_from([1.0, -1.0]), TAILS)
def test_gamma_quantiles_are_scipys(shape, side, tail):
    shape = min(shape, 1e5)
    x = math.exp(side * tails.upper_quantile(GAMMA, shape, side, math.log(tail), -special.ndtri(tail)))
    assert (special.gammaincc if side > 0 else special.gammainc)(shape, x) == pytest.approx(tail, rel=1e-4)


@given(st.floats(0, 4).map(lambda power: 10**power) | st.just(math.inf), TAILS)
def test_student_quantiles_are_scipys(degrees, tail):
    found = student_quantile(degrees, math.log(tail), -tails.normal_quantile(tail))
    assert found == pytest.approx(stats.t.isf(tail, degrees), rel=1e-5, abs=1e-5)


def drawn(family, *fields, arms=200_000):
    scores = np.empty(arms)
    draw_scores(family, np.repeat(np.array(fields, float)[:, None], arms, axis=1), (1, 0, 0, 0), scores)
    return scores


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1.3, 40), (5e5, 2), (0.2, 3), (2, 0.5)])
def test_beta_and_gamma_scores_follow_their_distributions(a, b):
    odds, gamma = drawn(BETA, a, b), drawn(GAMMA, a, b)
    assert stats.kstest(np.exp(odds) if min(a, b) < 1 else odds, stats.betaprime(a, b).cdf).pvalue > 1e-3
    assert stats.kstest(np.exp(gamma) if a < 1 else gamma, stats.gamma(a, scale=1 / b).cdf).pvalue > 1e-3


@pytest.mark.parametrize("degrees", [1, 2, 9, np.inf])
def test_student_scores_follow_their_distribution_far_into_the_tails(degrees):
    edges = stats.t.ppf(
        [0, 2e-5, 1.3e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 1 - 1.3e-4, 1 - 2e-5, 1], degrees
    )
    counts = np.histogram((drawn(STUDENT, 3, 2, degrees, arms=1_000_000) - 3) / 2, edges)[0]
    assert stats.chisquare(counts, 1e6 * np.diff(stats.t.cdf(edges, degrees))).pvalue > 1e-3


def test_correlated_scores_have_their_covariance():
    beliefs, scores = np.array([[1, 2], [0, 0], [12, 12], [1, 0.5], [0, 2.0]]), np.empty((20_000, 2))
    for step, row in enumerate(scores):
        draw_scores(CORRELATED, beliefs, (1, 0, step, 0), row)
    assert np.cov(scores.T) == pytest.approx(1.2 * beliefs[3:].T @ beliefs[3:], rel=0.06)
