"""A model as inference sees it, whether it was written in PyMC or in JAX."""

import pickle
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from bayesbandit.core.arrays import Floats
from bayesbandit.core.support import Support

type Levels = Mapping[str, tuple[str, ...]]

MOST_PIVOTS = 8
BUILDING = threading.RLock()
"""Held while building or compiling: PyTensor's rewriting is not safe in several threads."""

_MOST_REMEMBERED = 512
_remembered: dict[tuple[Any, ...], tuple[Any]] = {}


def remembered[T](key: tuple[Any, ...], build: Callable[[], T]) -> T:
    """What `build` gives, made once in this process however many threads ask."""
    if (found := _remembered.get(key)) is None:
        with BUILDING:
            found = _remembered[key] = _remembered.get(key) or (build(),)
            while len(_remembered) > _MOST_REMEMBERED:
                del _remembered[next(iter(_remembered))]
    return cast(T, found[0])


class Staged(NamedTuple):
    """A JAX function in two stages, so that what all rows share is computed once."""

    common: Callable[[Any, Any], tuple[Any, Any]]
    """(parameters, statistics) → (the part that needs no row, what the rows need)."""
    row: Callable[[Any, Any], Any] | None
    """(what the rows need, one row) → that row's part. None where `common` gives the whole."""


class Pivot(NamedTuple):
    """A parameter that may bend the posterior, as the spread of a hierarchy does."""

    position: int
    bounded: bool
    """Whether it is on a log or logit scale, so that steps of 1 are meaningful."""
    mixture: bool = False
    parent: bool = False
    """Whether other priors depend on it, so that the joint density may have no mode."""
    element: bool = False
    """Whether it is one of a vector. Those seldom need slices, and are tried last."""


@dataclass(frozen=True, eq=False)
class Program:
    """Parameters are one unconstrained vector. A row is (arm, outcome, other columns), all as floats.

    Statistics are what the model computes from a data set as a whole, such as a covariate's mean.
    """

    size: int
    statistics: int
    """The lengths of the two vectors."""
    arms: int
    summarise: Callable[[Floats], tuple[Floats, Floats]]
    """Data sets of one length, by (set, row, column) → their statistics, and where to start each fit."""
    density: Staged
    """The log prior, and each row's log likelihood."""
    reward: Staged
    """A row's expected reward. Without a row stage, `common` gives every arm's."""
    reward_columns: tuple[int, ...]
    """The columns that the reward reads, besides the arm."""
    variable: Callable[[str, Floats, Floats], Floats | None]
    """(name, parameters by draw, statistics by draw) → a variable that has one value an arm."""
    pivots: tuple[Pivot, ...] = ()
    interacting: bool = False
    """Whether rows interact, so that it holds for one number of rows only."""
    flat: bool = False
    """Whether a prior is improper, so that the posterior may be too."""
    sampler: Callable[[Floats, int, int, int, float], tuple[Floats, dict[str, Any]]] | None = None
    """For a model that JAX cannot run: (rows, seed, chains, draws, acceptance) → chains, and statistics."""
    sampled_rewards: Callable[[Floats, Floats, Floats], Floats] | None = None
    """For such a model: (parameters by draw, statistics, rows) → rewards by (draw, arm)."""


class Export(NamedTuple):
    groups: dict[str, dict[str, Any]]
    dims: dict[str, list[str]]
    coords: dict[str, Sequence[Any]]


class Bound(ABC):
    """A model whose labels are known."""

    @abstractmethod
    def program(self, rows: int) -> Program:
        """The same object for any number of rows, unless rows interact."""

    @abstractmethod
    def export(self, table: Floats, parameters: Floats | None, draws: int, seed: int) -> Export:
        """ArviZ's groups for parameters by (chain, draw); without any, only the prior's, with `draws` a chain."""


class Source(ABC):
    """What the user wrote. It pickles, and compiles nothing until it is bound."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle refuses functions that were defined in a notebook or loaded from a file.
        import cloudpickle

        return _restored, (type(self), cloudpickle.dumps(vars(self)))

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @abstractmethod
    def describe(self, arms: Sequence[str] | None) -> tuple[Support, tuple[str, ...]]:
        """The values that its outcome may take, and the columns that must hold labels."""

    @abstractmethod
    def bind(self, levels: Levels) -> Bound: ...

    @property
    def fixed_levels(self) -> Levels:
        """Labels whose codes the model has settled for itself."""
        return {}


class CodeSource(Source):
    """A source made of the user's functions."""

    def code_files(self) -> list[Path]:
        """None of its own. Having this method makes a checkpoint's fingerprint read its functions' code."""
        return []


def _restored(kind: type[Source], state: bytes) -> Source:
    source = object.__new__(kind)
    vars(source).update(pickle.loads(state))
    return source
