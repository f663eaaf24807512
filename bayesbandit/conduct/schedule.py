"""Whether the next look is due. It uses pooled counts only, so anyone may be told."""

from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesbandit.conduct.counts import Counts
from bayesbandit.core.errors import InputError

if TYPE_CHECKING:
    from bayesbandit.trial.design import Design

_DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


class Progress(NamedTuple):
    look: int
    """Counted from 1."""
    unit: str
    needed: float
    reached: float
    exhausted: bool
    """Everyone is enrolled and has an outcome or has withdrawn, so the count can rise no further."""

    @property
    def due(self) -> bool:
        return self.reached >= self.needed

    def __str__(self) -> str:
        so_far = f"{np.floor(self.reached * 100) / 100:,.10g} so far"
        return f"Look {self.look} is planned at {self.needed:,.10g} {self.unit}, with {so_far}."


def progress(design: "Design", looks_taken: int, enrolled: int, counts: Counts, elapsed: float) -> Progress:
    looks, survival = design.looks, design.outcome.kind == "survival"
    look, needed = looks_taken + 1, looks.triggers[looks_taken]
    if looks.times:
        return Progress(look, looks.unit, needed, elapsed, False)
    if survival and looks.events:
        # A censored time may still end in an event.
        settled = counts.events + counts.withdrawn_without_event
    else:
        settled = counts.observed + counts.withdrawn_unobserved
    unit, reached = ("events", counts.events) if looks.events else ("outcomes", counts.observed)
    return Progress(look, unit, needed, reached, settled == enrolled >= looks.size)


def elapsed_since(opened: str, moment: datetime, design: "Design") -> float:
    return (moment - datetime.fromisoformat(opened)).total_seconds() / 86_400 / _DAYS[design.looks.unit]


def as_moment(given: str | date) -> datetime:
    """A date means its first moment in UTC."""
    try:
        moment = datetime.fromisoformat(str(given).strip())
    except ValueError:
        raise InputError(f"{given!r} is not a date. Write it as 2027-03-31.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
