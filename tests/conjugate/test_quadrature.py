"""Quadrature against dense sums over SciPy's CDFs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from bayesbandit.conjugate.beta_bernoulli import BetaPosterior
from bayesbandit.conjugate.gamma_poisson import GammaPosterior
from bayesbandit.conjugate.normal import StudentPosterior

TOLERANCE = 1e-4
LEVELS = special.expit(np.linspace(-18, 18, 1500))


class Dense:
    """Sums over cells so fine that no arm, shifted or not, has more than about 0.6% of its mass in one."""

    def __init__(self, posterior, margin=0.0):
        self.posterior = posterior
        self.margin = margin
        self.arms = posterior.proper.shape[1]

    def cdfs(self, low, high=None):
        """CDFs at points given as x and, for Beta, as 1 − x too, since floats are too coarse near 1."""
        cdf = self.posterior.cdf(low[:, None]).T
        if high is None:
            return cdf
        mirrored = BetaPosterior(self.posterior.b, self.posterior.a).cdf(high[:, None]).T
        return np.where(low < high, cdf, 1 - mirrored)

    def tables(self):
        """Each arm's CDF at y and at y + margin."""
        m, posterior = self.margin, self.posterior
        levels = LEVELS[:: 1 if self.arms < 10 else 5, None]
        x = posterior.quantile(levels).ravel()
        if not isinstance(posterior, BetaPosterior):
            y = np.unique(np.concatenate([x, x - m, [-np.inf, np.inf]]))
            y = np.insert(y, np.arange(2, len(y) - 1), (y[1:-2] + y[2:-1]) / 2)
            return self.cdfs(y), self.cdfs(y + m)
        rest = BetaPosterior(posterior.b, posterior.a).quantile(levels).ravel()
        with np.errstate(invalid="ignore", divide="ignore"):
            u = np.concatenate([np.log(v / (1 - m - v)) for v in (x, x - m)])
            u = np.concatenate([u, *(-np.log(v / (1 - m - v)) for v in (rest, rest - m))])
        u = np.unique(u[np.isfinite(u)])
        u = np.unique(np.concatenate([u, (u[1:] + u[:-1]) / 2, [-np.inf, np.inf]]))
        y, gap = (1 - m) * special.expit(u), (1 - m) * special.expit(-u)
        ones = np.ones((self.arms, 1))
        return np.hstack([self.cdfs(y, gap + m), ones]), np.hstack([self.cdfs(y + m, gap), ones])

    @staticmethod
    def against_others(cdf, factor):
        middle = np.maximum((factor[:, 1:] + factor[:, :-1]) / 2, 1e-30)
        return (np.diff(cdf) * middle.prod(axis=0) / middle).sum(axis=1)

    def best(self):
        cdf, _ = self.tables()
        return self.against_others(cdf, cdf), self.against_others(cdf, 1 - cdf)

    def exceeds_and_range(self):
        """P(arm j − arm i > margin) by (i, j), and P(range < margin)."""
        cdf, shifted = self.tables()
        exceeds = np.diff(cdf) @ (1 - (shifted[:, 1:] + shifted[:, :-1]) / 2).T
        if not isinstance(self.posterior, BetaPosterior):
            return exceeds, self.against_others(cdf, shifted - cdf).sum()
        inside = self.against_others(cdf[:, :-1], (shifted - cdf)[:, :-1]).sum()
        return exceeds, inside + (1 - cdf[:, -2]).prod()


def worst_error(posterior, margin):
    everyone, first = np.ones_like(posterior.proper), np.array([0])
    highest, lowest = Dense(posterior).best()
    exceeds, within = Dense(posterior, margin).exceeds_and_range()
    errors = [
        posterior.prob_best(everyone)[0] - highest,
        posterior.prob_best(everyone, -1)[0] - lowest,
        posterior.prob_benefit(everyone, first, margin)[0, 1:] - exceeds[0, 1:],
        posterior.prob_benefit(everyone, first, margin, -1)[0, 1:] - exceeds[1:, 0],
    ]
    if margin > 0:
        errors.append(posterior.prob_benefit(everyone, first, -margin)[0, 1:] - (1 - exceeds[1:, 0]))
        errors.append(posterior.prob_range_below(everyone, margin) - within)
    return np.abs(np.concatenate(errors)).max()


def row(values):
    return np.array([values], float)


sizes = st.sampled_from([0, 1, 2, 5, 10, 30, 100, 1000, 30_000, 1_000_000])
rates = st.sampled_from([0, 1e-4, 0.03, 0.3, 0.31, 0.5, 0.97, 0.9999, 1]) | st.floats(0, 1)
margins = st.sampled_from([0.0, 1e-4, 0.01, 0.05, 0.2, 0.5, 0.95])


