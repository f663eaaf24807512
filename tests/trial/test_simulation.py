import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special

import bayesbandit as bb
from bayesbandit.conjugate.beta_bernoulli import BetaPosterior
from bayesbandit.core import workers
from bayesbandit.core.streams import Streams
from bayesbandit.trial import simulation
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.modelling import model_for
from bayesbandit.trial.world_building import build_world

RATES = {"A": 0.2, "B": 0.3, "C": 0.45}
NEVER_STOP = {"superiority": 1, "inferiority": 0}
NORMAL = {"kind": "normal", "better": "higher"}
COUNT = {"outcome": {"kind": "count", "better": "lower"}, "model": {"source": "poisson"}}


def close(figure, value, errors=4):
    return abs(figure.estimate - value) <= errors * figure.mcse


def test_figures_do_not_depend_on_the_workers(design, monkeypatch):
    plan = design(scenarios={"s": {"mean": RATES}})
    alone = bb.simulate(plan, 31_000, 5, scenario="s", workers=1).to_dict()
    assert bb.simulate(plan, 31_000, 5, scenario="s", workers=3).to_dict() == alone
    monkeypatch.setattr(workers, "_SECONDS_WORTH_PROCESSES", -np.inf)
    monkeypatch.setattr(workers, "_IDLE_WORTH_PROCESSES", -np.inf)
    assert bb.simulate(plan, 31_000, 5, scenario="s", workers=2).to_dict() == alone


def test_checks_are_added_unasked(design):
    results = bb.simulate(
        design(allocation={"power": 1, "min": 0}, scenarios={"s": {"mean": RATES}}), 3000, 1
    )
    names = ["s", "null", "null_drift"]
    assert list(results.summary().index) == names + [f"{name}_equal_allocation" for name in names]
    assert results["null"]["arms"]["C"]["truth"] == pytest.approx(np.mean(list(RATES.values())))
    assert results["null"]["power"] is None
    drifting = [
        results[name]["type_one_error"].estimate for name in ("null_drift", "null_drift_equal_allocation")
    ]
    assert drifting[0] > 1.5 * drifting[1]


@pytest.mark.parametrize(("rate", "better"), [(0.3, "higher"), (0.03, "lower"), (0.97, "higher")])
def test_automatic_drift_is_half_a_standard_deviation_for_the_better(design, rate, better):
    plan = design(outcome={"kind": "binary", "better": better}, scenarios={"s": {"mean": rate}})
    world = bb.simulate(plan, 1, 1, scenario="null_drift").scenarios["null_drift"].job.world
    start, end = world.moved(np.array(rate), None, np.array([-0.5, 179.5]), None)
    assert end - start == pytest.approx(plan.sign * 0.5 * np.sqrt(rate * (1 - rate)))


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [
        ({"mean": RATES}, {"control": "A", "model": {"adjust": "period"}}),
        ({"mean": RATES, "sd": {"A": 0.3, "B": 0.5, "C": 1}}, {"outcome": NORMAL}),
        ({"mean": {"A": 3, "B": 2.5, "C": 2}, "dispersion": 0.5}, COUNT),
        ({"mean": RATES, "drift": 0.15}, {"allocation": {"power": 1, "min": 0}}),
        ({"mean": RATES, "sd": 1, "drift": {"shape": "step", "size": 2, "at": 0.4}}, {"outcome": NORMAL}),
        ({"mean": RATES, "dropout": 0.33}, {"looks": {"observed": [60, 120, 180]}}),
        (
            {"mean": RATES, "accrual": {"rate": [3, 9], "until": [10]}, "delay": 8, "dropout": 0.3},
            {"control": "A", "platform": {"opens_after_look": {"C": 1}}},
        ),
        (
            {"mean": RATES, "accrual": 10, "delay": 7, "dropout": 0.1, "drift": 0.15},
            {"looks": {"times": [5, 12, 16, 24], "max": 240}, "model": {"adjust": "period"}},
        ),
    ],
)
def test_batches_agree_with_single_participants(design, scenario, changes):
    plan = design(**{"looks": {"observed": [60, 120, 180], "lag": 70}} | changes, scenarios={"s": scenario})
    model = model_for(plan)
    world = build_world(plan, model, "s", plan.scenarios["s"])
    assert TrialJob(plan, model, world, 1).in_batches
    quick, slow = (TrialJob(plan, model, world, 1, one_by_one).run(0, 5000) for one_by_one in (False, True))
    for name in (
        "size",
        "mean_outcome",
        "looks",
        "error",
        "covered",
        *["duration"] * ("accrual" in scenario),
    ):
        for power in (1, 2):
            one, other = ((run[name] - np.nanmean(slow[name], axis=0)) ** power for run in (quick, slow))
            error = np.sqrt((np.nanvar(one, axis=0) + np.nanvar(other, axis=0)) / 5000)
            assert (np.abs(np.nanmean(one, axis=0) - np.nanmean(other, axis=0)) <= 4 * error).all(), name


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [
        ({}, {}),
        ({"accrual": 5, "delay": 20, "dropout": 0.2, "drift": 0.15}, {"model": {"adjust": "period"}}),
        ({"accrual": 5, "delay": {"mean": 6, "sd": 4}, "dropout": 0.1}, {"allocation": {"blocks": 6}}),
        (
            {"accrual": 5, "delay": 2},
            {"looks": {"events": [20, 40, 60], "max": 200}, "model": {"adjust": "period"}},
        ),
    ],
)
def test_a_replayed_trial_is_the_one_that_was_counted(run, scenario, changes):
    results = run({"mean": RATES} | scenario, 200, **changes)
    for trial, row in results.trials().iloc[[0, 77, 199]].iterrows():
        last = results.history(trial).loc[row["looks"]]
        assert last["randomised"].tolist() == [row[f"size[{arm}]"] for arm in "ABC"]
        assert len(results.looks_of(trial)) == row["looks"]


