"""`pm.sample`, for a model that JAX cannot differentiate: discrete parameters, or a custom Op."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm

from bayesbandit.core.arrays import Floats
from bayesbandit.sampled.graphs import Batched

if TYPE_CHECKING:
    from bayesbandit.sampled.pymc_program import FlatGraph

_CELLS_AT_ONCE = 2**21


@contextmanager
def quietly() -> Iterator[None]:
    """PyMC narrates each call, and there may be thousands. The chains are diagnosed afterwards."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


class PymcSampler:
    def __init__(self, flat: "FlatGraph") -> None:
        self._flat = flat
        arm = flat.graph.columns[0].type("assigned")
        self._arm, self._reward = arm, Batched(flat.flatten([flat.graph.reward], arm), [flat.parameters])

    def sample(
        self, table: Floats, seed: int, chains: int, draws: int, acceptance: float
    ) -> tuple[Floats, dict[str, Any]]:
        model = self._flat.bound.opened.holding(table)
        with quietly(), model:
            continuous = [value for value in model.continuous_value_vars if _has_gradient(model, value)]
            tree = pm.sample(
                draws,
                tune=max(draws // 4, 500),
                chains=chains,
                cores=1,
                step=pm.NUTS(continuous, target_accept=acceptance) if continuous else None,
                nuts_sampler="pymc",
                random_seed=seed,
                progressbar=False,
                compute_convergence_checks=False,
                idata_kwargs={"include_transformed": True},
            )
        values = (tree["posterior"][model.rvs_to_values[variable].name] for variable in model.free_RVs)
        thetas = np.dstack([value.to_numpy().reshape(chains, draws, -1) for value in values]).astype(float)
        recorded = tree["sample_stats"].data_vars
        statistics = {name: values.to_numpy() for name, values in recorded.items() if values.ndim == 2}
        return thetas, {"diverging": np.zeros((chains, draws), bool)} | statistics

    def rewards(self, thetas: Floats, statistics: Floats, table: Floats) -> Floats:
        graph, arms = self._flat.graph, len(self._flat.graph.levels["arm"])
        if self._flat.rows is None and not self._flat.program.reward_columns:
            table = graph.stand_ins(1)
        fixed = graph.given(table) | {self._flat.statistics: statistics}
        rewards, at_once = np.full((len(thetas), arms), np.nan), _CELLS_AT_ONCE // max(len(table), 1) + 1
        for arm in range(arms if len(table) else 0):
            fixed[self._arm] = np.full(len(table), arm, self._arm.dtype)
            for part in (slice(first, first + at_once) for first in range(0, len(thetas), at_once)):
                rewards[part, arm] = self._reward([thetas[part]], fixed)[0].mean(axis=1)
        return rewards


def _has_gradient(model: Any, value: Any) -> bool:
    from pytensor.gradient import NullTypeGradError, grad

    try:
        grad(model.logp(), value)
    except (NotImplementedError, NullTypeGradError):
        return False
    return True
