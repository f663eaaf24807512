"""What the reader of a simulation must know, and what to change.

A difference is reported only where it is beyond Monte Carlo error and large enough to matter.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bayesbandit.trial.calibration_nulls import has_futility, power_figure
from bayesbandit.trial.calibration_search import interval
from bayesbandit.trial.calibration_thresholds import usual_level
from bayesbandit.trial.characteristics import LARGE_IMBALANCE, Figure
from bayesbandit.trial.design import Design

if TYPE_CHECKING:
    from bayesbandit.trial.simulation import Simulation

USUAL_POWER = 0.8
_LEVELS = ("warn", "good", "info")
_RARE = 0.05
_LOW_COVERAGE = 0.9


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
    found = list(_false_claims(results, level))
    for name, result in results.scenarios.items():
        if result.case.role == "stated" and result.case.benchmark_of is None:
            found += [finding._replace(scenario=name) for finding in _of_stated(results, name, level)]
    found += _reliability(results)
    return sorted(found, key=lambda finding: _LEVELS.index(finding.level))


def drift_advice(design: Design) -> str:
    mends = []
    if design.control is not None and design.adapts and design.control_rule != "match":
        mends.append('match the control to the leading arm (control = "match" under [allocation])')
    if design.model.adjust != "period" and design.stopping.bar is None:
        mends.append('compare arms within periods (adjust = "period" under [model])')
    elif design.adapts:
        mends.append("keep the shares closer to equal (min and max under [allocation])")
    if design.stopping.bar is not None:
        return "A fixed bar cannot tell a change over time from an effect. Only a concurrent control can."
    first = f"{', or '.join(mends)}, then calibrate" if mends else "calibrate"
    return f"{first[0].upper()}{first[1:]} with --drift."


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
        else f"{chance:.1%}"
        if chance >= 0.00095
        else f"{chance:.2%}"
    )


def _apart(first: Figure, second: Figure) -> bool:
    return abs(first.estimate - second.estimate) > 2.5 * math.hypot(first.mcse, second.mcse)


def _false_claims(results: "Simulation", level: float) -> Iterator[Finding]:
    design, count = results.design, results.replicates
    sided = "one-sided " if design.control is not None or design.stopping.bar is not None else ""
    usual = (
        f"the usual {sided}{100 * level:g}%"
        if level == usual_level(design)
        else f"the target of {100 * level:g}%"
    )
    for role, key, what, claim in (
        (
            "null_margin",
            "false_noninferiority",
            "False non-inferiority",
            "an arm worse by the margin is passed",
        ),
        ("null", "type_one_error", "Type I error", "an arm is declared superior although none is better"),
    ):
        names = in_role(results, role), in_role(results, f"{role}_drift")
        steady, drifting = (results[name][key] if name else None for name in names)
        drift_fails = bool(drifting and interval(drifting.estimate, count)[0] > level)
        drift_fails &= not (steady and drifting) or (
            drifting.estimate > steady.estimate and _apart(drifting, steady)
        )
        if drifting and drift_fails and names[1]:
            equal = (benchmark_of(results, names[1]) or {}).get(key)
            detail = f"It is {_percent(steady.estimate)} when outcomes are steady. " if steady else ""
            detail += "A change over time that all arms share is mistaken for an effect."
            detail += (
                f" Under the same drift, equal allocation has {_percent(equal.estimate)}." if equal else ""
            )
            headline = f"{what} rises to {_percent(drifting.estimate)} under drift"
            yield Finding("warn", "drift", headline, detail, drift_advice(design))
        if not steady:
            continue
        low, high = interval(steady.estimate, count)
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
        else:
            spare = high < level / 2 and not design.stopping.noninferiority and not drift_fails
            advice = (
                "There is room to spare: calibrating would loosen the thresholds and gain power."
                if spare
                else ""
            )
            yield Finding(
                "info" if drift_fails else "good", key, f"{headline}, within {usual}", detail, advice
            )


def _of_stated(results: "Simulation", name: str, level: float) -> Iterator[Finding]:
    design, figures, where = results.design, results[name], f"in the scenario “{name}”"
    error, power = figures["type_one_error"], figures[power_figure(design)]
    if (
        error
        and interval(error.estimate, results.replicates)[0] > level
        and not _repeats_null(results, error)
    ):
        advice = (
            drift_advice(design) if design.scenarios[name].drift else "Calibrate with this scenario's rates."
        )
        headline = f"Type I error is {_percent(error.estimate)} {where}"
        yield Finding(
            "warn", "type_one_error", headline, "An arm that is no better is declared superior.", advice
        )
    if power:
        what = "Assurance" if results.scenarios[name].job.world.priors else "Power"
        detail = f"The trial randomises {figures['mean_size'].estimate:,.0f} on average, of at most {design.looks.size:,}."
        if duration := figures["mean_duration"]:
            detail += f" It takes {duration.estimate:.3g} {design.looks.unit} on average."
        if power.estimate + 2 * power.mcse < USUAL_POWER and what == "Power":
            advice = "If this is the effect that the trial must detect, calibrate with --power 0.8 to find the size."
            yield Finding(
                "warn", "power", f"Power is only {_percent(power.estimate)} {where}", detail, advice
            )
        else:
            kind: Literal["good", "info"] = "good" if power.estimate >= USUAL_POWER else "info"
            yield Finding(kind, "power", f"{what} is {_percent(power.estimate)} {where}", detail)
        yield from _against_equal(results, name, where)
    yield from _hazards(figures, where, design)


def _repeats_null(results: "Simulation", error: Figure) -> bool:
    null = in_role(results, "null")
    return null is not None and results[null]["type_one_error"] == error


def _against_equal(results: "Simulation", name: str, where: str) -> Iterator[Finding]:
    own, equal, key = results[name], benchmark_of(results, name), power_figure(results.design)
    if not equal or not equal[key]:
        return
    gain, saved = (
        own[key].estimate - equal[key].estimate,
        equal["mean_size"].estimate - own["mean_size"].estimate,
    )
    detail = (
        f"Power is {_percent(own[key].estimate)} against {_percent(equal[key].estimate)}, and the mean size is "
        f"{own['mean_size'].estimate:,.0f} against {equal['mean_size'].estimate:,.0f}."
    )
    if own["share_on_best_arm"]:
        shares = (_percent(figures["share_on_best_arm"].estimate) for figures in (own, equal))
        detail += " The best arm gets {} of participants against {}.".format(*shares)
    detail += " Both use the same thresholds."
    if abs(gain) < 0.02 or not _apart(own[key], equal[key]):
        fewer = saved > 0.02 * equal["mean_size"].estimate and _apart(own["mean_size"], equal["mean_size"])
        headline = "about the power of equal allocation" + (", with fewer participants" if fewer else "")
        yield Finding("info", "benchmark", f"The design has {headline} {where}", detail)
    elif gain > 0:
        yield Finding("good", "benchmark", f"The design has more power than equal allocation {where}", detail)
    else:
        advice = "Weigh that against the benefit to participants, or keep the shares closer to equal."
        yield Finding("warn", "benchmark", f"Equal allocation has more power {where}", detail, advice)


def _hazards(figures: dict[str, Any], where: str, design: Design) -> Iterator[Finding]:
    for key, what, advice in (
        (
            "prob_best_dropped",
            "The best arm is dropped",
            "Drop arms less readily, or set stopping.min_per_arm.",
        ),
        (
            "prob_large_imbalance",
            f"A worse arm outnumbers the best by over {LARGE_IMBALANCE:.0%} of participants",
            "Soften the allocation (a lower power, or a higher min under [allocation]).",
        ),
        (
            "false_equivalence",
            "Equivalence is wrongly declared",
            "Raise its probability, or narrow its margin.",
        ),
    ):
        by_plan = key == "prob_large_imbalance" and (
            not design.adapts or design.control_rule not in ("match", "none")
        )
        if (figure := figures[key]) and figure.estimate - 2 * figure.mcse > _RARE and not by_plan:
            yield Finding("warn", key, f"{what} in {_percent(figure.estimate)} of trials {where}", "", advice)
    covered = [(arm["coverage"], name) for name, arm in figures["arms"].items() if arm["coverage"]]
    coverage, arm = min(covered, default=(Figure(1, 0), ""))
    if coverage.estimate + 3 * coverage.mcse < _LOW_COVERAGE:
        headline = f"The 95% interval for {arm} holds the truth in only {_percent(coverage.estimate)} of trials {where}"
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
