"""What the reader of a simulation must know, and what to change.

A difference is reported only where it is beyond Monte Carlo error and large enough to matter.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bayesbandit.trial.calibration_nulls import has_futility, power_figure
from bayesbandit.trial.calibration_search import interval
from bayesbandit.trial.calibration_thresholds import usual_level
from bayesbandit.trial.characteristics import Figure
from bayesbandit.trial.description import in_words
from bayesbandit.trial.design import Design

if TYPE_CHECKING:
    from bayesbandit.trial.simulation import Simulation

USUAL_POWER = 0.8
_LEVELS = ("warn", "good", "info")
_RARE = 0.05
_LOW_COVERAGE = 0.9
_POWER_THAT_MATTERS = 0.02
_CLAIMS = {
    "null": ("type_one_error", "Type I error", "an arm is declared superior although none is better"),
    "null_margin": ("false_noninferiority", "False non-inferiority", "an arm worse by the margin passes"),
}
_HAZARDS = {
    "prob_best_dropped": (
        "The best arm is dropped",
        "Drop arms less readily, or later (min_per_arm under [stopping]).",
    ),
    "prob_large_imbalance": (
        "A worse arm gets many more participants than the best",
        "Soften the allocation, with a lower power or a higher min under [allocation].",
    ),
    "false_equivalence": ("Equivalence is wrongly declared", "Raise the probability that it needs."),
}


class Finding(NamedTuple):
    level: Literal["warn", "good", "info"]
    topic: str
    headline: str
    detail: str = ""
    advice: str = ""
    scenario: str | None = None
    """The design's own scenario that it is about, if any."""


def findings(results: "Simulation", level: float | None = None) -> list[Finding]:
    """Warnings first. The type I error is judged against `level`: by default 0.025 one-sided, or else 0.05."""
    level = usual_level(results.design) if level is None else level
    found = [*_false_claims(results, "null_margin", level), *_false_claims(results, "null", level)]
    inflated = any(finding.level == "warn" and finding.topic != "drift" for finding in found)
    for name, result in results.scenarios.items():
        if result.case.role == "stated" and result.case.benchmark_of is None:
            own = [*_error_in(results, name, level), *_power(results, name, inflated)]
            own += [*_against_equal(results, name), *_hazards(results, name)]
            found += [
                f._replace(headline=f"{f.headline} in the scenario “{name}”", scenario=name) for f in own
            ]
    return sorted([*_merged(found), *_reliability(results)], key=lambda finding: _LEVELS.index(finding.level))


def drift_advice(design: Design) -> str:
    if design.stopping.bar is not None:
        return "A fixed bar cannot tell a change over time from an effect. Only a concurrent control can."
    mends = []
    if design.control is not None and design.adapts and design.control_rule != "match":
        mends.append('match the control to the leading arm (control = "match" under [allocation])')
    if design.model.adjust != "period" and (design.adapts or design.openings.any() or len(design.arms) > 2):
        mends.append('compare arms within periods (adjust = "period" under [model])')
    elif design.adapts:
        mends.append("keep the shares closer to equal (min and max under [allocation])")
    steps = f"{', or '.join(mends)}, then calibrate" if mends else "calibrate"
    return f"{steps[0].upper()}{steps[1:]} with --drift."


def benchmark_name(results: "Simulation", name: str) -> str | None:
    return next((twin for twin, r in results.scenarios.items() if r.case.benchmark_of == name), None)


def benchmark_of(results: "Simulation", name: str) -> dict[str, Any] | None:
    """A scenario's figures under equal allocation."""
    return results[twin] if (twin := benchmark_name(results, name)) else None


def in_role(results: "Simulation", role: str) -> str | None:
    """The name of the added scenario with this role, where it was run."""
    return next((name for name, r in results.scenarios.items() if r.case[2:] == (role, None)), None)


def _percent(chance: float) -> str:
    return (
        f"{chance:.0%}"
        if 0.0995 <= chance < 0.985
        else f"{chance:.{1 if chance >= 0.00095 or not chance else 2}%}"
    )


def _apart(first: Figure, second: Figure) -> bool:
    return abs(first.estimate - second.estimate) > 2.5 * math.hypot(first.mcse, second.mcse)


def above(figure: Figure | None, level: float, results: "Simulation") -> bool:
    return figure is not None and interval(figure.estimate, results.replicates)[0] > level