@given(
    st.lists(st.tuples(sizes, rates), min_size=2, max_size=4),
    st.sampled_from([(1, 1), (0.2, 0.8), (0.5, 0.5), (0.05, 0.05), (30, 70)]),
    margins,
)
def test_beta(arms, prior, margin):
    n, events = row([n for n, _ in arms]), row([round(n * rate) for n, rate in arms])
    assert worst_error(BetaPosterior(prior[0] + events, prior[1] + n - events), margin) < TOLERANCE


@given(
    st.lists(st.tuples(sizes, rates), min_size=2, max_size=4),
    st.sampled_from([(0.5, 0.01), (0.1, 0.1), (2, 1)]),
    st.sampled_from([0.1, 1, 100]),
    margins,
)
def test_gamma(arms, prior, unit, margin):
    n, total = row([n for n, _ in arms]), row([round(n * rate * unit) for n, rate in arms])
    assert worst_error(GammaPosterior(prior[0] + total, prior[1] + n), margin * unit) < TOLERANCE


@given(
    st.lists(st.tuples(sizes, rates, st.floats(0.1, 10)), min_size=2, max_size=4),
    st.sampled_from([1e-6, 1, 1e6]),
    margins,
)
def test_student(arms, unit, margin):
    n, location, sd = (row(column) for column in zip(*arms, strict=True))
    posterior = StudentPosterior(unit * (1000 + location), unit * sd / np.sqrt(n + 2), n + 1)
    assert worst_error(posterior, margin * unit) < TOLERANCE


@pytest.mark.parametrize(("size", "rate", "margin"), [(0, 0, 0.9), (20, 0.03, 0.25), (300, 0.4, 0.12)])
def test_fifty_arms(size, rate, margin):
    rng = np.random.default_rng(1)
    n = rng.integers(size // 2, size + 1, (1, 50)).astype(float)
    events = rng.binomial(n.astype(int), rate)
    assert worst_error(BetaPosterior(1.0 + events, 1 + n - events), margin) < TOLERANCE


def test_five_outcomes_beside_a_million():
    assert worst_error(BetaPosterior(row([2.2, 300_000.2]), row([3.8, 700_000.8])), 0.05) < TOLERANCE


def test_giles_leukaemia_trial():
    """Giles et al. 2003: 10 of 18 against 5 of 11 remissions."""
    posterior, both, first = BetaPosterior(row([11, 6]), row([9, 7])), np.ones((1, 2), bool), np.array([0])
    assert posterior.prob_benefit(both, first, sign=-1)[0, 1] == pytest.approx(0.6953, abs=5e-5)
    assert posterior.prob_benefit(both, first, 0.2)[0, 1] == pytest.approx(0.0486, abs=5e-5)


def test_priors_too_extreme_for_floats_follow_the_closed_form():
    """For Beta(aᵢ, 1), P(i is highest) is aᵢ / Σ a."""
    a = row([0.001, 0.003, 0.016])
    best = BetaPosterior(a, np.ones_like(a)).prob_best(np.ones((1, 3), bool))
    assert best == pytest.approx(a / a.sum(), abs=TOLERANCE)


def test_inactive_arms_are_left_out():
    three = BetaPosterior(row([5, 50, 7]), row([5, 2, 4])).prob_best(np.array([[True, False, True]]))
    two = BetaPosterior(row([5, 7]), row([5, 4])).prob_best(np.ones((1, 2), bool))
    assert three[0] == pytest.approx([two[0, 0], 0, two[0, 1]])


@pytest.mark.parametrize(("a", "b"), [(20.2, 0.8), (0.2, 11.8), (1, 1)])
def test_the_range_of_two_hundred_like_arms(a, b):
    """It is k ∫ (F(F⁻¹(u) + margin) − u)^(k − 1) du, and each arm's neglected tails add up in it."""
    one, edges = BetaPosterior(row([a]), row([b])), special.expit(np.linspace(-20, 20, 96_001))
    u, margin = (edges[1:] + edges[:-1]) / 2, np.ptp(one.quantile(np.array([0.003, 0.997])))
    exact = 200 * np.diff(edges) @ (one.cdf(one.quantile(u) + margin)[0] - u) ** 199
    many = BetaPosterior(np.full((1, 200), float(a)), np.full((1, 200), float(b)))
    assert many.prob_range_below(np.ones((1, 200), bool), margin)[0] == pytest.approx(exact, abs=TOLERANCE)
