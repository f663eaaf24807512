"""Refusing arguments that are out of range."""

from numbers import Integral, Real

from bayesbandit.core.errors import InputError


def check_count(name: str, value: object, most: int, least: int = 1) -> int:
    """Refuse anything but a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, least: float, most: float) -> float:
    """Refuse anything but a number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)
