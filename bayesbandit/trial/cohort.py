"""What the simulation asks of the participants of the trials that are still running."""

from abc import ABC, abstractmethod

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Data, Summaries

_PARTS = ("count", "total", "spread")


class Cohort(ABC):
    """`rows` are positions among the running trials."""

    @abstractmethod
    def advance(self, look: int, shares: Floats) -> Mask:
        """Randomise with these shares until the look is due, and say in which trials it ever falls due."""

    @abstractmethod
    def known(self) -> Data:
        """The outcomes known at the look."""

    @abstractmethod
    def complete(self, rows: Ints) -> Data | None:
        """Everyone randomised, once their outcomes are in, or None where that is what was known already."""

    @abstractmethod
    def totals(self, rows: Ints) -> tuple[Floats, Floats]:
        """Participants by arm, and the sum of all their outcomes."""

    @abstractmethod
    def keep(self, rows: Ints) -> None:
        """Go on with these trials only."""

    def time(self) -> Floats | None:
        """The time of the look, in scenarios that have a calendar."""
        return None


def with_latest_periods(earlier: Summaries | None, latest: Summaries, first: int) -> Summaries:
    """Summaries by period, with those of the periods from `first` on added. The periods before are only copied."""
    replicates, periods, arms = latest.count.shape
    joined, touched = Summaries.zeros(replicates, first + periods, arms), Summaries.zeros(*latest.count.shape)
    for name in _PARTS if earlier is not None else ():
        part = getattr(earlier, name)
        getattr(joined, name)[:, : part.shape[1]] = part
        getattr(touched, name)[:] = getattr(joined, name)[:, first:]
    touched += latest
    for name in _PARTS:
        getattr(joined, name)[:, first:] = getattr(touched, name)
    return joined
