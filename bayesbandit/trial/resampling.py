"""Real participants as a scenario's population."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError


@dataclass(frozen=True, eq=False)
class Pool:
    """Participants with a known outcome, sorted by arm. Each arm draws from `size` rows, from `start` on."""

    outcome: Floats
    columns: dict[str, Floats | Ints]
    levels: dict[str, tuple[str, ...]]
    start: Ints
    size: Ints
    left_out: int

    def pick(self, arm: Ints, uniform: Floats) -> Ints:
        return np.asarray(self.start[arm] + (uniform * self.size[arm]).astype(np.int64))

    def of_arm(self, values: Floats | Ints) -> list[Floats]:
        return [np.asarray(values[a : a + n], float) for a, n in zip(self.start, self.size, strict=True)]


def pool_of(rows: Rows, source: str, shared: int | None) -> Pool:
    """With `shared`, all arms draw from that arm's participants, or from everyone where it is −1."""
    known = np.flatnonzero(~np.isnan(rows.outcome[0]))
    order = known[np.lexsort((rows.outcome[0, known], rows.arm[0, known]))]
    size = np.bincount(rows.arm[0, order], minlength=len(rows.arms))
    if size.min() < 2:
        raise DataError(
            f"{source} has fewer than two outcomes for arm {rows.arms[size.argmin()]!r} to resample."
        )
    start = np.cumsum(size) - size
    if shared is not None:
        first, count = (0, len(order)) if shared < 0 else (start[shared], size[shared])
        start, size = np.full_like(start, first), np.full_like(size, count)
    columns = {name: values[0, order] for name, values in rows.columns.items()}
    return Pool(rows.outcome[0, order], columns, rows.levels, start, size, rows.outcome.size - len(order))


def parameters_of(pool: Pool, kind: str) -> tuple[Floats, Floats]:
    """Each arm's level and extra parameters, as `outcome_laws` defines them."""
    outcomes = pool.of_arm(pool.outcome)
    mean, variance = np.array([y.mean() for y in outcomes]), np.array([y.var() for y in outcomes])
    if kind == "ordinal":
        cuts = np.arange(len(pool.levels["outcome"]) - 1)
        return np.ones_like(mean), np.array([(y[:, None] > cuts).mean(axis=0) for y in outcomes])
    if kind == "survival":
        return _weibull_fit(outcomes, pool.of_arm(pool.columns["status"]))
    if kind == "count":
        return mean, np.maximum(variance - mean, 0) / np.maximum(mean, 1e-100) ** 2
    return mean, np.sqrt(variance)


def _weibull_fit(times: list[Floats], statuses: list[Floats]) -> tuple[Floats, Floats]:
    """Censoring hides the mean survival time, so the truth is that of the maximum-likelihood Weibull fit."""
    from scipy.optimize import minimize_scalar

    events = np.array([status.sum() for status in statuses])
    if not events.all():
        raise DataError("Every arm needs at least one event for its survival times to be resampled.")
    logs = [np.log(time) for time in times]
    event_logs = sum(log @ status for log, status in zip(logs, statuses, strict=True))

    def log_scales(shape: float) -> Floats:
        return np.asarray(
            (np.array([special.logsumexp(shape * log) for log in logs]) - np.log(events)) / shape
        )

    def deviance(shape: float) -> float:
        return float(shape * (events @ log_scales(shape) - event_logs) - events.sum() * np.log(shape))

    shape = minimize_scalar(deviance, bounds=(0.1, 20)).x
    return np.exp(log_scales(shape)) * special.gamma(1 + 1 / shape), np.full(len(events), shape)
