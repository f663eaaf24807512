"""One simulated trial, look by look."""

from typing import Any

import numpy as np

from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.explanation import explain
from bayesbandit.trial.state import Fate


def history_of(job: TrialJob, trial: int) -> list[dict[str, Any]]:
    """Runs the one trial again: its random numbers do not depend on the others."""
    design, looks = job.design, []
    for step in job.steps(trial, 1):
        active, time = step.before.active, step.cohort.time()
        best = np.where(active & step.decision.ready, step.posterior.prob_best(active, design.sign), np.nan)
        columns = {
            "randomised": step.cohort.totals(np.zeros(1, np.intp))[0].astype(int),
            "observed": step.observed.astype(int),
            "mean": step.posterior.mean(),
            "low": step.posterior.quantile(0.025),
            "high": step.posterior.quantile(0.975),
            **step.decision.probabilities,
            "prob_best": best,
            "next_share": step.after.shares,
            "active": step.after.active,
        }
        arms = {
            arm: {name: v[0, index].item() for name, v in columns.items()}
            for index, arm in enumerate(design.arms)
        }
        for arm, verdict in zip(arms.values(), step.decision.verdict[0], strict=True):
            arm["verdict"] = Fate(verdict).name.lower() if verdict else None
        looks.append(
            {
                "look": step.after.looks_taken,
                "time": None if time is None else float(time[0]),
                "arms": arms,
                "decision": explain(design, step.decision, step.before, step.after),
            }
        )
    return looks
