import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import bayesbandit as bb
from bayesbandit.core.streams import Streams
from bayesbandit.policies import indices, weights
from bayesbandit.policies.layout import SCORE
from bayesbandit.policies.limits import shares_within

ARMS = st.lists(st.tuples(st.integers(2, 300), st.floats(0, 1)), min_size=2, max_size=6)


def taught(policy, arms, model=None, **options):
    """An agent that has seen, for each arm, n rewards with about this share of ones."""
    agent = bb.Agent(len(arms), model or bb.BetaBernoulli(), policy, seed=1, **options)
    for arm, (n, share) in enumerate(arms):
        agent.observe([arm] * n, np.arange(n) < round(n * share))
    return agent


def shares(agent):
    return agent.probabilities().values[0]


def test_the_textbook_ucb1_scores():
    policy, tally = bb.UCB1(), np.array([[50, 5], [20, 3], [0, 0.0]])
    board = policy.init(1, 2)[0]
    indices.ucb1(policy.rule(bb.Normal().support, 1, False), tally, 100.0, board)
    assert board[SCORE] == pytest.approx([0.829, 1.957], abs=5e-4)


def kl_root(p, room, poisson, sign):
    divergence = lambda q: special.kl_div(p, q) + (0 if poisson else special.kl_div(1 - p, 1 - q))  # noqa: E731
    end = 0 if sign < 0 else 1e3 if poisson else 1
    return p if p == end else optimize.brentq(lambda q: min(divergence(q), 1e9) - room, p, end, xtol=1e-14)


@given(ARMS, st.sampled_from([1, -1]), st.booleans())
def test_index_policies_play_the_top_of_their_formula(arms, sign, poisson):
    n = np.array([count for count, _ in arms])
    mean, t = np.array([round(count * share) for count, share in arms]) / n, n.sum() + 1
    level = 1.2 * np.log(t)
    expected = {
        bb.UCB1(): sign * mean + np.sqrt(2 * np.log(t) / n),
        bb.UCBV(): sign * mean + np.sqrt(2 * mean * (1 - mean) * level / n) + 3 * level / n,
        bb.KLUCB(): sign
        * np.array([kl_root(p, np.log(t) / k, poisson, sign) for p, k in zip(mean, n, strict=True)]),
    }
    known = (
        stats.gamma(0.5 + n * mean, scale=1 / n) if poisson else stats.beta(1 + n * mean, 1 + n * (1 - mean))
    )
    expected |= {
        bb.BayesUCB(): sign * known.ppf(1 - 1 / t if sign > 0 else 1 / t),
        bb.LinUCB(2): sign * known.mean() + 2 * known.std(),
        bb.Greedy(): sign * known.mean(),
    }
    for policy, index in expected.items():
        agent = taught(
            policy, arms, bb.GammaPoisson() if poisson else None, better="higher" if sign > 0 else "lower"
        )
        assert shares(agent) @ index == pytest.approx(index.max(), abs=1e-7), policy


@given(ARMS, st.sampled_from([1, -1]))
def test_agents_and_trials_share_one_bayes_ucb(arms, sign):
    agent = taught(bb.BayesUCB(), arms, bb.Normal(sd=1, df=1), better="higher" if sign > 0 else "lower")
    index = weights.bayes_ucb_index(agent.posterior.arrays, sum(n for n, _ in arms) + 1, sign)[0]
    assert shares(agent) @ index == pytest.approx(index.max(), abs=1e-5)


@pytest.mark.parametrize(
    "policy", [bb.UCB1(), bb.UCBV(), bb.KLUCB(), bb.BayesUCB(), bb.LinUCB(), bb.Greedy()], ids=repr
)
def test_ties_break_at_random(policy):
    agent = taught(policy, [(40, 0.7), (40, 0.1), (40, 0.7)])
    assert shares(agent).tolist() == [0.5, 0, 0.5]
    assert 430 < (agent.choose_many(1000).arms == 0).sum() < 570


def test_ucb1_first_pulls_each_arm_once():
    agent = bb.Agent(6, bb.BetaBernoulli(), bb.UCB1(), seed=1)
    for _ in range(6):
        agent.update(agent.choose(), 1)
    assert sorted(agent.log.arm) == list(range(6))
    assert agent.log.probability.tolist() == pytest.approx([1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 1])