def test_large_runs_recompute_their_trials(run, monkeypatch):
    kept = run({"mean": RATES}, 100).trials()
    monkeypatch.setattr(simulation, "_BYTES_KEPT", 0)
    pd.testing.assert_frame_equal(run({"mean": RATES}, 100).trials(), kept)


def test_tables_add_up(run):
    results = run({"mean": RATES}, 500, looks={"observed": [60, 120], "randomised": [100, 120]})
    assert set(results.trials()["size"]) == {100, 120}
    assert results.by_look()["prob_stop"].sum() == pytest.approx(1)
    assert results.by_arm()["mean_size"].sum() == pytest.approx(results.summary().loc["s", "mean_size"])
    assert results.by_arm()["prob_selected"].sum() == pytest.approx(1)


def test_decisions_do_not_depend_on_the_units(run):
    plain, scaled = (
        run(
            {"mean": {arm: origin + unit * m for arm, m in RATES.items()}, "sd": unit}, 300, outcome=NORMAL
        ).trials()
        for origin, unit in ((0, 1), (1e9, 1e3))
    )
    assert (plain["size[C]"] == scaled["size[C]"]).mean() > 0.99


def test_priors_by_arm_steer_the_trial(run):
    figures = run({"mean": 0.3}, 200, model={"prior": {"a": {"b": 1000}}})["s"]
    assert figures["arms"]["B"]["prob_superior"].estimate == 1


def test_truth_averages_over_covariates_and_time(run):
    covariates = {
        "age": {"distribution": "normal", "effect": 0.8},
        "score": {"distribution": "normal", "sd": 2, "effect": 0.3},
        "site": {"distribution": "categorical", "probabilities": {"x": 0.75, "y": 0.25}, "effect": {"y": 1}},
    }
    figures = run(
        {"mean": 0.2, "covariates": covariates, "drift": {"shape": "step", "size": 0.2, "at": 0.75}}
    )["s"]

    def averaged(rate, shift):
        weighted = lambda z: special.expit(special.logit(rate) + shift + z) * np.exp(-z * z / 2)  # noqa: E731
        return integrate.quad(weighted, -9, 9)[0] / np.sqrt(2 * np.pi)

    exact = sum(
        w * v * averaged(rate, shift)
        for rate, w in ((0.2, 0.75), (0.4, 0.25))
        for shift, v in ((0, 0.75), (1, 0.25))
    )
    assert figures["arms"]["A"]["truth"] == pytest.approx(exact, abs=1e-5)
    assert figures["mean_outcome"].estimate == pytest.approx(exact, abs=0.004)


def test_calendar_time(run):
    scenario = {"mean": 0.3, "accrual": {"rate": [2, 10], "until": [10]}, "delay": 3}
    figures = run(scenario, 2000, stopping=NEVER_STOP)["s"]
    assert close(figures["mean_duration"], 10 + 160 / 10 + 3)
    early = run(scenario, 2000, stopping={"source": lambda mean: np.ones_like(mean)})["s"]
    assert close(early["mean_size"], 60 + 30)


