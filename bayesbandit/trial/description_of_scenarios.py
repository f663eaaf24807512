"""The scenarios of a simulation in plain words."""

from collections.abc import Mapping
from typing import Any

from bayesbandit.trial.description import difference, in_words, source_name
from bayesbandit.trial.design import Design
from bayesbandit.trial.scenario import Distribution, Drift, Scenario
from bayesbandit.trial.study import Case

_TITLES = {
    "null": "No difference",
    "null_drift": "No difference, with drift",
    "null_margin": "Worse by the margin",
    "null_margin_drift": "Worse by the margin, with drift",
}
_LINKS = {"binary": "log odds", "count": "log mean", "ordinal": "log odds", "survival": "log hazard"}


def scenario_title(name: str, case: Case) -> str:
    """The user's own name for a scenario, or what an added one is."""
    return _TITLES.get(case.role, case.benchmark_of or name)


def describe_scenario(design: Design, scenario: Scenario) -> list[str]:
    """All that a scenario says, but for the arms' true means."""
    lines = _null(design, scenario) if scenario.null else []
    if scenario.data:
        lines.append(f"Participants are resampled from {scenario.data}.")
    if scenario.source:
        lines.append(f"Outcomes come from the function {source_name(scenario.source)}.")
    for key, what in (("sd", "standard deviation"), ("dispersion", "dispersion"), ("shape", "Weibull shape")):
        if (value := getattr(scenario, key)) is not None:
            lines.append(f"The {what} is {_by_arm(value)}.")
    if scenario.probabilities is not None:
        lines.append(f"The levels' probabilities are {_by_arm(scenario.probabilities)}.")
    if scenario.odds_ratio and not scenario.null:
        lines.append(f"The odds ratio for a higher level is {_by_arm(scenario.odds_ratio)}.")
    means = scenario.mean if isinstance(scenario.mean, Mapping) and not scenario.null else {}
    if priors := {arm: mean for arm, mean in means.items() if isinstance(mean, Distribution)}:
        lines.append(f"Each trial draws its truth, so power is assurance: {_by_arm(priors)}.")
    for name, covariate in scenario.covariates.items():
        effect = f", with the effect {_by_arm(covariate.effect)}" if covariate.effect else ""
        lines.append(f"The covariate {name} is {_shown(covariate)}{effect}.")
    if isinstance(scenario.drift, Drift):
        lines.append(_drift(design, scenario, scenario.drift))
    elif scenario.drift:
        lines.append("Outcomes improve steadily in every arm, by half a standard deviation over the trial.")
    return lines + _timing(design, scenario)


def _null(design: Design, scenario: Scenario) -> list[str]:
    if scenario.null == "margin":
        return ["Every other arm is worse than the control by exactly the margin."]
    if design.stopping.bar is not None:
        return ["Every arm is exactly at the bar."]
    return ["No arm is better than another."]


def _drift(design: Design, scenario: Scenario, drift: Drift) -> str:
    on_link = drift.scale == "link" and design.outcome.kind in _LINKS
    what = f"the {_LINKS[design.outcome.kind]}" if on_link else "the mean outcome"
    size = f"{abs(drift.size):g}" if on_link else difference(design, abs(drift.size))
    if drift.shape == "seasonal":
        unit = design.looks.unit if scenario.accrual else "participants"
        return f"In every arm, {what} swings by {size} in a cycle of {drift.period:g} {unit}."
    when = "steadily over the trial" if drift.shape == "linear" else f"after {drift.at:.0%} of participants"
    return f"In every arm, {what} {'rises' if drift.size > 0 else 'falls'} by {size} {when}."


def _timing(design: Design, scenario: Scenario) -> list[str]:
    lines, unit = [], design.looks.unit
    if accrual := scenario.accrual:
        first, *later = accrual.rate
        steps = (
            f", then {rate:g} after {unit[:-1]} {time:g}"
            for rate, time in zip(later, accrual.until, strict=True)
        )
        lines.append(f"{first:g} participants arrive a {unit[:-1]}{''.join(steps)}.")
    if delay := scenario.delay:
        spread = f" on average (standard deviation {delay.sd:g})" if delay.sd else ""
        lines.append(f"An outcome is known after {_lasting(delay.mean, unit)}{spread}.")
    if scenario.dropout:
        lines.append(f"{100 * scenario.dropout:g}% drop out.")
    if scenario.follow_up:
        lines.append(f"Follow-up ends after {_lasting(scenario.follow_up, unit)}.")
    return lines


def _lasting(time: float, unit: str) -> str:
    return f"{time:g} {unit[:-1] if time == 1 else unit}"


def _by_arm(value: Any) -> str:
    if isinstance(value, Mapping) and value:
        return in_words(f"{_shown(item)} for {arm}" for arm, item in value.items())
    return _shown(value)


def _shown(value: Any) -> str:
    if isinstance(value, Distribution):
        given = value.model_dump(exclude_unset=True, exclude={"distribution", "effect"})
        parameters = ", ".join(f"{key} {_by_arm(item)}" for key, item in given.items())
        return f"{value.distribution} ({parameters})" if parameters else f"standard {value.distribution}"
    return " / ".join(f"{item:g}" for item in value) if isinstance(value, tuple) else f"{value:g}"
