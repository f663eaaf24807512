"""Array types, and the base of every state that has a replicate axis."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]


@dataclasses.dataclass(frozen=True, eq=False)
class Replicated:
    """Named arrays whose leading axis runs over independent replicates."""

    def take(self, replicates: Ints) -> Self:
        """The same state for only the replicates at these positions."""
        names = (field.name for field in dataclasses.fields(self))
        return dataclasses.replace(self, **{name: _take(getattr(self, name), replicates) for name in names})


def _take(value: Any, replicates: Ints) -> Any:
    if isinstance(value, np.ndarray | Replicated):
        return value.take(replicates, axis=0) if isinstance(value, np.ndarray) else value.take(replicates)
    if isinstance(value, dict):
        return {name: _take(item, replicates) for name, item in value.items()}
    return value
