"""An integer program whose constraints have names, so that a conflict can be put in words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DesignError, FitError

_MOST_CONFLICTS_SHOWN = 12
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
        """Names constraints that cannot all hold, and of which none is beside the point."""
        matrix, low, high = self._matrix()
        reasons = list(dict.fromkeys(reason for reason in self._reasons if reason))
        number = {reason: position for position, reason in enumerate(reasons)}
        owner = np.array([number[reason] if reason else -1 for reason in self._reasons])

        def feasible(chosen: list[int]) -> bool:
            rows = np.flatnonzero(np.isin(owner, [-1, *chosen]))
            return self._solve(np.zeros(len(self.most)), matrix[rows], low[rows], high[rows]) is not None

        def needed(held: list[int], doubtful: list[int], changed: bool) -> list[int]:
            """QuickXplain (Junker 2004)."""
            if changed and not feasible(held):
                return []
            if len(doubtful) == 1:
                return doubtful
            first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
            second = needed(held + first, second, True)
            return needed(held + second, first, bool(second)) + second

        culprits = [reasons[position] for position in needed([], list(range(len(reasons))), False)]
        lines = [f"  - {reason}" for reason in culprits[:_MOST_CONFLICTS_SHOWN]]
        if len(culprits) > _MOST_CONFLICTS_SHOWN:
            lines.append(f"  - and {len(culprits) - _MOST_CONFLICTS_SHOWN} more like these")
        opening = "These cannot all hold. Ease one of them:" if len(culprits) > 1 else "This cannot hold:"
        return DesignError("\n".join([opening, *lines]))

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