def _merged(found: list[Finding]) -> list[Finding]:
    """What several scenarios have in common is told once. Each keeps its own power."""
    groups: dict[object, list[Finding]] = {}
    for finding in found:
        alone = finding.scenario is None or finding.topic in ("power", "type_one_error")
        groups.setdefault(finding if alone else finding[:2], []).append(finding)
    merged = []
    for first, *others in groups.values():
        also = f" This also goes for {in_words(f'“{other.scenario}”' for other in others)}." if others else ""
        merged.append(first._replace(detail=(first.detail + also).strip()))
    return merged


def _false_claims(results: "Simulation", role: str, level: float) -> Iterator[Finding]:
    design, (key, what, claim) = results.design, _CLAIMS[role]
    names = in_role(results, role), in_role(results, f"{role}_drift")
    steady, drifting = (results[name][key] if name else None for name in names)
    drift_fails = above(drifting, level, results)
    if drift_fails and steady and drifting and above(steady, level, results):
        drift_fails = drifting.estimate > steady.estimate and _apart(drifting, steady)
    if drift_fails and drifting and names[1]:
        detail = f"It is {_percent(steady.estimate)} when outcomes are steady. " if steady else ""
        rises = not steady or _apart(drifting, steady)
        detail += (
            "A change over time that all arms share is mistaken for an effect."
            if rises
            else "Monte Carlo error cannot tell the two apart, so drift may not be the cause."
        )
        if equal := (benchmark_of(results, names[1]) or {}).get(key):
            detail += f" Under the same drift, equal allocation has {_percent(equal.estimate)}."
        headline = f"{what} {'rises to' if rises else 'is'} {_percent(drifting.estimate)} under drift"
        yield Finding("warn", "drift", headline, detail, drift_advice(design))
    if not steady:
        return
    low, high = interval(steady.estimate, results.replicates)
    sided = "" if design.control is None and design.stopping.bar is None else "one-sided "
    usual = f"the {'usual' if level == usual_level(design) else 'chosen'} {sided}{100 * level:g}%"
    headline = f"{what} is {_percent(steady.estimate)}"
    detail = f"That is the chance that {claim} (95% interval {_percent(low)} to {_percent(high)})."
    detail += f" Under drift it is {_percent(drifting.estimate)}." if drifting and not drift_fails else ""
    detail += " It assumes that the futility rule is followed." if has_futility(design) else ""
    if low > level:
        advice = "Tighten the thresholds: bayesbandit calibrate finds the ones that hold it."
        yield Finding("warn", key, f"{headline}, above {usual}", detail, advice)
    elif steady.estimate > level or high > 1.5 * level:
        headline += f", which Monte Carlo error cannot tell from {usual}"
        yield Finding("info", key, headline, detail, "More trials would narrow the interval.")
    elif drift_fails:
        yield Finding("info", key, f"{headline} without drift, within {usual}", detail)
    else:
        spare = high < level / 2 and not design.stopping.noninferiority
        advice = "There is room to spare: calibrating would gain power." if spare else ""
        # In a non-inferiority trial, the error at the margin is the one to judge by.
        aside = role == "null" and design.stopping.noninferiority
        yield Finding("info" if aside else "good", key, f"{headline}, within {usual}", detail, advice)


def _error_in(results: "Simulation", name: str, level: float) -> Iterator[Finding]:
    """Unless the null has told of it already."""
    error, null = results[name]["type_one_error"], in_role(results, "null")
    known = results[null]["type_one_error"] if null else None
    told = (
        known and above(known, level, results) and error and error.estimate <= known.estimate + 3 * known.mcse
    )
    if above(error, level, results) and not told:
        drifts = results.design.scenarios[name].drift
        advice = drift_advice(results.design) if drifts else "Tighten the thresholds until it holds here too."
        headline = f"Type I error is {_percent(error.estimate)}"
        yield Finding(
            "warn", "type_one_error", headline, "An arm that is no better is declared superior.", advice
        )


