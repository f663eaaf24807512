"""What must hold of every valid design, tried on random mixtures of features and at awkward sizes."""

import json

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bayesbandit as bb
from bayesbandit.cli.output import print_json
from bayesbandit.core.data import Summaries
from bayesbandit.core.errors import DesignError
from bayesbandit.trial.look import take_look
from bayesbandit.trial.modelling import fit_for_look
from bayesbandit.trial.share_limits import share_limits
from bayesbandit.trial.state import Stop

# Small trials give probabilities such as exactly 0.9, where rounding would decide a strict comparison.
MARGIN_RULE = {"probability": 0.7071, "margin": 0.15}


@st.composite
def designs(draw):
    random = draw(st.randoms(use_true_random=True))

    def pick(*options):
        return random.choice(options)

    def sometimes(**keys):
        return {key: value for key, value in keys.items() if random.random() < 0.3}

    kind, reference = pick("binary", "normal", "count"), pick("control", "control", "bar", "none")
    arms = list("ABCDE")[: random.randint(1 if reference == "bar" else 2, 5)]
    counts = np.cumsum([pick(1, 2, 15, 40) for _ in range(pick(1, 2, 4))]).tolist()
    calendar = {"accrual": 10, **sometimes(delay=pick(2, {"mean": 2, "sd": 2}))}
    looks, timing = pick(
        ({"observed": counts}, {}),
        ({"observed": counts, "lag": pick(1, 20)}, {}),
        ({"observed": counts, "randomised": [count + 7 for count in counts]}, {}),
        ({"observed": counts}, calendar),
        ({"times": [count / 10 for count in counts], "max": 60}, calendar),
        ({"events": counts, "max": 2 * counts[-1]} if kind == "binary" else {"observed": counts}, calendar),
    )
    stopping = {"superiority": pick(0.8123, 0.9753, 1), **sometimes(inferiority=0.0513, min_per_arm=5)}
    allocation = {"rule": pick("thompson", "thompson", "equal", "top-two", "exploration", "bayes-ucb")}
    allocation |= sometimes(power=pick(0, 1, "n/2N"), min=0.1, max=0.7, rescale=True, blocks=pick(5, 12))
    keys = {"model": ({"source": "poisson"} if kind == "count" else {}) | sometimes(adjust="period")}
    predictive = {"predictive": {"success": 0.9123, "futility": 0.1123}}
    if reference == "control":
        keys["control"] = pick(*arms)
        allocation |= sometimes(control=pick("sqrt", "none", 0.4))
        stopping |= {"winner": pick("stop", "graduate", "promote")}
        stopping |= sometimes(equivalence=MARGIN_RULE, futility=MARGIN_RULE)
        stopping |= pick({}, {}, predictive, {"noninferiority": MARGIN_RULE})
        keys |= sometimes(platform={"opens_after_look": {arms[-1]: pick(1, 2)}})
    elif reference == "bar":
        stopping |= {"bar": 0.5} | sometimes(**predictive)
    else:
        stopping |= sometimes(equivalence=MARGIN_RULE)
    means = (0, 0.3, 0.3, 0.5, 0.7, 1, {"distribution": "uniform", "low": 0.2, "high": 0.8})
    scenario = {"mean": {arm: pick(*means) for arm in arms}, **timing}
    scenario |= {"sd": 0.5} if kind == "normal" else {}
    scenario |= sometimes(
        dropout=0.3,
        drift=pick("automatic", {"size": 1, "scale": "link", "shape": "step"}),
        covariates={"age": {"distribution": "normal", "effect": 0.5}},
    )
    try:
        return bb.Design(
            arms=arms,
            outcome={"kind": kind, "better": pick("higher", "lower")},
            looks=looks,
            allocation=allocation,
            stopping=stopping,
            scenarios={"s": scenario},
            **keys,
        )
    except DesignError:
        assume(False)


def estimates(figures, prefix, names):
    return sum(figures[f"{prefix}{name}"].estimate for name in names)


@settings(max_examples=60)
@given(design=designs(), replicates=st.sampled_from([1, 12]))
def test_figures_add_up(design, replicates, capsys):
    results = bb.simulate(design, replicates, 1, scenario="s", workers=1)
    print_json(results.to_dict() | {"findings": results.findings(), "history": results.looks_of(0)})
    assert json.loads(capsys.readouterr().out)["scenarios"]["s"]["mean_size"]["estimate"] <= design.looks.size
    figures, reasons = results["s"], [reason.name.lower() for reason in list(Stop)[1:]]
    assert estimates(figures, "prob_", reasons) == pytest.approx(1)
    assert sum(look["prob_stop"].estimate for look in figures["looks"]) == pytest.approx(1)
    arms = figures["arms"].values()
    assert sum(arm["mean_size"].estimate for arm in arms) == pytest.approx(figures["mean_size"].estimate)
    assert sum(arm["prob_selected"].estimate for arm in arms) <= 1 + 1e-12
    alone = [arm["randomised"] for arm in results.looks_of(replicates - 1)[-1]["arms"].values()]
    assert results.arrays()["size"][-1].tolist() == alone


@settings(max_examples=60)
@given(designs())
def test_shares_keep_their_limits_and_closed_arms_get_nobody(design):
    job = bb.simulate(design, 1, 2, scenario="s", workers=1).scenarios["s"].job
    so_far = np.zeros((12, len(design.arms)))
    for step in job.steps(0, 12):
        state = step.before
        floor, cap = share_limits(design, state.active, state.control)
        assert state.shares.sum(axis=1) == pytest.approx(1)
        assert (state.shares >= floor * state.active - 1e-9).all()
        assert (state.shares <= cap * state.active + 1e-9).all()
        count = step.cohort.totals(np.arange(len(step.trials)))[0]
        assert (count >= so_far[step.trials]).all()
        assert (count == so_far[step.trials])[~state.active].all()
        assert (step.observed <= count).all()
        if design.looks.counts:
            due = step.observed.sum(axis=1) == design.looks.counts[state.looks_taken]
            assert due.all() or design.scenarios["s"].dropout
        so_far[step.trials] = count


@settings(max_examples=60)
@given(designs().filter(lambda design: design.outcome.kind != "count"))
def test_mirrored_outcomes_give_the_same_decisions(design):
    """Each outcome y becomes 1 − y, which leaves a bar of 0.5 where it is."""
    mirror = design.replace(outcome={"better": "lower" if design.sign > 0 else "higher"})
    job = bb.simulate(design, 1, 3, scenario="s", workers=1).scenarios["s"].job
    for step in job.steps(0, 12):
        data, look = step.cohort.known(), step.before.looks_taken
        mirrored = Summaries(data.count, data.count - data.total, data.spread)
        posterior = fit_for_look(mirror, job.model, mirrored, step.streams, look=look)
        decision, after = take_look(mirror, step.before, posterior, step.observed, step.decision.ready)
        for name, chance in step.decision.probabilities.items():
            np.testing.assert_allclose(decision.probabilities[name], chance, atol=2e-3)
        # Between arms with the same data, rounding picks the one to promote.
        same = after.control == step.after.control
        assert same.all() or design.outcome.kind == "binary"
        np.testing.assert_array_equal(after.fate[same], step.after.fate[same])
        np.testing.assert_array_equal(after.stop[same], step.after.stop[same])
        np.testing.assert_allclose(after.shares[same], step.after.shares[same], atol=0.02)
