"""Operating characteristics against adaptr, published tables and classical formulas."""

import json

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.modelling import model_for
from bayesbandit.trial.world_building import build_world

DESIGNS = [
    "five_arm_normal_control",
    "four_arm_control",
    "four_arm_lag",
    "three_arm_normal",
    "two_arm_null",
    "two_arm_softened",
]
NEVER_STOP = {"superiority": 1, "inferiority": 0}


def assert_agrees(ours, theirs):
    for key, value in theirs.items():
        if isinstance(value, dict) and "estimate" in value:
            assert abs(ours[key].estimate - value["estimate"]) <= 4 * np.hypot(
                ours[key].mcse, value["mcse"]
            ), key
        elif isinstance(value, dict):
            assert_agrees(ours[key], value)


@pytest.mark.parametrize("name", DESIGNS)
def test_agrees_with_adaptr(shared, name):
    path = shared(f"reference/designs/{name}.toml")
    ours = bb.simulate(path, 10_000, seed=1, scenario="reference")["reference"]
    assert_agrees(ours, json.loads(path.with_suffix(".json").read_text()))


@pytest.mark.parametrize(
    ("allocation", "level", "with_drift", "power"),
    [
        ({"rule": "equal"}, 0.082, 0.084, 0.67),
        # The table has 0.187 with drift, from a coarse grid. The same rules in plain NumPy give 0.190 with 50
        # points and 0.202 with 400, each ± 0.004.
        ({"control": "none"}, 0.068, 0.202, 0.67),
        ({}, 0.080, 0.082, 0.78),
    ],
)
def test_four_arm_table(design, allocation, level, with_drift, power):
    """From 6,000 trials in plain NumPy, good to 0.015 on error rates and 0.025 on power."""
    scenarios = {
        "level": {"mean": 0.3},
        "drift": {"mean": 0.3, "drift": 0.25},
        "power": {"mean": {"A": 0.3, "B": 0.3, "C": 0.3, "D": 0.4}},
    }
    plan = design(
        arms=list("ABCD"),
        control="A",
        looks={"every": 200, "max": 1200},
        allocation=allocation,
        scenarios=scenarios,
    )
    results = bb.simulate(plan, 10_000, seed=1, scenario=list(scenarios))
    assert results["level"]["type_one_error"].estimate == pytest.approx(level, abs=0.015)
    assert results["drift"]["type_one_error"].estimate == pytest.approx(with_drift, abs=0.015)
    assert results["power"]["power"].estimate == pytest.approx(power, abs=0.025)


def z_test_rejections(design, allocation, drift, replicates=6000):
    """The share of two-sided 5% tests that reject: pooled, and stratified by period (Mantel-Haenszel)."""
    plan = design(
        arms=["A", "B"],
        looks={"every": 20, "max": 200},
        allocation=allocation,
        stopping=NEVER_STOP,
        scenarios={"s": {"mean": 0.25, "drift": drift}},
    )
    model = model_for(plan)
    *_, last = TrialJob(plan, model, build_world(plan, model, "s", plan.scenarios["s"]), 1, True).steps(
        0, replicates
    )

    def rejects(periods):
        arm, outcome = (
            values.reshape(replicates, periods, -1) for values in (last.cohort.arm, last.cohort.outcome)
        )
        n, share, rate = arm.shape[2], arm.mean(axis=2), outcome.mean(axis=2)
        excess = ((arm * outcome).sum(axis=2) - n * share * rate).sum(axis=1)
        variance = (n * n / (n - (periods > 1)) * share * (1 - share) * rate * (1 - rate)).sum(axis=1)
        return np.mean(excess**2 > 1.96**2 * variance)

    return rejects(1), rejects(10)


@pytest.mark.parametrize(
    ("allocation", "expected"),
    [
        ({"rule": "equal"}, (0.049, 0.050, 0.049)),
        ({"power": 1, "min": 0}, (0.072, 0.312, 0.092)),
        ({"power": 0.5, "min": 0}, (0.062, 0.167, 0.074)),
        ({"power": 1, "min": 0.2}, (0.050, 0.132, 0.052)),
    ],
)
def test_drift_table(design, allocation, expected):
    """From 20,000 trials in plain NumPy."""
    ours = np.array(
        [z_test_rejections(design, allocation, 0)[0], *z_test_rejections(design, allocation, 0.25)]
    )
    error = np.sqrt(ours * (1 - ours) * (1 / 6000 + 1 / 20_000))
    assert (np.abs(ours - expected) < 4 * error).all(), ours


