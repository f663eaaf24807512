"""Errors whose message is meant for the user. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_SHOWN = 12


class BayesBanditError(Exception):
    """Base of every error that bayesbandit raises on purpose."""


class InputError(BayesBanditError, ValueError):
    """An argument or option that cannot be right."""


class DesignError(InputError):
    """A design or plan that is malformed or impossible."""


class DataError(InputError):
    """Data that cannot be read with certainty."""


class ModelError(InputError):
    """A mistake in a model, or a model that does not suit its use."""


class FitError(BayesBanditError):
    """A posterior that could not be computed accurately enough to report."""


def listed(names: Iterable[object]) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    more = len(quoted) - _MOST_NAMES_SHOWN
    return ", ".join(quoted[:_MOST_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def suggest(name: object, choices: Iterable[object]) -> str:
    """A sentence with the likely mend for a name that is not among the choices."""
    known = {str(choice).casefold(): str(choice) for choice in choices}
    if close := difflib.get_close_matches(str(name).casefold(), known, n=1, cutoff=0.7):
        return f"Did you mean {known[close[0]]!r}?"
    return f"Choose from {listed(known.values())}." if known else "There are none to choose from."
