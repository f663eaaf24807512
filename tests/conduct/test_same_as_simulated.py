"""Fed the same random numbers and outcomes, a live trial and a simulated one make identical decisions."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.modelling import fit_for_look, model_for
from bayesbandit.trial.world_building import build_world

BINARY = {
    "arms": ["a", "b", "c"],
    "outcome": {"kind": "binary", "better": "higher"},
    "looks": {"every": 40, "max": 200},
}
RATES = {"mean": {"a": 0.3, "b": 0.35, "c": 0.55}}
SITE = {"site": {"distribution": "categorical", "probabilities": {"north": 0.3, "south": 0.7}}}
RULES = """
import numpy as np

def by_mean(mean, prob_best):
    return mean * prob_best

def far_behind(posterior, observed):
    mean = posterior.mean()
    return np.where((mean < mean.max(axis=1, keepdims=True) - 0.25) & (observed > 10), -1, 0)
"""
DESIGNS = {
    "thompson": ({}, RATES),
    "lag, futility and promotion": (
        {
            "control": "a",
            "looks": {"every": 40, "max": 200, "lag": 15},
            "stopping": {
                "superiority": 0.9,
                "winner": "promote",
                "futility": {"probability": 0.8, "margin": 0.05},
            },
        },
        RATES,
    ),
    "normal with equivalence": (
        {
            "outcome": {"kind": "normal", "better": "lower"},
            "stopping": {"equivalence": {"probability": 0.7, "margin": 0.5}},
        },
        {"mean": {"a": 0, "b": 0.1, "c": 0.3}, "sd": 1},
    ),
    "poisson": ({"outcome": {"kind": "count", "better": "higher"}, "model": {"source": "poisson"}}, RATES),
    "stratified blocks": ({"allocation": {"blocks": 5, "strata": ["site"]}}, RATES | {"covariates": SITE}),
    "platform": (
        {"control": "a", "platform": {"opens_after_look": {"c": 2}}, "stopping": {"winner": "graduate"}},
        RATES,
    ),
    "period adjustment": ({"control": "a", "model": {"adjust": "period"}}, RATES | {"drift": 0.2}),
    "predictive": ({"control": "a", "stopping": {"predictive": {"success": 0.95, "futility": 0.1}}}, RATES),
    "bar": ({"allocation": {"rule": "thompson"}, "stopping": {"bar": 0.4}}, RATES),
    "own rules": (
        {"allocation": {"source": "rules.py:by_mean"}, "stopping": {"source": "rules.py:far_behind"}},
        RATES,
    ),
    "dropouts": ({"stopping": {"superiority": 1, "inferiority": 0}}, RATES | {"dropout": 0.3}),
    "events": ({"looks": {"events": [15, 30, 50], "max": 200}}, RATES | {"accrual": 10, "delay": 1}),
    "times": ({"looks": {"times": [4, 8, 15], "max": 200}}, RATES | {"accrual": 10, "delay": 1}),
}


@pytest.mark.parametrize("replicate", [0, 7])
@pytest.mark.parametrize("name", DESIGNS)
def test_identical_assignments_and_decisions(tmp_path, name, replicate):
    (tmp_path / "rules.py").write_text(RULES)
    tables, truth = DESIGNS[name]
    design = bb.Design(**(BINARY | tables), scenarios={"truth": truth}, directory=tmp_path)
    model = model_for(design)
    job = TrialJob(design, model, build_world(design, model, "truth", design.scenarios["truth"]), 5, True)
    trial, enrolled = bb.Trial.start(design, tmp_path / "t.ledger", seed=5, replicate=replicate), 0
    for step in job.steps(replicate, 1):
        cohort = step.cohort
        size, time, clock = int(cohort.totals(np.zeros(1, int))[0].sum()), cohort._time[0], cohort._clock
        sites = cohort._population.covariates.get("site", np.zeros((1, size)))[0]
        people = trial.enrol_many({"id": range(enrolled, size), "site": sites[enrolled:size]})
        assert [design.arms.index(one.arm) for one in people] == cohort.arm[0, enrolled:size].tolist()
        enrolled, settled = size, clock.settles[0, :size] <= time
        lost = settled & (False if clock.lost is None else clock.lost[0, :size])
        known = np.flatnonzero(settled & ~lost)
        trial.record_many({"id": known, "outcome": cohort.outcome[0, known]})
        trial.withdraw(*np.flatnonzero(lost).tolist(), reason="lost")
        if not step.decision.ready[0] and clock.lost is not None:
            continue
        look = trial.look(time=time if design.looks.times else None)
        assert look.decision.verdict.tolist() == step.decision.verdict.tolist()
        for field in ("active", "fate", "dropped", "control", "stop", "selected"):
            assert getattr(look.after, field).tolist() == getattr(step.after, field).tolist()
        assert look.after.looks_taken == step.after.looks_taken
        assert look.after.shares == pytest.approx(step.after.shares, abs=1e-6)
    assert trial.status().stopped
    verified = trial.verify()
    assert (verified.assignments, verified.refitted) == (enrolled, verified.looks)
    assert 0 < trial.conclusions(replicates=19).rerandomisation.p_value <= 1


class Careful(TrialJob):
    """Fits as a real look does. A simulation's own fits are rougher, which moves the shares a little."""

    def _fit(self, data, streams, previous, look, *more):
        fit = fit_for_look(self.design, self.model, data, streams, look=look)
        rough, everyone = super()._fit(data, streams, None, look, *more), np.ones((1, 3), bool)
        assert rough.prob_best(everyone) == pytest.approx(fit.prob_best(everyone), abs=0.04)
        return fit


def test_so_does_a_pymc_model_with_covariates(tmp_path):
    covariates = SITE | {"age": {"distribution": "normal", "effect": 0.8}}
    design = bb.Design(
        **BINARY | {"looks": {"observed": [70, 90, 110]}},
        model={"covariates": ["age", "site"]},
        stopping={"superiority": 0.999, "inferiority": 0.05},
        scenarios={"truth": RATES | {"covariates": covariates}},
    )
    trial, enrolled = bb.Trial.start(design, tmp_path / "t.ledger", seed=5), 0
    model = trial.history().protocol.model()
    job = Careful(design, model, build_world(design, model, "truth", design.scenarios["truth"]), 5)
    for step in job.steps(0, 1):
        rows, size = step.cohort.known(), int(step.observed.sum())
        new = slice(enrolled, size)
        sites = np.array(rows.levels["site"])[rows.columns["site"][0, new].astype(int)]
        table = {"id": range(enrolled, size), "age": rows.columns["age"][0, new], "site": sites}
        assert [design.arms.index(one.arm) for one in trial.enrol_many(table)] == rows.arm[0, new].tolist()
        trial.record_many(table | {"outcome": rows.outcome[0, new]})
        look, enrolled = trial.look(), size
        assert look.decision.verdict.tolist() == step.decision.verdict.tolist()
        assert look.after.shares == pytest.approx(step.after.shares, abs=1e-4)
    status = trial.status()
    assert (status.stopped, status.looks_taken > 1, step.after.dropped.any()) == (True, True, True)
