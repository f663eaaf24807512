"""What a calibration found, how sure it is, and what to say where it cannot succeed."""

import os
import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit.core.errors import BayesBanditError
from bayesbandit.trial.calibration_nulls import Null, chance_of_claim, has_futility, power_figure
from bayesbandit.trial.calibration_search import interval
from bayesbandit.trial.calibration_thresholds import leading_threshold
from bayesbandit.trial.characteristics import Figure
from bayesbandit.trial.description import by_look
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_writing import check_unused, write_design
from bayesbandit.trial.findings import drift_advice


class Check(NamedTuple):
    """The type I error under one null."""

    null: Null
    estimate: float
    mcse: float
    replicates: int
    prob_failed_fit: float

    @classmethod
    def of(cls, null: Null, figures: dict[str, Any], replicates: int) -> Self:
        estimate, mcse = chance_of_claim(figures, null.at_margin)
        return cls(null, estimate, mcse, replicates, figures["prob_failed_fit"].estimate)

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.estimate, self.replicates)

    def to_dict(self) -> dict[str, Any]:
        null, (low, high) = self.null, self.interval
        return {
            "null": null.label,
            "rate": null.rate,
            "drift": null.scenario.drift is not None,
            "futility_ignored": null.futility_ignored,
            "estimate": self.estimate,
            "mcse": self.mcse,
            "low": low,
            "high": high,
            "replicates": self.replicates,
        }


