"""Figures as text, with no more digits than they deserve."""

import math
from collections.abc import Mapping
from typing import Any


def percent(chance: float | None, digits: int = 1) -> str:
    return "–" if chance is None or math.isnan(chance) else f"{100 * chance:.{digits}f}%"


def probability(chance: float | None) -> str:
    """A posterior probability is never shown as 0 or 1."""
    if chance is None or math.isnan(chance):
        return "–"
    return "<0.0001" if chance < 0.0001 else ">0.9999" if chance > 0.9999 else f"{chance:.4f}"


def number(value: float | None, precision: float | None = None) -> str:
    """Rounded to the second digit of `precision`, such as a standard error, or else to four digits."""
    if value is None or math.isnan(value):
        return "–"
    if not math.isfinite(value):
        return "∞" if value > 0 else "−∞"
    if not precision or not math.isfinite(precision) or precision < 1e-13 * abs(value):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    decimals = max(1 - math.floor(math.log10(precision)), 0)
    return f"{value:,.{decimals}f}" if decimals <= 10 and abs(value) < 1e15 else f"{value:.4g}"


def estimated(figure: tuple[float, float] | None, as_percent: bool = False) -> str:
    """An estimate with its Monte Carlo error in brackets."""
    if figure is None:
        return "–"
    value, error = figure
    if as_percent:
        digits = 2 if 0 < error < 0.001 else 1
        return percent(value, digits) + ("" if math.isnan(error) else f" ({100 * error:.{digits}f})")
    return number(value, 10 * error) + ("" if math.isnan(error) else f" ({number(error, 10 * error)})")


def interval(estimate: Mapping[str, Any] | None, centre: str = "estimate") -> str:
    """A centre with the `low` and `high` ends of its interval in brackets."""
    if not estimate or estimate[centre] is None:
        return "–"
    if estimate["low"] is None or estimate["high"] is None:
        return f"{number(estimate[centre])} (no interval)"
    width = estimate["high"] - estimate["low"]
    precision = min(width, estimate[centre]) / 4 if estimate["low"] > 0 else width / 4
    middle, low, high = (
        number(estimate[key], precision).replace("-", "−") for key in (centre, "low", "high")
    )
    return f"{middle} ({low} to {high})"
