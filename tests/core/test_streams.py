import numpy as np
import pytest
from scipy import stats

from bayesbandit.core.assignment import assign
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams

SIZE = (400, 250)
STREAMS = Streams.of(7, SIZE[0])


def test_uniforms_are_numpys_philox():
    ours = Streams.of(123, 1, first=9).at(Purpose.OUTCOME, step=5).uniform(4, start=8)[0]
    # NumPy adds 1 to the counter before its first block.
    counter = (9 << 192 | 5 << 128 | 2 << 64) - 1
    raw = np.random.Philox(key=123 | int(Purpose.OUTCOME) << 64, counter=counter).random_raw(4)
    assert np.array_equal(ours, ((raw >> 12) + 0.5) / 2**52)


def test_a_replicate_does_not_depend_on_the_others():
    together = STREAMS.gamma(np.full(SIZE, 2.5))
    assert np.array_equal(STREAMS.take(np.array([17])).gamma(np.full((1, SIZE[1]), 2.5))[0], together[17])
    assert np.array_equal(STREAMS.uniform(7, start=6), STREAMS.uniform(13)[:, 6:])


def test_purposes_steps_and_parts_are_uncorrelated():
    others = [
        STREAMS.at(Purpose.OUTCOME),
        STREAMS.at(Purpose.INFERENCE, 1),
        STREAMS.part(0),
        STREAMS.part(0).part(0),
    ]
    correlation = np.corrcoef([streams.uniform(250).ravel() for streams in (STREAMS, *others)])
    assert np.abs(correlation - np.eye(5)).max() < 0.015


@pytest.mark.parametrize("shape", [0.05, 0.9, 1, 3.5, 1e6])
def test_gamma(shape):
    assert stats.kstest(STREAMS.gamma(np.full(SIZE, shape)).ravel(), stats.gamma(shape).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("a", "b"), [(0.2, 0.8), (5, 4), (3, 1e5)])
def test_beta(a, b):
    draws = STREAMS.beta(np.full(SIZE, a), np.full(SIZE, b))
    assert stats.kstest(draws.ravel(), stats.beta(a, b).cdf).pvalue > 1e-3


def fits(draws, distribution):
    """Kolmogorov's test, after spreading each count evenly over its step of the CDF."""
    spread = np.random.default_rng(0).random(draws.size)
    levels = distribution.cdf(draws.ravel() - 1) + spread * distribution.pmf(draws.ravel())
    return stats.kstest(levels, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(("n", "p"), [(1, 0.3), (27, 0.5), (28, 0.5), (500, 0.03), (500, 0.99), (1e6, 0.7)])
def test_binomial(n, p):
    assert fits(STREAMS.binomial(np.full(SIZE, n), p), stats.binom(int(n), p))


@pytest.mark.parametrize("mean", [0.01, 3, 13.9, 14, 80, 1e6])
def test_poisson(mean):
    assert fits(STREAMS.poisson(np.full(SIZE, mean)), stats.poisson(mean))


def test_multinomial_and_assignment_skip_arms_without_a_share():
    streams, shares = Streams.of(1, 50_000), np.tile([0, 0.1, 0, 0.6, 0.3, 0], (50_000, 1))
    counts = streams.multinomial(100, shares)
    assert (counts.sum(axis=1) == 100).all()
    assert not counts[:, [0, 2, 5]].any()
    assert fits(counts[:, 1], stats.binom(100, 0.1))
    assert assign(shares[:1], np.array([[0, 0.09, 0.11, 0.71, 1 - 2**-53]])).tolist() == [[1, 1, 3, 4, 4]]
