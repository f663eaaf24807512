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
    """Summaries by period, with more added to the periods from `first` on. The others are only copied."""
    replicates, periods, arms = latest.count.shape
    before, touched = 0 if earlier is None else earlier.count.shape[1], slice(first, first + periods)
    joined = Summaries.zeros(replicates, max(before, touched.stop), arms)
    for name in _PARTS if earlier is not None else ():
        getattr(joined, name)[:, :before] = getattr(earlier, name)
    latest = Summaries(*(getattr(joined, name)[:, touched] for name in _PARTS)) + latest
    for name in _PARTS:
        getattr(joined, name)[:, touched] = getattr(latest, name)
    return joined
