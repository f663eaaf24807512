"""The rules of one look, on posteriors whose probabilities are clear."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbandit as bb
from bayesbandit.conjugate.beta_bernoulli import BetaPosterior
from bayesbandit.core.data import Summaries
from bayesbandit.trial.look import starting_state, take_look
from bayesbandit.trial.state import Fate, Stop


def look_at(plan, events, n=1000, state=None):
    events = np.array([events], float)
    count = np.broadcast_to(np.array(n, float), events.shape)
    return take_look(
        plan, state or starting_state(plan), BetaPosterior(1 + events, 1 + count - events), count
    )


def fates(state):
    return [Fate(fate).name.lower() for fate in state.fate[0]]


def test_without_a_control_losers_drop_and_the_rest_go_on(design):
    _, state = look_at(design(), [300, 500, 505])
    assert (fates(state), state.stop[0]) == (["inferior", "none", "none"], Stop.RUNNING)
    assert state.shares[0, 0] == 0


def test_lower_is_better_mirrors_higher(design):
    _, state = look_at(design(outcome={"kind": "binary", "better": "lower"}), [300, 500, 505])
    assert (state.stop[0], state.selected[0]) == (Stop.SUPERIORITY, 0)


def test_dropping_alone_can_crown_a_winner(design):
    _, state = look_at(design(stopping={"superiority": 1, "inferiority": 0.01}), [300, 300, 500])
    assert fates(state) == ["inferior", "inferior", "superior"]


def test_thresholds_of_one_and_zero_never_fire(design):
    _, state = look_at(design(stopping={"superiority": 1, "inferiority": 0}), [0, 0, 1000])
    assert (fates(state), state.stop[0]) == (["none"] * 3, Stop.RUNNING)


def test_equivalence_among_all(design):
    _, state = look_at(design(stopping={"equivalence": {"probability": 0.9, "margin": 0.1}}), [500, 502, 501])
    assert (state.stop[0], state.selected[0]) == (Stop.EQUIVALENCE, 1)


@pytest.mark.parametrize(
    ("winner", "active", "control", "stop"),
    [
        ("stop", [1, 1, 1], 0, Stop.SUPERIORITY),
        ("graduate", [1, 1, 0], 0, Stop.RUNNING),
        ("promote", [0, 0, 1], 2, Stop.SUPERIORITY),
    ],
)
def test_what_becomes_of_a_winner(design, winner, active, control, stop):
    _, state = look_at(design(control="A", stopping={"winner": winner}), [300, 310, 500])
    assert (state.active[0].tolist(), state.control[0], state.stop[0]) == (active, control, stop)
    assert fates(state)[2] == "superior"


def test_of_two_certain_winners_the_stronger_is_promoted(design):
    _, state = look_at(design(control="A", stopping={"winner": "promote"}), [100, 500, 510])
    assert (state.control[0], state.active[0].tolist()) == (2, [False, True, True])


def test_rules_for_the_first_control_lapse(design):
    futility = {"probability": 0.9, "margin": 0.1}
    for only, stop in ((True, Stop.RUNNING), (False, Stop.SUPERIORITY)):
        stopping = {"winner": "promote", "futility": futility | {"first_control_only": only}}
        assert look_at(design(control="A", stopping=stopping), [100, 500, 510])[1].stop[0] == stop


def test_the_first_control_alone_is_selected_but_not_superior(design):
    _, state = look_at(
        design(control="A", stopping={"futility": {"probability": 0.9, "margin": 0.1}}), [500, 300, 500]
    )
    assert (fates(state), state.stop[0], state.selected[0]) == (
        ["none", "inferior", "futile"],
        Stop.FUTILITY,
        0,
    )


def test_an_arm_is_kept_until_it_has_its_minimum(design):
    plan = design(control="A", stopping={"min_per_arm": 50})
    assert fates(look_at(plan, [500, 0, 0], n=[1000, 49, 50])[1]) == ["none", "none", "inferior"]


def test_baskets_close_one_by_one(design):
    _, state = look_at(design(stopping={"bar": 0.3}), [200, 305, 400])
    assert (fates(state), state.shares[0].tolist()) == (["inferior", "none", "superior"], [0, 1, 0])


def test_nothing_happens_on_an_improper_posterior(design):
    plan = design(outcome={"kind": "normal", "better": "higher"})
    count = np.array([[50.0, 50, 1]])
    posterior = bb.Normal().update(Summaries(count, count * [0, 100, 5], np.array([[49.0, 49, 0]])))
    decision, state = take_look(plan, starting_state(plan), posterior, count)
    assert not decision.ready[0]
    assert state.shares[0] == pytest.approx([1 / 3] * 3)


def test_a_look_leaves_its_state_untouched(design):
    state = starting_state(plan := design())
    look_at(plan, [300, 300, 500], state=state)
    assert state.active.all()
    assert not state.fate.any()


def shares(design, events=(480, 500, 510), control=None, **allocation):
    plan = design(control=control, allocation=allocation, stopping={"superiority": 1, "inferiority": 0})
    return look_at(plan, events)[1].shares[0]


def test_allocation_rules(design):
    draws = np.random.default_rng(0).beta([481, 501, 511], [521, 501, 491], (400_000, 3))
    p = np.bincount(draws.argmax(axis=1)) / len(draws)
    top_two = [p[i] * (0.5 + 0.5 * sum(p[j] / (1 - p[j]) for j in range(3) if j != i)) for i in range(3)]
    for settings, weights in (
        ({"power": 1}, p),
        ({}, p**0.5),
        ({"power": "n/2N"}, p ** (3000 / 360)),
        ({"rule": "exploration"}, p * (1 - p)),
        ({"rule": "top-two"}, np.array(top_two)),
        ({"power": 1, "control": "match"}, p[[2, 1, 2]]),
    ):
        control = "A" if "control" in settings else None
        plan = design(
            control=control, allocation={"min": 0} | settings, stopping={"superiority": 1, "inferiority": 0}
        )
        assert look_at(plan, [480, 500, 510])[1].shares[0] == pytest.approx(
            weights / weights.sum(), abs=0.004
        )
    assert shares(design, rule="bayes-ucb", min=0.1) == pytest.approx([0.1, 0.1, 0.8])
    assert shares(design, rule="fixed", shares={"A": 2, "B": 1, "C": 1}) == pytest.approx([0.5, 0.25, 0.25])
    assert shares(design, (0, 0, 1000)) == pytest.approx([0.4 / 3, 0.4 / 3, 1 - 0.8 / 3])


def test_a_control_keeps_its_share(design):
    for rule, share in (("sqrt", 1 / (1 + 2**0.5)), (0.9, 0.9)):
        assert look_at(design(control="A", allocation={"control": rule}), [500, 500, 510])[1].shares[
            0, 0
        ] == pytest.approx(share)


def test_rescaled_limits_stretch_as_arms_drop(design):
    stopping = {"inferiority": 1e-4, "superiority": 1}
    _, state = look_at(
        design(allocation={"power": 1, "min": 0.2, "rescale": True}, stopping=stopping), [0, 470, 520]
    )
    assert state.shares[0] == pytest.approx([0, 0.3, 0.7])


@given(
    st.lists(st.integers(0, 30), min_size=4, max_size=4),
    st.sampled_from(["thompson", "top-two", "exploration", "bayes-ucb"]),
    st.sampled_from([None, "match", "none", "sqrt"]),
    st.floats(0.01, 0.2),
    st.floats(0.5, 1),
)
def test_limits_always_hold(events, rule, control, floor, cap):
    plan = bb.Design(
        arms=list("ABCD"),
        control=control and "A",
        outcome={"kind": "binary", "better": "higher"},
        looks={"observed": [120, 240]},
        allocation={"rule": rule, "min": floor, "max": cap, "control": control},
    )
    _, state = look_at(plan, events, n=30)
    active = state.shares[state.active] if state.stop[0] == Stop.RUNNING else None
    assert state.shares.sum() == pytest.approx(0 if active is None else 1)
    assert active is None or floor - 1e-12 <= active.min() <= active.max() <= cap + 1e-12


@pytest.mark.parametrize("better", ["higher", "lower"])
@pytest.mark.parametrize(
    ("events", "n", "more", "prior"),
    [
        ([30, 38], 100, 100, 1),
        ([1, 4], 60, 60, 1),
        ([0, 0], 5, 150, 0.2),
        ([9, 3], 20, 2, 1),
        ([40, 37], 40, 90, 0.2),
        ([0, 12], 12, 1, 1),
    ],
)
def test_predictive_probability_is_the_exact_sum(design, events, n, more, prior, better):
    plan = design(
        arms=["A", "B"],
        control="A",
        outcome={"kind": "binary", "better": better},
        looks={"observed": [2 * n, 2 * (n + more)]},
        stopping={"superiority": [1, 0.975], "predictive": {"futility": 0.05}},
    )
    a, b = prior + np.array([events], float), prior + n - np.array([events], float)
    added = np.indices((more + 1, more + 1)).reshape(2, -1).T
    final = BetaPosterior(a + added, b + more - added).prob_best(np.ones(added.shape, bool), plan.sign)
    exact = stats.betabinom.pmf(added, more, a, b).prod(axis=1) @ (final[:, 1] > 0.975)
    decision, state = take_look(plan, starting_state(plan), BetaPosterior(a, b), np.full((1, 2), n))
    assert decision.probabilities["predictive"][0, 1] == pytest.approx(exact, abs=1e-5)
    assert (state.stop[0] == Stop.FUTILITY) == (exact < 0.05)


def test_predictive_probability_of_one_arm_against_a_bar(design):
    stopping = {"bar": 0.2, "superiority": [1, 0.95], "predictive": {"futility": 0.05}}
    plan, added = design(arms=["A"], looks={"observed": [20, 40]}, stopping=stopping), np.arange(21)
    for events in range(21):
        wins = stats.beta.sf(0.2, 1 + events + added, 41 - events - added) > 0.95
        exact = stats.betabinom.pmf(added, 20, 1 + events, 21 - events) @ wins
        chance = look_at(plan, [events], n=20)[0].probabilities["predictive"][0, 0]
        assert chance == pytest.approx(exact, abs=1e-5)


def test_a_strong_prior_leaves_less_to_be_learnt(design):
    """With a prior worth 900 outcomes, the last 50 cannot move the mean far."""
    prior = {"mean": 0.03, "weight": 900, "sd": 1, "df": 1e6}
    plan = design(
        arms=["A"],
        outcome={"kind": "normal", "better": "higher"},
        model={"prior": prior},
        looks={"observed": [50, 100]},
        stopping={"bar": 0, "superiority": [1, 0.9], "predictive": {"futility": 0.05}},
    )
    count = np.array([[50.0]])
    posterior = bb.Normal(**prior).update(Summaries(count, 0.03 * count, count - 1))
    exact = stats.norm.sf(stats.norm.ppf(0.9) / 1000**0.5, 0.03, (1 / 950 - 1 / 1000) ** 0.5)
    decision, _ = take_look(plan, starting_state(plan), posterior, count)
    assert decision.probabilities["predictive"][0, 0] == pytest.approx(exact, abs=1e-3)


def test_own_rules(design):
    plan = design(
        allocation={"source": lambda mean: mean**2, "min": 0},
        stopping={"superiority": 1, "inferiority": 0, "source": lambda mean, look: -1 * (mean < 0.1 * look)},
    )
    _, state = look_at(plan, [50, 200, 400])
    assert state.shares[0] == pytest.approx([0, 0.2, 0.8], abs=0.002)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda means: means, "Did you mean 'mean'"),
        (lambda mean: -mean, "negative"),
        (lambda: [1, 2], "by \\(trial, arm\\)"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_mistakes_in_own_rules_are_named(design, rule, message):
    with pytest.raises(bb.InputError, match=message):
        look_at(design(allocation={"source": rule}), [500, 500, 500])
