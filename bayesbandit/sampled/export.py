"""A sampled model's posterior, or its prior alone, as the DataTree that ArviZ reads."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS, check_size, data_tree
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.engine import Engine
from bayesbandit.sampled.fits import resample
from bayesbandit.sampled.posterior import SampledPosterior
from bayesbandit.sampled.program import BUILDING

if TYPE_CHECKING:
    from xarray import DataTree

_BY_OBSERVATION = (
    "prior_predictive",
    "posterior_predictive",
    "log_likelihood",
    "observed_data",
    "constant_data",
)


def posterior_tree(posterior: SampledPosterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
    """Markov chains are thinned to about `draws` each. Weighted draws are resampled and shuffled."""
    if not posterior.proper.all():
        raise ModelError("There are too few outcomes for a posterior yet. `prior_predictive` needs none.")
    weights, statistics = posterior.weights[:1], posterior.sample_stats
    if statistics:
        chains, length = statistics["diverging"].shape[1:]
        starts = np.arange(0, length, max(length // draws, 1))
        chosen = starts + length * np.arange(chains)[:, None]
        diverging = np.logical_or.reduceat(statistics["diverging"][0], starts, axis=1)
        statistics = {name: values[0][:, starts] for name, values in statistics.items()} | {
            "diverging": diverging
        }
    else:
        chosen = streams.generator().permutation(resample(weights, CHAINS * draws)[0]).reshape(CHAINS, draws)
        statistics = {"diverging": np.zeros(chosen.shape, bool)}
    notes = (
        {"importance_effective_draws": float(1 / (weights**2).sum())} if posterior.method == "laplace" else {}
    )
    parameters, rewards = posterior.parameters[0, chosen], posterior.rewards[0, chosen]
    tree = tree_of(posterior.engine, rows, streams, parameters, rewards, posterior.method, statistics)
    tree["posterior"].attrs.update(notes)
    return tree


def tree_of(
    engine: Engine,
    rows: Rows,
    streams: Streams,
    parameters: Floats,
    rewards: Floats,
    method: str,
    statistics: dict[str, Any],
) -> "DataTree":
    table, known = engine.table(rows)
    check_size(int(known.sum()), parameters.shape[1])
    with BUILDING:
        groups, dims, coords = engine.bound.export(
            table[0, known[0]], parameters, parameters.shape[1], _seed(streams)
        )
    if not known.any():
        groups = {name: group for name, group in groups.items() if name not in _BY_OBSERVATION}
    groups["sample_stats"] = statistics
    coords["arm"] = engine.levels["arm"]
    groups["posterior"].setdefault("expected_reward", engine.in_model_order(rewards))
    return data_tree(groups, {"expected_reward": ["arm"]} | dims, coords, method)


def prior_tree(engine: Engine, rows: Rows, streams: Streams, draws: int) -> "DataTree":
    table, _ = engine.table(rows)
    check_size(table.shape[1], draws)
    with BUILDING:
        groups, dims, coords = engine.bound.export(table[0], None, draws, _seed(streams))
    if "prior" not in groups:
        raise ModelError("The model has a flat prior, from which nothing can be drawn.")
    return data_tree(groups, dims, coords, "prior")


def _seed(streams: Streams) -> int:
    return int(streams.part(5).generator().integers(2**31 - 2))
