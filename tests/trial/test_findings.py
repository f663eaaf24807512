import pytest

import bayesbandit as bb
from bayesbandit.trial import sections
from bayesbandit.trial.characteristics import Figure
from bayesbandit.trial.description import describe
from bayesbandit.trial.description_of_scenarios import describe_scenario
from bayesbandit.trial.findings import findings

DESIGN = bb.Design(
    arms=["c", "a", "b"],
    control="c",
    outcome={"kind": "binary", "better": "higher"},
    looks={"every": 200, "max": 600},
    stopping={"superiority": 0.997},
    scenarios={"hoped": {"mean": {"c": 0.3, "a": 0.3, "b": 0.5}}},
)


def found(design, level=None):
    results = bb.simulate(design, 1500, seed=1, workers=1)
    return results, findings(results, level)


def test_a_sound_design_gets_no_warning():
    assert {finding.level for finding in found(DESIGN)[1]} <= {"good", "info"}


def test_drift_leads_and_its_advice_works():
    unprotected = DESIGN.replace(allocation={"control": "none", "power": 1})
    results, (first, *_) = found(unprotected)
    assert (first.level, first.topic) == ("warn", "drift")
    assert f"rises to {results['null_drift']['type_one_error'].estimate:.1%} under drift" in first.headline
    assert 'adjust = "period"' in first.advice
    assert "drift" not in [
        finding.topic for finding in found(unprotected.replace(model={"adjust": "period"}))[1]
    ]


def test_the_error_is_judged_against_the_level_and_low_power_is_named():
    loose = DESIGN.replace(
        stopping={"superiority": 0.97}, scenarios={"hoped": {"mean": {"c": 0.3, "a": 0.3, "b": 0.35}}}
    )
    results, usual = found(loose)
    assert [finding.topic for finding in usual if finding.level == "warn"][:2] == ["type_one_error", "power"]
    assert "type_one_error" not in [f.topic for f in findings(results, 0.2) if f.level == "warn"]


def test_a_winner_that_leaves_early_is_no_imbalance_to_warn_of():
    results, usual = found(DESIGN.replace(looks={"max": 1200}, stopping={"winner": "graduate"}))
    assert results["hoped"]["prob_large_imbalance"].estimate > 0.5
    assert "prob_large_imbalance" not in [finding.topic for finding in usual]


def test_drift_is_not_blamed_for_a_rise_within_monte_carlo_error():
    results = bb.simulate(DESIGN, 2000, seed=1, scenario=["null", "null_drift"], workers=1)
    results["null"]["type_one_error"], results["null_drift"]["type_one_error"] = (
        Figure(0.025, 0.0035),
        Figure(0.033, 0.004),
    )
    first, *_ = findings(results)
    assert (first.level, first.headline) == ("warn", "Type I error is 3.3% under drift")
    assert "drift may not be the cause" in first.detail


TOLD = [
    ({"outcome": {"better": "lower"}}, "a lower rate is better"),
    ({"outcome": {"kind": "ordinal", "levels": ["x", "y"]}}, "levels x and y from lowest"),
    (
        {"model": {"source": "mine.py:model", "arguments": {"k": 2}}},
        "model mine.py:model. The model is given k = 2",
    ),
    ({"model": {"prior": {"a": {"c": 3}}}}, "prior with a = (c: 3)"),
    ({"model": {"covariates": ["age"], "adjust": "period"}}, "adjusts for age. It adjusts for time"),
    (
        {"looks": {"first": 300, "lag": 20}},
        "300, 500 and 600 outcomes are known. At an interim look, up to 20",
    ),
    ({"looks": {"every": None, "max": None, "observed": [5, 9], "randomised": [7, 9]}}, "7 and 9 have been"),
    ({"looks": {"every": None, "events": [50, 90]}}, "after 50 and 90 events"),
    ({"looks": {"every": None, "times": [6, 9], "unit": "weeks"}}, "at 6 and 9 weeks"),
    ({"allocation": {"rule": "fixed", "shares": {"b": 1, "c": 2, "a": 1}}}, "ratio 2 : 1 : 1"),
    ({"allocation": {"source": "mine.py:rule", "power": "n/2N"}}, "mine.py:rule, sets the arms' weights"),
    (
        {"allocation": {"min": {"a": 0.1}, "max": 0.8, "rescale": True}},
        "at least 10% for a. Each active arm gets at most 80%",
    ),
    (
        {"allocation": {"control": 0.4, "blocks": 6, "strata": ["site"]}},
        "blocks of 6 that follow the shares, within strata of site",
    ),
    (
        {"stopping": {"superiority": [1, 0.99, 0.9], "winner": "promote"}},
        "1, 0.99 and 0.9 at the looks in turn. It then becomes",
    ),
    (
        {"stopping": {"inferiority": 0.02, "min_per_arm": 30}},
        "below 0.02. No arm is dropped before it has 30",
    ),
    (
        {"stopping": {"equivalence": {"probability": 0.9, "margin": 0.05}}},
        "within 5 percentage points of the control",
    ),
    (
        {"stopping": {"futility": {"probability": 0.9, "margin": 0, "first_control_only": True}}},
        "only against the first",
    ),
    (
        {"stopping": {"noninferiority": {"probability": 0.9, "margin": 0.1}}},
        "less than 10 percentage points worse",
    ),
    ({"stopping": {"predictive": {"futility": 0.05}, "source": "mine.py:stop"}}, "last look is below 0.05"),
    ({"allocation": {"min_total": 0.6}}, "falls below 20%"),
    ({"stopping": {"superiority": [1, 1, 0.9]}}, "above 0.9 at the last look, and never before"),
    ({"control": None, "stopping": {"bar": 0.2}}, "fixed bar of 20%"),
    ({"platform": {"opens_after_look": {"b": 1}}}, "b opens after look 1"),
]


@pytest.mark.parametrize(("changes", "words"), TOLD)
def test_the_description_tells_each_feature(changes, words):
    sentences = describe(DESIGN.replace(scenarios=None, **changes))
    assert words in " ".join(line for lines in sentences.values() for line in lines)


def test_no_key_of_a_design_goes_untold():
    tables = {
        "outcome": sections.Outcome,
        "model": sections.ModelChoice,
        "looks": sections.Looks,
        "allocation": sections.Allocation,
        "stopping": sections.Stopping,
        "platform": sections.Platform,
    }
    for name, table in tables.items():
        assert {key for changes, _ in TOLD for key in changes.get(name, {})} == set(table.model_fields)


def test_the_block_size_can_be_kept_from_those_who_enrol():
    assert "12" not in " ".join(
        describe(DESIGN.replace(allocation={"blocks": 12}), block_size=False)["Allocation"]
    )


def test_a_scenario_is_told():
    timing = {"accrual": {"rate": [5, 9], "until": [3]}, "delay": 2, "drift": {"shape": "step", "size": -0.1}}
    design = DESIGN.replace(scenarios={"hoped": timing})
    assert describe_scenario(design, design.scenarios["hoped"]) == [
        "In every arm, the mean outcome falls by 10 percentage points after 50% of participants.",
        "5 participants arrive a month, then 9 after month 3.",
        "An outcome is known after 2 months.",
    ]
