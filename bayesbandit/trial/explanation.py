"""A look's decision in sentences."""

import numpy as np

from bayesbandit.trial.design import Design
from bayesbandit.trial.state import RULES, Decision, Fate, Stop, TrialState

_VERDICTS = {
    Fate.SUPERIOR: "is superior",
    Fate.INFERIOR: "is dropped as inferior",
    Fate.EQUIVALENT: "is equivalent",
    Fate.FUTILE: "is dropped for futility",
    Fate.NONINFERIOR: "is non-inferior",
}


def explain(design: Design, decision: Decision, before: TrialState, after: TrialState) -> list[str]:
    """What the look of a single trial decided, and why."""
    lines = (
        []
        if decision.ready[0]
        else ["No rule was applied: the posterior is not usable yet, or the look was not due."]
    )
    for index in np.flatnonzero(decision.verdict[0]):
        reason = list(RULES.values())[decision.rule[0, index]]
        evidence, threshold = decision.evidence[0, index], decision.threshold[0, index]
        if not np.isnan(evidence):
            digits = 4 if abs(evidence - threshold) > 1e-4 else 7
            reason += (
                f" is {evidence:.{digits}f}, {'above' if evidence > threshold else 'below'} {threshold:g}"
            )
        lines.append(f"{design.arms[index]} {_VERDICTS[Fate(decision.verdict[0, index])]}: {reason}.")
    if after.control[0] != before.control[0]:
        lines.append(f"{design.arms[after.control[0]]} becomes the control.")
    lines += [f"{design.arms[index]} opens." for index in np.flatnonzero(after.active[0] & ~before.active[0])]
    if (stop := Stop(after.stop[0])) is Stop.RUNNING:
        return [*lines, "The trial goes on."]
    ending = "has had its last look" if stop is Stop.MAX_SIZE else f"stops for {stop.name.lower()}"
    selected = f", and {design.arms[after.selected[0]]} is selected" if after.selected[0] >= 0 else ""
    return [*lines, f"The trial {ending}{selected}."]