def two_normal_arms(run, difference, looks, superiority, replicates=40_000):
    return run(
        {"mean": {"A": 0, "B": difference}, "sd": 1},
        replicates,
        arms=["A", "B"],
        control="A",
        outcome={"kind": "normal", "better": "higher"},
        looks={"observed": looks},
        stopping={"superiority": superiority, "inferiority": 0},
    )["s"]


def test_classical_power(run):
    power = two_normal_arms(run, 0.125, [2000], 0.975)["power"]
    assert power.estimate == pytest.approx(stats.norm.cdf(0.125 * np.sqrt(500) - 1.96), abs=4 * power.mcse)


def test_pocock_boundary(run):
    """Pocock 1977: five looks at z = 2.413 spend a one-sided 2.5%."""
    error = two_normal_arms(run, 0, [1000, 2000, 3000, 4000, 5000], stats.norm.cdf(2.413))["type_one_error"]
    assert error.estimate == pytest.approx(0.025, abs=4 * error.mcse)


def test_bias_rmse_and_coverage_of_a_fixed_design(run):
    arm = two_normal_arms(run, 1, [400], 1)["arms"]["B"]
    assert arm["bias"].estimate == pytest.approx(0, abs=4 * arm["bias"].mcse)
    assert arm["rmse"].estimate == pytest.approx(200**-0.5, abs=4 * arm["rmse"].mcse)
    assert arm["coverage"].estimate == pytest.approx(0.95, abs=4 * arm["coverage"].mcse)


def test_textbook_regret(run):
    """Pulls of 25, 50 and 25 on means 0.3, 0.5 and 0.4 lose 7.5."""
    allocation = {"rule": "fixed", "shares": {"A": 1, "B": 2, "C": 1}, "blocks": 4}
    results = run(
        {"mean": {"A": 0.3, "B": 0.5, "C": 0.4}}, 50, looks={"observed": [100]}, allocation=allocation
    )
    assert results["s"]["regret"].estimate == pytest.approx(7.5)


def test_assurance_matches_the_normal_formula(run):
    figure = run(
        {"mean": {"A": 0, "B": {"distribution": "normal", "mean": 0.1, "sd": 0.1}}, "sd": 1},
        20_000,
        arms=["A", "B"],
        control="A",
        outcome={"kind": "normal", "better": "higher"},
        looks={"observed": [1600]},
        stopping={"superiority": 0.975},
    )["s"]["prob_any_superior"]
    assert figure.estimate == pytest.approx(
        stats.norm.cdf((0.1 - 1.96 * 0.05) / np.hypot(0.1, 0.05)), abs=4 * figure.mcse
    )


def test_noninferiority_has_its_level_at_the_margin(design):
    plan = design(
        arms=["A", "B"],
        control="A",
        outcome={"kind": "binary", "better": "lower"},
        looks={"observed": [2000]},
        stopping={"noninferiority": {"probability": 0.975, "margin": 0.05}},
        scenarios={"same": {"mean": 0.2}},
    )
    results = bb.simulate(plan, 20_000, seed=1, scenario=["same", "null_margin"])
    assert results["null_margin"]["arms"]["B"]["truth"] == pytest.approx(0.25)
    assert results["null_margin"]["false_noninferiority"].estimate == pytest.approx(0.025, abs=0.004)
    power = stats.norm.cdf(0.05 / np.sqrt(2 * 0.16 / 1000) - 1.96)
    assert results["same"]["noninferiority_power"].estimate == pytest.approx(power, abs=0.012)


@pytest.mark.parametrize(
    ("changes", "name", "figure"),
    [
        ({"stopping": {"bar": 0.2, "superiority": 0.975}}, "null_drift", "type_one_error"),
        (
            {"control": "A", "stopping": {"noninferiority": {"probability": 0.975, "margin": 0.1}}},
            "null_margin_drift",
            "false_noninferiority",
        ),
    ],
)
def test_a_null_stays_on_its_border_under_drift(design, changes, name, figure):
    plan = design(arms=["A", "B"], looks={"observed": [2000]}, scenarios={"s": {"mean": 0.3}}, **changes)
    figures = bb.simulate(plan, 3000, 1, scenario=name)[name]
    assert figures["arms"]["B"]["truth"] == pytest.approx(0.2)
    assert 0.015 < figures[figure].estimate < (0.035 if plan.control else 0.06)


def test_one_basket_matches_the_binomial(run):
    figures = run(
        {"mean": 0.4},
        20_000,
        arms=["A"],
        looks={"observed": [30]},
        stopping={"bar": 0.2, "superiority": 0.95},
    )
    events = np.arange(31)
    exact = stats.binom.pmf(events, 30, 0.4)[stats.beta.sf(0.2, 1 + events, 31 - events) > 0.95].sum()
    assert figures["s"]["power"].estimate == pytest.approx(exact, abs=0.012)
