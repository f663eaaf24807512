"""What every model offers to trials, agents and `fit`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

from bayesbandit.core.data import Data, Rows
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support

if TYPE_CHECKING:
    from xarray import DataTree

type Effort = Literal["simulation", "decision"]
"""A simulation fits many data sets and flags failures. A decision fits one, to full accuracy, or raises."""


class Model(ABC):
    """Turns observations into a posterior over the arms' expected rewards. A model holds no data."""

    @property
    def needs(self) -> Literal["summaries", "periods", "rows"]:
        """Summaries by (replicate, arm), summaries by (replicate, period, arm), or participants' rows."""
        return "summaries"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads besides `arm` and `outcome`."""
        return ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that must be read as labels, even where they hold numbers."""
        return ()

    @property
    def support(self) -> Support:
        return Support.REAL

    def for_arms(self, arms: Sequence[str]) -> Self:
        """The model for these arms in this order, with priors that are given by name put in their slots."""
        return self

    def data_from(self, rows: Rows) -> Data:
        """Rows in the form that `posterior` takes."""
        if self.needs == "rows":
            return rows
        return rows.summaries_by("period") if self.needs == "periods" else rows.summaries()

    @abstractmethod
    def posterior(
        self, data: Data, streams: Streams, effort: Effort = "decision", previous: Posterior | None = None
    ) -> Posterior:
        """Fit every replicate. `previous`, the same replicates' last posterior, may serve as a warm start."""

    @abstractmethod
    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        """Export one replicate, with `draws` a chain where the draws are made for the purpose.

        Where `rows` holds only the labels, the groups that describe single observations are left out.
        """