def test_looks_by_time_and_events(run):
    scenario = {"mean": 0.25, "accrual": 10}
    by_time = run(scenario, 2000, looks={"times": [5, 12], "max": 500}, stopping=NEVER_STOP)["s"]
    assert close(by_time["mean_size"], 120)
    by_events = run(scenario, 2000, looks={"events": [10, 30], "max": 500}, stopping=NEVER_STOP)["s"]
    assert close(by_events["mean_size"], 120)
    assert close(by_events["mean_duration"], 12)


def test_dropouts_are_missing_and_can_put_a_look_out_of_reach(run):
    results = run({"mean": 0.3, "dropout": 0.5}, 1000, stopping=NEVER_STOP)
    looks = results.looks_of(0)
    assert sum(arm["observed"] for arm in looks[0]["arms"].values()) == 60
    assert "No rule was applied" in looks[1]["decision"][0]
    assert results["s"]["mean_size"].estimate == 180
    assert results["s"]["arms"]["A"]["coverage"].estimate > 0.92


def test_blocks_balance_every_stratum(design):
    site = {"distribution": "categorical", "probabilities": {"x": 0.7, "y": 0.3}}
    plan = design(
        allocation={
            "rule": "fixed",
            "shares": {"A": 0.62, "B": 0.3, "C": 0.08},
            "blocks": 5,
            "strata": "site",
        },
        stopping=NEVER_STOP,
        model={"source": RowsModel()},
        scenarios={"s": {"mean": 0.3, "covariates": {"site": site}}},
    )
    job = TrialJob(plan, RowsModel(), build_world(plan, RowsModel(), "s", plan.scenarios["s"]), 1)
    *_, last = job.steps(0, 200)
    counts = last.cohort.known().summaries_by("site").count
    assert np.abs(counts - counts.sum(axis=2, keepdims=True) * [0.62, 0.3, 0.08]).max() < 2.5


class RowsModel(bb.BetaBernoulli):
    needs, columns = "rows", ("site",)


def test_failed_fits_are_counted_and_fire_no_rule(run):
    class Failing(BetaPosterior):
        failed = property(lambda self: np.ones(len(self.a), bool))

    class Model(bb.BetaBernoulli):
        def update(self, data):
            return Failing(1 + data.total, 1 + data.count - data.total)

    results = run({"mean": RATES}, 50, model={"source": Model()})
    assert (results["s"]["failed_fits"], results["s"]["prob_conclusive"].estimate) == (150, 0)
    assert "150 fits failed" in results.notes()[0]


def test_period_adjustment_holds_the_level_under_drift(run):
    """Two arms, shares within 0.2 to 0.8 and one two-sided 5% test, where the plain analysis reaches 13%."""
    changes = {
        "arms": ["A", "B"],
        "looks": {"every": 20, "max": 200},
        "allocation": {"power": 1, "min": 0.2},
        "stopping": {"superiority": [1] * 9 + [0.975]},
    }
    plain, adjusted = (
        run({"mean": 0.25, "drift": 0.25}, 10_000, model={"adjust": how}, **changes)["s"]["type_one_error"]
        for how in ("none", "period")
    )
    assert plain.estimate > 0.11
    assert adjusted.estimate < 0.05 + 2 * adjusted.mcse


def test_a_function_generates_the_outcomes(design):
    def skewed(arm, size, rng):
        return rng.exponential({"A": 1, "B": 1, "C": 2}[arm], size)

    plan = design(
        outcome=NORMAL,
        control="A",
        scenarios={"s": {"mean": {"A": 1, "B": 1, "C": 2}, "sd": 1, "source": skewed}},
    )
    results = bb.simulate(plan, 500, 1, scenario=["s", "null", "null_drift"])
    assert results["s"]["arms"]["C"]["power"].estimate > 0.9
    assert close(results["null"]["mean_outcome"], 1)
    with pytest.raises(bb.DesignError, match="for 'C' average .*, but the scenario states 1"):
        bb.simulate(plan.replace(scenarios={"s": {"mean": 1}}), 100, 1)


