"""Survival, ordinal and count outcomes, which take sampled models."""

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.world_building import build_world

SURVIVAL = {"kind": "survival", "better": "higher"}
NEVER_STOP = {"superiority": 1, "inferiority": 0}


class Exposure(bb.GammaPoisson):
    """Stands in for the Weibull model where only the rows matter."""

    needs, columns = "rows", ("status",)

    def posterior(self, data, *_):
        return self.update(Rows(data.arm, data.outcome * 0, levels=data.levels).summaries())


def rows_by_look(plan, replicates=300):
    job = TrialJob(plan, Exposure(), build_world(plan, Exposure(), "s", plan.scenarios["s"]), 1)
    return [(step.cohort.known(), step.cohort.time(), step.observed) for step in job.steps(0, replicates)]


@pytest.mark.parametrize("looks", [{"events": [20, 60], "max": 200}, {"times": [8, 30], "max": 200}])
def test_censored_rows_give_the_true_hazard(design, looks):
    scenario = {"mean": 12, "accrual": 10, "dropout": 0.2, "follow_up": 15}
    plan = design(outcome=SURVIVAL, looks=looks, stopping=NEVER_STOP, scenarios={"s": scenario})
    for look, (rows, time, events) in enumerate(rows_by_look(plan)):
        assert np.nansum(rows.outcome) / events.sum() == pytest.approx(12, rel=0.05)
        assert (np.nanmax(rows.outcome, axis=1) <= np.minimum(time, 15)).all()
        assert "times" in looks or (events.sum(axis=1) == looks["events"][look]).all()


def test_dropout_is_the_share_censored(design):
    plan = design(outcome=SURVIVAL, stopping=NEVER_STOP, scenarios={"s": {"mean": 5, "dropout": 0.3}})
    assert rows_by_look(plan)[-1][2].sum(axis=1).mean() == pytest.approx(0.7 * 180, rel=0.01)


def test_resampled_survival_has_the_truth_of_rs_weibull_fit(design, shared):
    plan = design(
        arms=["Obs", "Lev", "Lev+5FU"],
        outcome=SURVIVAL,
        columns={"arm": "rx", "where": {"etype": 2}},
        scenarios={"s": {"data": shared("data/colon.csv")}},
    )
    world = build_world(plan, Exposure(), "s", plan.scenarios["s"])
    # survreg(Surv(time, status) ~ rx) in R's survival 3.8.
    assert np.log(world.level[1:] / world.level[0]) == pytest.approx([0.03561853, 0.3919357], abs=1e-4)
    assert world.law.extra[0] == pytest.approx(1 / 0.9951316, abs=1e-4)


def test_survival_power_is_schoenfelds(run):
    power = run(
        {"mean": {"A": 10, "B": 16}, "accrual": 20},
        1024,
        arms=["A", "B"],
        control="A",
        outcome=SURVIVAL,
        looks={"events": [100], "max": 200},
        stopping={"superiority": 0.975},
    )["s"]["power"]
    assert power.estimate == pytest.approx(stats.norm.cdf(np.log(1.6) * 5 - 1.96), abs=4 * power.mcse)
