"""ArviZ's groups for a PyMC model, under the user's names."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS
from bayesbandit.sampled.graphs import Batched, depends, evaluate
from bayesbandit.sampled.program import Export
from bayesbandit.sampled.pymc_sampler import quietly

if TYPE_CHECKING:
    from bayesbandit.sampled.pymc_program import BoundPymc, FlatGraph

_CELLS_AT_ONCE = 2**20
# Compiling would take longer than making the draws.
_INTERPRETED = {"mode": "FAST_COMPILE"}


def export(bound: "BoundPymc", table: Floats, parameters: Floats | None, draws: int, seed: int) -> Export:
    model, data = bound.opened.holding(table), bound.opened.data
    groups: dict[str, dict[str, Any]] = {}
    if parameters is None and any(depends(prior, [data["outcome"]]) for prior in model.unobserved_RVs):
        raise ModelError(
            "The model takes its scale from the outcomes, so it has no prior before there are any. "
            "Fit some outcomes, real or made up, and see the prior groups of `to_arviz()`."
        )
    dims = {name: list(names) for name, names in model.named_vars_to_dims.items() if all(names)}
    by_row = dims.get(data["arm"].name, ["row"])
    observed = [variable.name for variable in model.observed_RVs]
    for name in observed:
        if bound.graph.terms[name] in bound.graph.by_row and model[name].ndim == 1:
            dims.setdefault(name, by_row)
    if not bound.graph.improper:
        with quietly():
            drawn = pm.sample_prior_predictive(
                CHAINS * draws,
                model,
                random_seed=seed,
                return_inferencedata=False,
                compile_kwargs=_INTERPRETED,
            )
        prior = {name: values.reshape(CHAINS, draws, *values.shape[1:]) for name, values in drawn.items()}
        groups["prior_predictive"] = {name: prior.pop(name) for name in observed}
        groups["prior"] = prior
    if parameters is not None:
        groups |= _given_parameters(bound.flat(len(table)), table, parameters, observed)
        groups["posterior_predictive"] = _predictions(model, groups["posterior"], seed + 1)
        outcomes = evaluate([model.rvs_to_values[variable] for variable in model.observed_RVs], {})
        groups["observed_data"] = dict(zip(observed, outcomes, strict=True))
    taken = {*model.coords, *observed, *bound.graph.named}
    groups["constant_data"] = {
        f"{name}_index"
        if name in bound.levels
        else column.name
        if name in taken
        else name: column.get_value()
        for name, column in data.items()
        if name != "outcome"
    }
    dims |= dict.fromkeys(groups["constant_data"], by_row)
    coords = {name: list(labels) for name, labels in model.coords.items() if labels is not None}
    return Export(groups, dims, dict(coords))


def _given_parameters(
    flat: "FlatGraph", table: Floats, parameters: Floats, observed: list[str]
) -> dict[str, dict[str, Any]]:
    graph, thetas = flat.graph, parameters.reshape(-1, parameters.shape[2])
    outputs = Batched(
        flat.flatten([*graph.named.values(), *map(graph.terms.get, observed)]), [flat.parameters]
    )
    fixed = graph.given(table) | {flat.statistics: flat.summarise(table[None])[0][0]}
    at_once = _CELLS_AT_ONCE // max(len(table), 1) + 1
    parts = [outputs([thetas[first : first + at_once]], fixed) for first in range(0, len(thetas), at_once)]
    joined = map(np.concatenate, zip(*parts, strict=True))
    values = (array.reshape(*parameters.shape[:2], *array.shape[1:]) for array in joined)
    return {
        "posterior": {name: next(values) for name in graph.named},
        "log_likelihood": {name: next(values) for name in observed},
    }


def _predictions(model: Any, posterior: dict[str, Any], seed: int) -> dict[str, Any]:
    from arviz_base import dict_to_dataset

    free = dict_to_dataset({variable.name: posterior[variable.name] for variable in model.free_RVs})
    with quietly():
        return dict(
            pm.sample_posterior_predictive(
                free,
                model,
                random_seed=seed,
                progressbar=False,
                return_inferencedata=False,
                compile_kwargs=_INTERPRETED,
            )
        )