@pytest.mark.parametrize(
    ("outcome", "values"), [(NORMAL, [1.5, 2, 9]), ({"kind": "binary", "better": "higher"}, [0, 1, 1])]
)
def test_resampling_leaves_missing_outcomes_out(run, tmp_path, outcome, values):
    rows = [f"{arm},{value}" for arm in "ABC" for value in (*values, "NA")]
    (tmp_path / "old.csv").write_text("\n".join(["arm,outcome", *rows]))
    results = run({"data": tmp_path / "old.csv"}, 500, outcome=outcome, stopping=NEVER_STOP)
    assert close(results["s"]["mean_outcome"], np.mean(values))
    assert "3 participants whose outcome is missing" in results.notes()[-1]


@pytest.mark.parametrize(
    ("outcome", "scenario"),
    [
        ({"kind": "count"}, {"mean": 4, "dispersion": 0.7}),
        (
            {"kind": "ordinal", "levels": [1, 2, 3]},
            {"probabilities": [0.5, 0.3, 0.2], "odds_ratio": {"A": 3}},
        ),
        ({"kind": "survival"}, {"mean": 12, "shape": 1.7}),
        ({"kind": "binary"}, {"mean": 0.2}),
    ],
)
def test_outcome_laws_have_the_moments_they_state(design, outcome, scenario):
    plan = design(outcome={"better": "higher"} | outcome, scenarios={"s": scenario})
    world = build_world(plan, bb.Normal(), "s", plan.scenarios["s"])
    law, arm, streams = world.law, np.zeros((1, 200_000), int), Streams.of(1)
    drawn = law.draw(world.level[arm], arm, streams, 0)
    assert (drawn.mean(), drawn.std()) == pytest.approx(
        (law.mean(world.level)[0], law.sd(world.level)[0]), rel=0.015
    )
    raised = law.shifted(world.level, 0.7)
    moved = law.move(drawn, world.level[arm], raised[arm], arm, streams.part(9).uniform(arm.size))
    assert moved.mean() == pytest.approx(law.mean(raised)[0], rel=0.015)


def test_the_stroke_trial_runs_again_from_its_own_patients(shared):
    plan = bb.Design.from_file("examples/stroke_trial.toml").replace(
        scenarios={"history": {"data": shared("data/ist.csv")}}
    )
    arms = bb.simulate(plan, 500, 1, scenario="history")["history"]["arms"]
    table = pd.read_csv(shared("data/ist.csv")).query("1 <= OCCODE <= 4").replace({"RXHEP": {"H": "M"}})
    rates = (table["OCCODE"] <= 2).groupby(table["RXASP"] + "/" + table["RXHEP"]).mean()
    assert {arm: row["truth"] for arm, row in arms.items()} == pytest.approx(rates.to_dict())


def test_an_early_predicted_success_is_judged_by_the_last_threshold(run):
    stopping = {"superiority": [1, 1, 0.975], "predictive": {"success": 0.99}}
    figures = run({"mean": {"A": 0.1, "B": 0.1, "C": 0.9}}, 200, control="A", stopping=stopping)["s"]
    assert figures["looks"][0]["prob_superiority"].estimate > 0.9
    assert figures["prob_superiority_holds"].estimate == 1


def test_a_winner_that_is_wrongly_found_equivalent_to_the_next_control_counts(run):
    stopping = {"winner": "promote", "equivalence": {"probability": 0.5, "margin": 0.1}}
    results = run(
        {"mean": {"A": -9, "B": 0, "C": 0.11}, "sd": 0.3}, 400, outcome=NORMAL, control="A", stopping=stopping
    )
    decisions = (" ".join(results.looks_of(trial)[-1]["decision"]) for trial in range(60))
    told = np.mean(["is equivalent" in decision for decision in decisions])
    assert told > 0.3
    assert results["s"]["false_equivalence"].estimate == pytest.approx(told, abs=0.2)


@pytest.mark.parametrize("looks", [{"times": [10, 20]}, {"events": [30, 80]}])
def test_drift_runs_its_course_however_far_off_the_cap_is(run, looks):
    scenario = {"mean": 0.4, "accrual": 10, "drift": {"size": 0.001}}
    figures = run(scenario, 50, looks=looks | {"max": 3000}, stopping=NEVER_STOP)["s"]
    assert figures["arms"]["A"]["truth"] == pytest.approx(0.4005)
    figures = run(scenario | {"drift": -0.2}, 300, looks=looks | {"max": 3000}, stopping=NEVER_STOP)["s"]
    assert figures["mean_outcome"].estimate == pytest.approx(0.29, abs=0.025)