class OutOfReach(BayesBanditError):
    """No threshold, or no size within the limit, meets the target."""

    @classmethod
    def for_error(cls, design: Design, level: float, worst: Check) -> Self:
        advice = "The model is overconfident here: check its priors, or collect more outcomes before the first look."
        if design.stopping.source:
            advice = (
                "The design's own stopping rule declares winners whatever the thresholds are. Tighten it."
            )
        elif worst.null.scenario.drift:
            advice = drift_advice(design)
        elif (
            design.stopping.inferiority is not None and design.control is None and design.stopping.bar is None
        ):
            advice = "Dropping arms can crown the last one left. Lower stopping.inferiority, or leave it out."
        return cls(
            f"A type I error of {100 * level:g}% is out of reach. Even at a threshold of 0.999999 it is about "
            f"{worst.estimate:.1%} ({worst.null.label}), with {design.looks.size:,} participants. {advice}"
        )

    @classmethod
    def for_power(cls, design: Design, power: float, reached: float, scenario: str) -> Self:
        advice = "Allow a larger size, or plan for a larger effect."
        if design.stopping.equivalence or has_futility(design):
            advice += (
                " Futility and equivalence rules cap the power where the true effect is near their margin."
            )
        return cls(
            f"A power of {100 * power:g}% is out of reach. With {design.looks.size:,} participants, the most that "
            f"the search may use, it is about {reached:.0%} in the scenario {scenario!r}. {advice}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """`design` is the calibrated design. All figures are from the confirmation, which the search never saw."""

    design: Design
    original: Design
    target: float
    target_power: float | None
    checks: list[Check]
    drift_check: Check | None
    """The worst null under drift, where drift was not calibrated for."""
    tie_check: Check | None
    """Without a control: where two arms are equally good, and the rest are worse."""
    error_before: Check
    scenario: str
    before: dict[str, Any]
    after: dict[str, Any]
    """The scenario's operating characteristics."""
    bounds: tuple[Design, ...]
    """The loosest and strictest designs that the search could as well have given, with 95% confidence."""
    at_loosest: bool
    seed: int
    confirmation_seed: int
    attempts: int
    trials: int
    text: str
    """Of the file that the design was read from."""

    @property
    def worst(self) -> Check:
        return max(self.checks, key=lambda check: check.estimate)

    @property
    def superiority(self) -> float | tuple[float, ...]:
        return self.design.stopping.superiority

    @property
    def type_one_error(self) -> Figure:
        """In the worst case."""
        return Figure(self.worst.estimate, self.worst.mcse)

    @property
    def power(self) -> Figure | None:
        figure: Figure | None = self.after[power_figure(self.design)]
        return figure

    def write(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the new design, with the old file's comments, and its relative paths still right."""
        check_unused(path, overwrite)
        stamp = f"Calibrated with seed {self.seed}. {self.verdict()} Calibrate again after any change."
        write_design(self.design, path, self.text, textwrap.fill(stamp, 105))

    def verdict(self) -> str:
        worst, (low, high) = self.worst, self.worst.interval
        sided = (
            "one-sided " if self.design.control is not None or self.design.stopping.bar is not None else ""
        )
        verdict = (
            f"In {worst.replicates:,} fresh trials, the {sided}type I error is {worst.estimate:.2%} at worst "
            f"({worst.null.label}; 95% interval {low:.2%} to {high:.2%}), for a target of {100 * self.target:g}%."
        )
        if self.target_power and self.power:
            verdict += (
                f" With at most {self.design.looks.size:,} participants the power is {self.power.estimate:.1%} "
                f"(± {1.96 * self.power.mcse:.1%}), for a target of {100 * self.target_power:g}%."
            )
        return verdict

    def notes(self) -> list[str]:
        notes = []
        if self.at_loosest:
            notes.append(
                "Even the loosest threshold does not use up the type I error, because other rules end the trial "
                "first or it is too small. Such a threshold is weak evidence: change the rest of the design."
            )
        elif self.worst.interval[1] < self.target - 4 * self.worst.mcse:
            notes.append(
                "The error moves in steps in a trial like this, and the next step up passes the target."
            )
        else:
            loosest, strictest = (by_look(leading_threshold(bound)) for bound in self.bounds)
            if not isinstance(leading_threshold(self.design), tuple):
                notes.append(f"Another seed would give a threshold from about {loosest} to {strictest}.")
        if not self.at_loosest and np.min(leading_threshold(self.design)) < 1 - 4 * self.target:
            notes.append(
                "This threshold is weak evidence by itself. The error is held by the prior, by other rules or by "
                "a lack of events, so try a wider range of null rates before you rely on it."
            )
        if has_futility(self.design):
            notes.append(
                "Futility is non-binding: the error holds whether or not the committee follows that rule."
                if any(check.null.futility_ignored for check in self.checks)
                else "Futility is binding: the error holds only if that rule is always followed."
            )
        if (drift := self.drift_check) and drift.interval[0] > self.target:
            notes.append(
                f"Drift was not calibrated for, and it raises the type I error to {drift.estimate:.1%}. "
                f"{drift_advice(self.design)}"
            )
        if (tie := self.tie_check) and tie.interval[0] > self.target:
            notes.append(
                f"The target holds where all arms are alike. Where two are equally good and the rest are worse, one "
                f"of the two is declared superior in {tie.estimate:.1%} of trials. A winner is then a good choice, "
                "but has not been shown at this level to beat the runner-up."
            )
        if (failed := max(check.prob_failed_fit for check in self.checks)) > 0:
            notes.append(
                f"A fit failed in up to {failed:.2%} of the trials. No rule was applied at such a look."
            )
        if self.attempts > 1:
            notes.append(
                f"A target was missed on {self.attempts - 1} earlier fresh seed(s), so it was tightened."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The JSON that `bayesbandit calibrate --json` prints."""
        low, high = (leading_threshold(bound) for bound in self.bounds)
        return {
            "design": self.design.name,
            **_state(self.design, self.worst, self.after),
            "target": self.target,
            "target_power": self.target_power,
            "scenario": self.scenario,
            "threshold_interval": {"low": low, "high": high},
            "checks": [check.to_dict() for check in self.checks],
            "drift_check": self.drift_check and self.drift_check.to_dict(),
            "tie_check": self.tie_check and self.tie_check.to_dict(),
            "before": _state(self.original, self.error_before, self.before),
            "seed": self.seed,
            "confirmation_seed": self.confirmation_seed,
            "attempts": self.attempts,
            "trials": self.trials,
            "notes": self.notes(),
        }

    def __repr__(self) -> str:
        rule = "non-inferiority" if self.design.stopping.noninferiority else "superiority"
        head = f"{self.design.name}: {rule} at {by_look(leading_threshold(self.design))}"
        return "\n".join([head, self.verdict(), *self.notes()])


def _state(design: Design, error: Check, figures: dict[str, Any]) -> dict[str, Any]:
    stopping, power = design.stopping, figures[power_figure(design)]
    inferiority = [float(f"{design.inferiority(look):.6g}") for look in range(len(design.looks))]
    return {
        "superiority": stopping.superiority,
        "inferiority": inferiority if len(set(inferiority)) > 1 else inferiority[0],
        "noninferiority": stopping.noninferiority and stopping.noninferiority.probability,
        "max_size": design.looks.size,
        "looks": design.looks.triggers,
        "type_one_error": error.to_dict(),
        "power": power and power._asdict(),
        "mean_size": figures["mean_size"]._asdict(),
    }