def test_epsilon_fixed_and_decaying():
    arms = [(49, 0.2), (50, 0.8)]
    assert shares(taught(bb.EpsilonGreedy(0.2), arms)) == pytest.approx([0.1, 0.9])
    assert shares(taught(bb.EpsilonGreedy(0.2, decay=10), arms)) == pytest.approx([0.01, 0.99])


def test_top_two_is_redrawing_until_another_arm_wins():
    agent = taught(bb.TopTwoThompson(0.3), [(20, 0.5), (20, 0.6), (20, 0.4)])
    winners = agent.posterior.arrays.draw(Streams.of(1), 100_000)[0].argmax(axis=1)
    leaders = np.bincount(winners) / len(winners)
    challengers = sum(
        leaders[arm] * np.bincount(winners[winners != arm], minlength=3) / (winners != arm).sum()
        for arm in range(3)
    )
    assert shares(agent) == pytest.approx(0.3 * leaders + 0.7 * challengers, abs=0.005)


def test_top_two_keeps_a_challenger_when_the_leader_is_sure():
    assert shares(taught(bb.TopTwoThompson(), [(3000, 0.9), (3000, 0.5), (3000, 0.1)])) == pytest.approx(
        [0.5, 0.5, 0], abs=1e-5
    )


@pytest.mark.parametrize(
    ("policy", "rate", "gamma"),
    [
        (bb.Exp3(100), lambda t: np.sqrt(2 * np.log(3) / 300), 0),
        (bb.Exp3IX(100), lambda t: np.sqrt(2 * np.log(3) / 300), 0.5),
        (bb.Exp3(), lambda t: np.sqrt(np.log(3) / (3 * t)), 0),
        (bb.Exp3IX(), lambda t: np.sqrt(np.log(3) / (3 * t)), 0.5),
    ],
)
def test_exp3_follows_the_textbook_recursion(policy, rate, gamma):
    agent, gains = bb.Agent(3, bb.Normal(), policy, seed=1), np.zeros(3)
    for t, reward in enumerate(np.random.default_rng(0).random(100), 1):
        decision, chances = agent.choose(), special.softmax(rate(t) * gains)
        assert decision.probability == pytest.approx(chances[decision.arm])
        agent.update(decision, reward)
        gains += 1 - (np.arange(3) == decision.arm) * (1 - reward) / (chances + gamma * rate(t))


def test_exp3_survives_losses_that_would_overflow():
    agent = bb.Agent(2, bb.BetaBernoulli(), bb.Exp3(10))
    agent.observe([0, 1], [0, 0], probabilities=[1e-7, 1 / (1e7 + 1)])
    assert shares(agent) == pytest.approx(special.softmax([0, -np.sqrt(np.log(2) / 10)]))


def test_a_policy_of_ones_own_needs_only_weights():
    class Softmax(bb.Policy):
        def weights(self, posterior, active, step, sign):
            return np.exp(5 * sign * posterior.mean())

    class Broken(bb.Policy):
        def weights(self, posterior, active, step, sign):
            return -posterior.mean()

    assert shares(taught(Softmax(), [(8, 0.5), (8, 1)])) == pytest.approx(special.softmax([2.5, 4.5]))
    with pytest.raises(bb.ModelError, match="0 or more"):
        taught(Broken(), [(8, 0.5), (8, 1)]).choose()


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.floats(0, 0.33), st.floats(0.34, 1))
def test_limits_hold_and_leave_the_free_arms_in_proportion(given_weights, floor, cap):
    favour = np.array([given_weights]) + 1e-9
    found = shares_within(favour, np.ones((1, 3), bool), np.full((1, 3), floor), np.full((1, 3), cap))[0]
    scale = optimize.brentq(lambda s: np.clip(np.exp(s) * favour, floor, cap).sum() - 1, -50, 50, xtol=1e-13)
    assert found == pytest.approx(np.clip(np.exp(scale) * favour[0], floor, cap), abs=1e-9)
