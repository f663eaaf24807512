import numpy as np
import pytest
from scipy import stats

from bayesbandit.conjugate.correlated import CorrelatedPosterior
from bayesbandit.conjugate.linear_update import LinearPrior, fit_linear
from bayesbandit.core.streams import Streams


def posterior(location, root, degrees):
    return CorrelatedPosterior(
        np.array([location], float), np.array([root], float), np.array([degrees], float)
    )


def everyone(arms):
    return np.ones((1, arms), bool)


@pytest.mark.parametrize("degrees", [1, 3, 40, np.inf])
@pytest.mark.parametrize("sign", [1, -1])
def test_prob_best_is_scipys_orthant_probability(degrees, sign):
    rng = np.random.default_rng(3)
    location, root = rng.normal(size=4), rng.normal(size=(4, 6))
    found = posterior(location, root, degrees).prob_best(everyone(4), sign)[0]
    for arm in range(4):
        contrast = sign * (np.eye(4)[arm] - np.delete(np.eye(4), arm, axis=0))
        shape = contrast @ root @ root.T @ contrast.T
        gaps = stats.multivariate_t(shape=shape, df=min(degrees, 1e7), seed=1)
        assert found[arm] == pytest.approx(gaps.cdf(contrast @ location, maxpts=20_000), abs=3e-4)


def test_a_straight_line_is_best_at_one_end_and_twins_share():
    doses = np.array([0, 1, 2, 3, 3.0])
    line = posterior(0.5 * doses, np.column_stack([np.ones(5), doses]), 7)
    rising = stats.t.cdf(0.5, 7)
    assert line.prob_best(everyone(5))[0] == pytest.approx(
        [1 - rising, 0, 0, rising / 2, rising / 2], abs=2e-4
    )
    flat = stats.t.cdf(0.4 - 0.5, 7) - stats.t.cdf(-0.4 - 0.5, 7)
    assert line.prob_range_below(everyone(5), 1.2)[0] == pytest.approx(flat, abs=2e-4)


def test_every_comparison_agrees_with_draws():
    rng = np.random.default_rng(5)
    fitted = posterior(rng.normal(size=5), rng.normal(size=(5, 3)), 6)
    drawn, active = fitted.draw(Streams.of(1), 200_000)[0], np.array([[True, False, True, True, True]])
    assert fitted.prob_range_below(active, 3)[0] == pytest.approx(
        (np.ptp(drawn[:, active[0]], axis=1) < 3).mean(), abs=4e-3
    )
    benefit = (drawn[:, [2]] - drawn > 0.3).mean(axis=0) * active[0]
    assert fitted.prob_benefit(active, np.array([2]), 0.3, -1)[0] == pytest.approx(benefit, abs=4e-3)
    pair = np.array([[False, True, False, True, False]])
    wins = (drawn[:, 1] > drawn[:, 3]).mean()
    assert fitted.prob_best(pair)[0] == pytest.approx([0, wins, 0, 1 - wins, 0], abs=4e-3)
    assert fitted.quantile(0.9)[0] == pytest.approx(np.quantile(drawn, 0.9, axis=0), abs=0.05)


def test_a_flat_prior_gives_least_squares_even_far_from_zero():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = 2 * x + rng.normal(size=30)
    classical = stats.linregress(x, y)
    outcome = np.array([[*(y + 1e9), np.nan], [y[0], *[np.nan] * 30]])
    design = np.column_stack([np.ones(31), [*(x + 1e6), np.nan]])
    fitted = fit_linear(LinearPrior(np.zeros(2), np.zeros((0, 2))), design, outcome)
    slope = fitted.rewards(np.array([[0, 1.0]]))
    assert slope.proper.tolist() == [[True], [False]]
    assert slope.marginal.scale[0, 0] == pytest.approx(classical.stderr, rel=1e-5)
    assert (slope.mean()[0, 0], fitted.degrees[0]) == pytest.approx((classical.slope, 28), rel=1e-5)


def test_proper_priors_give_the_textbook_update():
    rng = np.random.default_rng(1)
    x, y, weights, mean = rng.normal(size=(9, 3)), rng.normal(size=9), rng.random(9), rng.normal(size=3)
    covariance = np.cov(rng.normal(size=(3, 8)))
    precision = np.linalg.inv(covariance)

    known = fit_linear(LinearPrior.known_noise(mean, covariance, 2), x, y[None], weights[None])
    expected = np.linalg.inv(precision + x.T * weights @ x / 4)
    assert known.root[0] @ known.root[0].T == pytest.approx(expected)
    assert known.location[0] == pytest.approx(expected @ (precision @ mean + x.T * weights @ y / 4))

    unknown = fit_linear(LinearPrior.normal_inverse_gamma(mean, covariance, 3, 5), x, y[None])
    location = np.linalg.solve(precision + x.T @ x, precision @ mean + x.T @ y)
    scale = 5 + (y @ y + mean @ precision @ mean - location @ (precision + x.T @ x) @ location) / 2
    sigma = unknown.draw(Streams.of(1), 5000)[1][0]
    assert unknown.location[0] == pytest.approx(location)
    assert stats.kstest(sigma**2, stats.invgamma(3 + 4.5, scale=scale).cdf).pvalue > 1e-3
