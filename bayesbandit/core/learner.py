"""How a model learns online, for live agents and regret experiments alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import ModelError
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support

if TYPE_CHECKING:
    from xarray import DataTree

type State = dict[str, NDArray[Any]]
"""Named arrays of numbers with the replicate axis first. It is all that an agent saves of what was learned."""

type Features = int | Sequence[str] | Mapping[str, Sequence[str] | None]
"""A count, names, or names each with its labels (None for a number)."""

MOST_FEATURES = 100_000


@dataclass(frozen=True)
class Inputs:
    """What a context holds. Learners get one number for each name, in order; a label comes as its code from 0."""

    names: tuple[str, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    named: bool = True
    """False where only a count was given, and the names are x0, x1 and so on."""

    @classmethod
    def of(cls, features: Features) -> Self:
        if isinstance(features, str):
            return cls((features,))
        if not isinstance(features, Mapping) and not hasattr(features, "__iter__"):
            count = check_count("features", features, MOST_FEATURES, 0)
            return cls(tuple(f"x{index}" for index in range(count)), named=False)
        names = tuple(features)
        if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise ModelError(f"Features need different names, as text, not {names!r}.")
        levels = {}
        for name, given in features.items() if isinstance(features, Mapping) else ():
            if given is not None:
                listed = hasattr(given, "__len__") and not isinstance(given, str | type)
                levels[name] = labels = tuple(map(str, given)) if listed else ()
                if not labels or len(set(labels)) < len(labels):
                    raise ModelError(
                        f"The feature {name!r} needs a list of different labels, or None for a number."
                    )
        return cls(names, levels)

    @property
    def features(self) -> Features:
        """In the form that a model takes."""
        if self.levels:
            return {name: self.levels.get(name) for name in self.names}
        return self.names if self.named else len(self.names)

    def columns(self, context: Floats) -> dict[str, Floats | Ints]:
        """The last axis as named columns."""
        return {
            name: context[..., index].astype(np.int64) if name in self.levels else context[..., index]
            for index, name in enumerate(self.names)
        }

    def one_hot(self, context: Floats) -> Floats:
        """The last axis with each label spread over one indicator a level."""
        if not self.levels:
            return context
        source, level, is_label = self._indicators
        spread = context.take(source, axis=-1).astype(np.float64, copy=False)
        np.equal(spread, level, out=spread, where=is_label)
        return spread

    @cached_property
    def _indicators(self) -> tuple[Ints, Floats, Mask]:
        """For each column of `one_hot`: its input, the code that it stands for, and whether it stands for one."""
        codes = [range(len(self.levels[name])) if name in self.levels else [-1] for name in self.names]
        level = np.concatenate(codes, dtype=np.float64)
        return np.repeat(np.arange(len(codes)), list(map(len, codes))), level, level >= 0

    @property
    def one_hot_names(self) -> tuple[str, ...]:
        return tuple(
            column
            for name in self.names
            for column in ([f"{name}[{label}]" for label in self.levels.get(name, ())] or [name])
        )


def settled(features: Any) -> Features:
    """Features as plain values of the model's own, which a saved agent can hold. A table gives its columns."""
    if hasattr(features, "columns"):
        features = {str(name): _labels_in(column) for name, column in features.items()}
    return Inputs.of(features).features


def _labels_in(column: Any) -> list[str] | None:
    if column.dtype.kind in "biuf":
        return None
    return sorted(map(str, column.cat.categories if column.dtype == "category" else column.dropna().unique()))


class Learner(ABC):
    """A model that takes outcomes as they come. It holds only settings: all that it learns is in its state.

    Arguments are checked before they arrive. `context` is by (replicate, row, input) throughout.
    """

    @property
    def inputs(self) -> Inputs:
        return Inputs()

    @property
    def support(self) -> Support:
        return Support.REAL

    @property
    def chunk_size(self) -> int:
        """Replicates that an experiment steps through together."""
        return 16

    @property
    def compiles(self) -> bool:
        """Whether each new process would spend long compiling."""
        return False

    def aimed(self, sign: int) -> Self:
        """The learner for an agent that seeks higher (1) or lower (−1) rewards."""
        return self

    @abstractmethod
    def init(self, arms: Sequence[str], streams: Streams) -> State:
        """The state before any outcome, for as many replicates as there are streams."""

    @abstractmethod
    def learn(self, state: State, arm: Ints, reward: Floats, context: Floats, streams: Streams) -> State:
        """The state after rewards by (replicate, row), oldest first. It may be the old one, changed in place."""

    @abstractmethod
    def predict(self, state: State, context: Floats, streams: Streams) -> Posterior:
        """The posterior at each context, with replicate × row along its first axis. It shares no array with the
        state, and leaves the state as it was."""

    def describe(self, state: State, context: Floats, streams: Streams) -> Posterior:
        """The posterior to report, for a learner whose `predict` gives a sharpened one to decide by."""
        return self.predict(state, context, streams)

    def overall(self, state: State, streams: Streams) -> Posterior:
        """The posterior when no context is named, by replicate."""
        if self.inputs.names:
            raise ModelError("This model's rewards depend on the context. Use posterior_at(context).")
        return self.describe(state, np.zeros((len(streams), 1, 0)), streams)

    def add_arms(self, state: State, arms: Sequence[str], streams: Streams) -> State:
        """A new state for these arms, of which the first are the old ones."""
        raise ModelError(f"{type(self).__name__} cannot take new arms.")

    def export(
        self, state: State, posterior: Posterior, rows: Rows, streams: Streams, draws: int
    ) -> "DataTree":
        """One replicate for ArviZ: by default, draws of the expected rewards under `posterior`."""
        from bayesbandit.core.export import CHAINS, data_tree

        reward = posterior.draw(streams, CHAINS * draws).reshape(CHAINS, draws, -1)
        return data_tree(
            {"posterior": {"reward": reward}}, {"reward": ["arm"]}, {"arm": rows.arms}, posterior.method
        )
