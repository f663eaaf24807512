"""A user's PyMC or JAX model as a `Model`."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bayesbandit.core.data import Data, Rows
from bayesbandit.core.errors import DataError, InputError, suggest
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support
from bayesbandit.sampled.program import Source, remembered

if TYPE_CHECKING:
    from xarray import DataTree

    from bayesbandit.sampled.engine import Engine

_METHODS = ("auto", "laplace", "nuts")


@dataclass(frozen=True, eq=False)
class SampledModel(Model):
    """It pickles as what the user wrote. Its copies in one process share what has been built and compiled."""

    source: Source
    method: Literal["auto", "laplace", "nuts"] = "auto"
    arms: tuple[str, ...] | None = None
    identity: uuid.UUID = field(default_factory=uuid.uuid4, repr=False)

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise InputError(f"There is no method {self.method!r}. {suggest(self.method, _METHODS)}")

    @property
    def needs(self) -> Literal["summaries", "periods", "rows"]:
        return "rows"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns

    @property
    def support(self) -> Support:
        return self._description[0]

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that it names as dimensions, which must be read as labels."""
        return self._description[1]

    def for_arms(self, arms: Sequence[str]) -> Self:
        return replace(self, arms=tuple(arms))

    def posterior(
        self, data: Data, streams: Streams, effort: Effort = "decision", previous: Posterior | None = None
    ) -> Posterior:
        assert isinstance(data, Rows)
        self.check_outcomes(data)
        return self.engine(data).posterior(data, streams, effort, self.method, previous)

    def check_outcomes(self, rows: Rows) -> None:
        support = (self if self.arms == rows.arms else replace(self, arms=rows.arms)).support
        if (wrong := ~support.holds(rows.outcome) & ~np.isnan(rows.outcome)).any():
            raise DataError(f"The model's outcome must be {support.value}, not {rows.outcome[wrong][0]:g}.")

    def engine(self, rows: Rows) -> "Engine":
        from bayesbandit.sampled.engine import Engine

        names = ("arm", "outcome", *self.columns)
        levels = {name: tuple(rows.levels[name]) for name in names if name in rows.levels}
        return self.once(("engine", *levels.items()), lambda: Engine(self.source, levels))

    def once[T](self, key: tuple[Any, ...], build: Callable[[], T]) -> T:
        """What `build` gives, kept for this model and its copies."""
        return remembered((self.identity, *key), build)

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        from bayesbandit.sampled.export import posterior_tree
        from bayesbandit.sampled.posterior import SampledPosterior

        if not isinstance(posterior, SampledPosterior):
            raise InputError("A posterior at a context holds only the rewards. Export the whole posterior.")
        return posterior_tree(posterior, rows, streams, draws)

    def prior_to_arviz(self, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        """The prior, and the outcomes that it expects for these rows, whose own outcomes are ignored."""
        from bayesbandit.sampled.export import prior_tree

        return prior_tree(self.engine(rows), rows, streams, draws)

    @property
    def _description(self) -> tuple[Support, tuple[str, ...]]:
        return self.once(("description", self.arms), lambda: self.source.describe(self.arms))
