import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

import bayesbandit as bb
from bayesbandit.trial.calibration_search import Found, Search
from bayesbandit.trial.calibration_thresholds import LOOSEST, STRICTEST, with_dial

NORMAL = bb.Design(
    arms=["c", "t"],
    control="c",
    outcome={"kind": "normal", "better": "higher"},
    looks={"every": 400, "max": 2000},
    allocation={"rule": "equal"},
    scenarios={"hoped": {"mean": {"c": 0, "t": 0.2}, "sd": 1}},
)
BINARY = bb.Design(
    arms=["c", "t"],
    control="c",
    outcome={"kind": "binary", "better": "lower"},
    looks={"every": 100, "max": 300},
    scenarios={"hoped": {"mean": {"c": 0.3, "t": 0.2}}},
)


def calibrate(design, *level, replicates=6000, **options):
    return bb.calibrate(design, *level, replicates=replicates, seed=1, workers=1, **options)


def error_on_a_new_seed(design, scenario="null", figure="type_one_error"):
    return bb.simulate(design, 20_000, seed=99, scenario=scenario, workers=1)[scenario][figure].estimate


# Pocock (1977) and O'Brien & Fleming (1979): five looks, one-sided 0.025.
@pytest.mark.parametrize(("shape", "last"), [(np.ones(5), 2.413), (np.sqrt(5 / np.arange(1, 6)), 2.040)])
def test_classical_boundaries_are_found_and_keep_their_shape(shape, last):
    design = NORMAL.replace(stopping={"superiority": ndtr(1.7 * shape).tolist()})
    z = ndtri(calibrate(design, replicates=30_000).superiority)
    assert z[-1] == pytest.approx(last + 0.03, abs=0.05)
    assert z / z[-1] == pytest.approx(shape, abs=0.002)


def test_the_size_for_a_power_agrees_with_the_classical_formula():
    result = calibrate(
        NORMAL.replace(looks={"every": None, "max": None, "observed": [100]}), power=0.9, replicates=20_000
    )
    classical = 4 * (ndtri(0.975) + ndtri(0.9)) ** 2 / 0.2**2
    assert classical <= result.design.looks.size <= 1.08 * classical
    assert result.power.estimate >= 0.9


def test_without_a_control_both_thresholds_move_and_the_level_holds():
    design = BINARY.replace(
        arms=["c", "t", "u"],
        control=None,
        stopping={"superiority": 0.9, "inferiority": 0.1},
        scenarios={"hoped": {"mean": 0.3}},
    )
    result = calibrate(design)
    assert result.target == 0.05
    assert result.design.stopping.inferiority == pytest.approx(1 - result.superiority)
    assert 0.036 < error_on_a_new_seed(result.design) < 0.053


def test_with_a_control_a_harm_threshold_of_its_own_stays():
    design = BINARY.replace(stopping={"superiority": [1, 0.999, 0.98], "inferiority": 0.05})
    moved = with_dial(design, -2.5).stopping
    assert (moved.inferiority, moved.superiority[0]) == (0.05, 1)
    assert moved.superiority[2] == pytest.approx(ndtr(2.5), abs=1e-5)


def test_the_worst_of_the_null_rates_sets_the_threshold():
    # With few events, a uniform prior makes a claim rare.
    alone, both = (calibrate(BINARY, null_rates=rates) for rates in ([0.002], [0.002, 0.4]))
    assert both.superiority > alone.superiority
    assert both.worst.null.rate == 0.4
    assert any("weak evidence" in note for note in alone.notes())
    assert [check.null.rate for check in calibrate(BINARY, replicates=500).checks] == pytest.approx(
        [0.2, 0.3, 0.355]
    )


def test_drift_is_warned_of_or_calibrated_for():
    design = BINARY.replace(allocation={"control": "none", "power": 1})
    plain, robust = (calibrate(design, null_rates=[0.3], drift=drift) for drift in (False, True))
    assert any("Drift was not calibrated for" in note for note in plain.notes())
    assert robust.superiority > plain.superiority
    assert 0.015 < error_on_a_new_seed(robust.design, "null_drift") < 0.028


