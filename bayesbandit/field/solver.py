"""An integer program whose constraints have names, so that a conflict can be put in words."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DesignError, FitError

_SHOWN_OF_A_KIND = 4
_SECONDS_TO_EXPLAIN = 5.0
_MOST_SECONDS = 120.0
_INFEASIBLE = 2


@dataclass
class Program:
    """Whole numbers from 0 to `most`, under linear constraints."""

    most: Floats
    _rows: list[tuple[Ints, Floats, float, float]] = field(default_factory=list)
    _reasons: list[str | None] = field(default_factory=list)

    def require(
        self,
        reason: str | None,
        variables: Ints,
        weights: ArrayLike = 1.0,
        low: float = -np.inf,
        high: float = np.inf,
    ) -> None:
        """Hold a weighted sum within limits. Rows with no reason only define the variables, and always hold."""
        self._rows.append((variables.ravel(), np.full(variables.shape, weights, float).ravel(), low, high))
        self._reasons.append(reason)

    def maximise(self, gain: Floats) -> Ints | None:
        """None if the constraints conflict."""
        result = self._solve(-gain / (np.abs(gain).max() or 1), *self._matrix())
        return None if result is None else np.round(result).astype(np.int64)

    def conflict(self) -> DesignError:
        """Names constraints that cannot all hold: first the kinds that matter, then those of each kind."""
        matrix, low, high = self._matrix()
        rows: dict[str | None, list[int]] = {None: []}
        for row, reason in enumerate(self._reasons):
            rows.setdefault(reason, []).append(row)

        def feasible(groups: Sequence[Sequence[str]]) -> bool:
            held = rows[None] + [row for group in groups for reason in group for row in rows[reason]]
            return self._solve(np.zeros(len(self.most)), matrix[held], low[held], high[held]) is not None

        deadline = time.process_time() + _SECONDS_TO_EXPLAIN
        kinds = _needed([], _by_kind([reason for reason in rows if reason]), feasible, np.inf)
        found = _needed([], [[reason] for kind in kinds for reason in kind], feasible, deadline)
        lines = ["These cannot all hold. Ease one of them:" if len(found) > 1 else "This cannot hold:"]
        for kind in _by_kind([reason for (reason,) in found]):
            lines += [f"  - {reason}" for reason in kind[:_SHOWN_OF_A_KIND]]
            lines += [f"    and {len(kind) - _SHOWN_OF_A_KIND} more of this kind"] * (
                len(kind) > _SHOWN_OF_A_KIND
            )
        return DesignError("\n".join(lines))

    def _matrix(self) -> tuple[Any, Floats, Floats]:
        variables, weights, low, high = zip(*self._rows, strict=True)
        starts = np.cumsum([0, *map(len, variables)])
        shape = len(self._rows), len(self.most)
        matrix = sparse.csr_array((np.concatenate(weights), np.concatenate(variables), starts), shape=shape)
        return matrix, np.array(low, float), np.array(high, float)

    def _solve(self, cost: Floats, matrix: Any, low: Floats, high: Floats) -> Floats | None:
        result = milp(
            cost,
            integrality=np.ones(len(cost)),
            bounds=Bounds(0, self.most),
            constraints=LinearConstraint(matrix, low, high) if len(low) else None,
            options={"mip_rel_gap": 1e-3, "time_limit": _MOST_SECONDS},
        )
        if result.x is None and result.status != _INFEASIBLE:
            raise FitError(
                f"No plan was found, nor shown to be impossible ({result.message}). Ease the limits."
            )
        return None if result.x is None else np.asarray(result.x)


def _by_kind(reasons: list[str]) -> list[list[str]]:
    """A reason's kind is the last setting that it names in brackets."""
    kinds: dict[str, list[str]] = {}
    for reason in reasons:
        kinds.setdefault("".join(re.findall(r"(\w+)\)", reason)[-1:]), []).append(reason)
    return list(kinds.values())


def _needed[T](
    held: list[T],
    doubtful: list[T],
    feasible: Callable[[list[T]], bool],
    deadline: float,
    changed: bool = False,
) -> list[T]:
    """QuickXplain (Junker 2004). Past the deadline it leaves a conflict that may be larger than it need be."""
    if time.process_time() > deadline:
        return doubtful
    if changed and not feasible(held):
        return []
    if len(doubtful) == 1:
        return doubtful
    first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
    second = _needed(held + first, second, feasible, deadline, True)
    return _needed(held + second, first, feasible, deadline, bool(second)) + second
