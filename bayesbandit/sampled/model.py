"""A user's PyMC or JAX model as a `Model`."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bayesbandit.core.data import Data, Rows
from bayesbandit.core.errors import InputError, ModelError, suggest
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support
from bayesbandit.sampled.program import BUILDING, Source

if TYPE_CHECKING:
    from xarray import DataTree

    from bayesbandit.sampled.engine import Engine

_METHODS = ("auto", "laplace", "nuts")
_MOST_KEPT = 128
_built: dict[tuple[Any, ...], Any] = {}


@dataclass(frozen=True, eq=False)
class SampledModel(Model):
    """It pickles as what the user wrote. Its copies in one process share what has been built and compiled."""

    source: Source
    method: Literal["auto", "laplace", "nuts"] = "auto"
    arms: tuple[str, ...] | None = None
    identity: str = field(default_factory=lambda: uuid.uuid4().hex, repr=False)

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
        engine = self.engine(data)
        support, outcomes = self.support, data.outcome[~np.isnan(data.outcome)]
        if not (holds := support.holds(outcomes)).all():
            raise ModelError(f"The model's outcome must be {support.value}, not {outcomes[~holds][0]:g}.")
        return engine.posterior(data, streams, effort, self.method, previous)

    def engine(self, rows: Rows) -> "Engine":
        from bayesbandit.sampled.engine import Engine

        names = ("arm", "outcome", *self.columns)
        levels = {name: tuple(rows.levels[name]) for name in names if name in rows.levels}
        engine: Engine = self.once(("engine", *levels.items()), lambda: Engine(self.source, levels))
        return engine

    def once(self, key: tuple[Any, ...], build: Any) -> Any:
        """What `build` gives, kept for this model and its copies."""
        key = (self.identity, *key)
        if (found := _built.get(key)) is None:
            with BUILDING:
                found = _built[key] = _built[key] if key in _built else build()
                if len(_built) > _MOST_KEPT:
                    del _built[next(iter(_built))]
        return found

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        from bayesbandit.sampled.export import posterior_tree

        return posterior_tree(self.engine(rows), posterior, rows, streams, draws)

    @property
    def _description(self) -> tuple[Support, tuple[str, ...]]:
        found: tuple[Support, tuple[str, ...]]
        found = self.once(("description", self.arms), lambda: self.source.describe(self.arms))
        return found
