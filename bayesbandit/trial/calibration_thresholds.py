"""One dial that moves all the thresholds on which a false claim depends.

The dial is −z of the loosest look. Thresholds by look are scaled together as normal quantiles, so Pocock's and
O'Brien and Fleming's boundaries keep their shapes, and a look whose threshold is 1 stays off.
"""

import math
from numbers import Real
from typing import Any

from bayesbandit.core.errors import DesignError, InputError
from bayesbandit.trial.calibration_search import NORMAL
from bayesbandit.trial.design import Design
from bayesbandit.trial.sections import at_look

# Probabilities nearer to 1 than this are not computed accurately enough to decide by.
STRICTEST = NORMAL.inv_cdf(1e-6)
LOOSEST = NORMAL.inv_cdf(0.45)


def usual_level(design: Design) -> float:
    """One-sided against a control or a bar; otherwise any arm may win, which is two-sided."""
    return 0.05 if design.control is None and design.stopping.bar is None else 0.025


def check_chance(what: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{what} must be from {low:g} to {high:g}, not {value!r}. Write 5% as 0.05.")


def check_level(level: object) -> None:
    check_chance("The type I error", level, 0.0001, 0.4)


def dial_of(design: Design) -> float:
    if (loosest := min(_leading(design))) == 1:
        key = "noninferiority.probability" if design.stopping.noninferiority else "superiority"
        raise DesignError(
            f"stopping.{key}: it is 1 at every look, so there is nothing to calibrate. "
            "Give any value below 1 to start from."
        )
    return -NORMAL.inv_cdf(max(loosest, 0.501))


def with_dial(design: Design, dial: float) -> Design:
    """The design with its thresholds moved, and rounded as they will be written."""
    stopping, looks = design.stopping, range(len(design.looks))
    factor = dial / dial_of(design)
    moved = [
        1.0 if value == 1 else _with_tail(NORMAL.cdf(-factor * NORMAL.inv_cdf(max(value, 0.501))))
        for value in _leading(design)
    ]
    if rule := stopping.noninferiority:
        # Superiority is a claim of non-inferiority too, so it may not be the easier one to make.
        superiority = [
            max(at_look(stopping.superiority, look), moved[look] if moved[look] < 1 else min(moved))
            for look in looks
        ]
        margin_rule = rule.model_dump(exclude_unset=True) | {"probability": _like(rule.probability, moved)}
        return design.replace(
            stopping={"noninferiority": margin_rule, "superiority": _like(stopping.superiority, superiority)}
        )
    changes = {"superiority": _like(stopping.superiority, moved)}
    if _inferiority_follows(design):
        changes["inferiority"] = _like(stopping.inferiority, _inferiority(design, moved))
    return design.replace(stopping=changes)


def leading_threshold(design: Design) -> float | tuple[float, ...]:
    """The threshold of the claim that the trial sets out to make."""
    rule = design.stopping.noninferiority
    return rule.probability if rule else design.stopping.superiority


def _leading(design: Design) -> list[float]:
    return [at_look(leading_threshold(design), look) for look in range(len(design.looks))]


def _inferiority_follows(design: Design) -> bool:
    """Without a control, dropping arms can crown a winner. With one, only a mirror image is kept as one."""
    stopping = design.stopping
    if stopping.inferiority is None:
        return False
    return (design.control is None and stopping.bar is None) or all(
        math.isclose(design.inferiority(look), 1 - old, abs_tol=1e-12)
        for look, old in enumerate(_leading(design))
    )


def _inferiority(design: Design, moved: list[float]) -> list[float]:
    """Each look keeps its ratio of inferiority to 1 − superiority."""
    old = _leading(design)
    overall = (1 - min(moved)) / (1 - min(old))
    ratios = [
        overall if before == 1 else (1 - now) / (1 - before) for before, now in zip(old, moved, strict=True)
    ]
    most = 0.95 / len(design.arms) if design.control is None and design.stopping.bar is None else 0.5
    return [float(f"{min(design.inferiority(look) * ratio, most):.3g}") for look, ratio in enumerate(ratios)]


def _with_tail(tail: float) -> float:
    """1 − tail, to three digits of the tail."""
    return round(1 - tail, min(2 - math.floor(math.log10(max(tail, 1e-12))), 14))


def _like(given: Any, values: list[float]) -> float | list[float]:
    return values if isinstance(given, tuple) or len(set(values)) > 1 else values[0]