def test_futility_is_non_binding_unless_asked():
    design = NORMAL.replace(stopping={"futility": {"probability": 0.5, "margin": 0.15}})
    free, bound = (calibrate(design, binding_futility=binding) for binding in (False, True))
    assert bound.superiority < free.superiority
    assert free.design.stopping.futility == design.stopping.futility
    assert 0.017 < error_on_a_new_seed(free.design.replace(stopping={"futility": None})) < 0.028


def test_non_inferiority_is_calibrated_at_the_margin():
    design = BINARY.replace(stopping={"noninferiority": {"probability": 0.8, "margin": 0.1}})
    result = calibrate(design, null_rates=[0.3])
    assert 0.017 < error_on_a_new_seed(result.design, "null_margin", "false_noninferiority") < 0.028


def test_a_single_arm_gets_the_exact_binomial_critical_value():
    design = BINARY.replace(
        arms=["t"],
        control=None,
        outcome={"better": "higher"},
        looks={"every": 20, "max": 20},
        stopping={"bar": 0.2},
        scenarios={"hoped": {"mean": 0.5}},
    )
    result = calibrate(design, 0.05)
    # Of 20 at a rate of 0.2, 7 or more respond in 8.7% of trials, and 8 or more in 3.2%.
    exact = sum(math.comb(20, k) * 0.2**k * 0.8 ** (20 - k) for k in range(8, 21))
    assert result.type_one_error.estimate == pytest.approx(exact, abs=0.008)
    assert any("moves in steps" in note for note in result.notes())


def test_targets_out_of_reach_are_named():
    with pytest.raises(bb.OutOfReach, match="power of 95% is out of reach. With 400 participants"):
        calibrate(BINARY, power=0.95, max_size=400)
    with pytest.raises(bb.OutOfReach, match="own stopping rule"):
        calibrate(BINARY.replace(stopping={"source": lambda prob_better: 1 * (prob_better > 0.8)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type_one_error": 5}, "Write 5% as 0.05"),
        ({"power": 90}, "The power must be"),
        ({"null_rates": [30]}, "Write 30% as 0.3"),
        ({"scenario": "hope"}, "Did you mean 'hoped'"),
        ({"precision": 1e-9}, "The precision must be"),
        ({"precision": 0.01, "replicates": 1000}, "not both"),
        ({"max_size": 1000}, "Give the power too"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.calibrate(BINARY, **options)


def test_a_null_that_cannot_exist_is_refused_and_not_passed_over():
    with pytest.raises(bb.DesignError, match="no null to calibrate on"):
        calibrate(BINARY.replace(scenarios={"hoped": {"mean": {"c": 0, "t": 0.1}}}))
    with pytest.raises(bb.DesignError, match="cannot be given the means"):
        calibrate(
            BINARY.replace(stopping={"noninferiority": {"probability": 0.9, "margin": 0.1}}),
            null_rates=[0.3, 0.95],
        )


def test_the_workers_do_not_change_the_result():
    one, two = (bb.calibrate(NORMAL, replicates=8000, seed=5, workers=n).to_dict() for n in (1, 2))
    assert one == two
    assert one["confirmation_seed"] != one["seed"]


@given(st.floats(0.3, 2.5), st.floats(-4, -0.5), st.floats(STRICTEST, LOOSEST))
def test_the_search_finds_the_root_from_anywhere(slope, root, start):
    def chance(setting, replicates):
        return ndtr(ndtri(0.025) + slope * (setting - root))

    found = Search(0.025, STRICTEST, LOOSEST, 1.0, -1).solve(chance, Found(start, 1.0), 100_000)
    assert chance(found.setting, 0) == pytest.approx(0.025, abs=0.001)


def test_the_error_with_two_arms_tied_at_the_top_is_told(design):
    """At one look, the better of two equal arms passes a threshold t with chance 2 (1 − t)."""
    plan = design(
        arms=list("ABCD"),
        outcome={"kind": "normal", "better": "lower"},
        looks={"observed": [400]},
        stopping={"inferiority": 0},
        scenarios={"s": {"mean": 0, "sd": 1}},
    )
    result = bb.calibrate(plan, 0.05, replicates=8000, seed=1, workers=1)
    tie = result.tie_check
    assert tie.estimate == pytest.approx(2 * (1 - result.superiority), abs=4 * tie.mcse)
    assert f"{tie.estimate:.1%} of trials" in " ".join(result.notes())