def _power(results: "Simulation", name: str, inflated: bool) -> Iterator[Finding]:
    design, figures = results.design, results[name]
    if not (power := figures[power_figure(design)]):
        return
    size, shown = figures["mean_size"].estimate, _percent(power.estimate)
    detail = f"The trial randomises {size:,.0f} on average, of at most {design.looks.size:,}."
    if duration := figures["mean_duration"]:
        detail += f" It takes {duration.estimate:.3g} {design.looks.unit} on average."
    detail += " Power will fall once the type I error is mended." if inflated else ""
    if results.scenarios[name].job.world.priors:
        yield Finding(
            "info", "power", f"Assurance is {shown}", f"That is power, averaged over the prior. {detail}"
        )
    elif power.estimate + 2 * power.mcse < USUAL_POWER:
        advice = "If the trial must detect this effect, calibrate with --power 0.8 to find the size."
        yield Finding("warn", "power", f"Power is only {shown}", detail, advice)
    else:
        ample = power.estimate >= USUAL_POWER and not inflated
        yield Finding("good" if ample else "info", "power", f"Power is {shown}", detail)


def _against_equal(results: "Simulation", name: str) -> Iterator[Finding]:
    own, equal, key = results[name], benchmark_of(results, name), power_figure(results.design)
    if not equal or not equal[key]:
        return
    detail = (
        f"Power is {_percent(own[key].estimate)} against {_percent(equal[key].estimate)}, and the mean size is "
        f"{own['mean_size'].estimate:,.0f} against {equal['mean_size'].estimate:,.0f}."
    )
    if own["share_on_best_arm"]:
        shares = (_percent(figures["share_on_best_arm"].estimate) for figures in (own, equal))
        detail += " The best arm gets {} of participants against {}.".format(*shares)
    null = in_role(results, "null")
    errors = [f["type_one_error"] for f in (results[null], benchmark_of(results, null)) if f] if null else []
    if unfair := len(errors) == 2 and all(errors) and _apart(*errors):
        shown = " against ".join(_percent(error.estimate) for error in errors)
        detail += f" Their type I errors differ ({shown}), so calibrate both before choosing."
    gain = own[key].estimate - equal[key].estimate
    if abs(gain) < _POWER_THAT_MATTERS or not _apart(own[key], equal[key]):
        yield Finding("info", "benchmark", "The design has about the power of equal allocation", detail)
    elif gain > 0:
        bought = unfair and errors[0].estimate > errors[1].estimate
        yield Finding(
            "info" if bought else "good",
            "benchmark",
            "The design has more power than equal allocation",
            detail,
        )
    else:
        advice = "Weigh that against the benefit to participants, or keep the shares closer to equal."
        yield Finding("warn", "benchmark", "Equal allocation has more power", detail, advice)


def _hazards(results: "Simulation", name: str) -> Iterator[Finding]:
    figures, equal = results[name], benchmark_of(results, name) or {}
    design = results.design
    # Arms that leave early or open late unbalance any trial, and some designs favour the control on purpose.
    staggered = (
        design.stopping.winner == "graduate" or design.stopping.bar is not None or design.openings.any()
    )
    planned = bool(staggered or not design.adapts or design.control_rule not in ("match", "none"))
    for key, (what, advice) in _HAZARDS.items():
        usual = (equal.get(key) or (0.0,))[0] + planned if key == "prob_large_imbalance" else 0.0
        if above(figures[key], usual + _RARE, results):
            yield Finding("warn", key, f"{what} in {_percent(figures[key].estimate)} of trials", "", advice)
    covered = [(row["coverage"], arm) for arm, row in figures["arms"].items() if row["coverage"]]
    coverage, arm = min(covered, default=(Figure(1, 0), ""))
    if coverage.estimate + 3 * coverage.mcse < _LOW_COVERAGE:
        headline = (
            f"The 95% interval for {arm} holds the truth in only {_percent(coverage.estimate)} of trials"
        )
        advice = "Check that the model suits the scenario. Early stopping and drift also bias estimates."
        yield Finding("warn", "coverage", headline, "", advice)


def _reliability(results: "Simulation") -> Iterator[Finding]:
    failed = max(result.figures["prob_failed_fit"].estimate for result in results.scenarios.values())
    if failed > 0.01:
        headline = f"The model could not be fitted at some look in up to {_percent(failed)} of trials"
        advice = "Give the model firmer priors, or hold the first look later."
        yield Finding("warn", "failed_fits", headline, "No rule is applied at such a look.", advice)
    if results.replicates < 1000:
        headline = f"These figures are rough: they rest on {results.replicates:,} trials a scenario"
        yield Finding("info", "replicates", headline, "", "Use 10,000 or more for a protocol.")
