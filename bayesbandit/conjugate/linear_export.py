"""A Gaussian linear model's posterior for ArviZ."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.conjugate import linear_factor as linear
from bayesbandit.conjugate.base import Parameters
from bayesbandit.conjugate.linear_fit import LinearFit
from bayesbandit.conjugate.normal import Normal
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS, check_size, data_tree
from bayesbandit.core.streams import Streams

if TYPE_CHECKING:
    from xarray import DataTree


def export_linear(fit: LinearFit, prior: LinearFit, rows: Rows, streams: Streams, draws: int) -> "DataTree":
    """The prior's groups are there only if it is proper."""
    if np.isnan(fit.noise()[0]).any():
        raise ModelError(
            "An arm has too few outcomes to have a posterior yet, so there is nothing to export."
        )
    sources = {"posterior": fit} | ({} if np.isnan(prior.noise()[0]).any() else {"prior": prior})
    drawn = {
        name: _draw(source, streams.part(part), draws) for part, (name, source) in enumerate(sources.items())
    }
    groups: dict[str, Any] = {"sample_stats": {"diverging": np.zeros((CHAINS, draws), bool)}}
    if (known := ~np.isnan(rows.outcome[0])).any():
        check_size(int(known.sum()), draws)
        arm, outcome = rows.arm[0, known], rows.outcome[0, known]
        columns = {name: rows.columns[name][0, known] for name in fit.inputs.names}
        x = fit.inputs.one_hot(np.column_stack([arm, *columns.values()])[:, 1:])
        groups |= {"observed_data": {"outcome": outcome}, "constant_data": {"arm_index": arm} | columns}
        rng = streams.generator()
        for name, parameters in drawn.items():
            by_row = {"mean": _mean(parameters, arm, x), "sd": parameters["sd"][..., arm]}
            groups[f"{name}_predictive"] = {"outcome": Normal().draw_outcomes(by_row, rng)}
            if name == "posterior":
                groups["log_likelihood"] = {"outcome": Normal().log_likelihood(by_row, outcome)}

    names, arms = fit.inputs.one_hot_names, np.arange(len(rows.arms))
    own = len(names) - fit.shared
    left_out = {
        "intercept": not fit.settings[linear.INTERCEPT],
        "slope": not own,
        "shared": not fit.shared,
        "sd": np.isinf(fit.settings[linear.NOISE_DF]),
    }
    for name, parameters in drawn.items():
        parameters["reward"] = _mean(parameters, arms, fit.extent[:, linear.MEAN].repeat(len(arms), axis=0))
        parameters["sd"] = parameters["sd"][..., 0] if fit.shared else parameters["sd"]
        groups[name] = {key: values for key, values in parameters.items() if not left_out.get(key)}
    dims = {name: ["row"] for name in (*fit.inputs.names, "outcome", "arm_index")}
    dims |= {"intercept": ["arm"], "slope": ["arm", "feature"], "shared": ["covariate"], "reward": ["arm"]}
    dims["sd"] = [] if fit.shared else ["arm"]
    return data_tree(
        groups, dims, {"arm": rows.arms, "feature": names[:own], "covariate": names[own:]}, "conjugate"
    )


def _draw(fit: LinearFit, streams: Streams, draws: int) -> Parameters:
    """Coefficients by (chain, draw, …), with the intercept where every feature is 0."""
    arms, blocks = fit.tally.shape[2], fit.factors.shape[1]
    parts = [
        fit.coefficients(b).draw(streams.part(b // 250).part(b % 250), CHAINS * draws) for b in range(blocks)
    ]
    joined = np.concatenate([beta for beta, _ in parts], axis=2).reshape(CHAINS, draws, -1)
    sd = (
        np.stack([sd for _, sd in parts], axis=2)
        .reshape(CHAINS, draws, blocks)
        .repeat(arms // blocks, axis=2)
    )
    by_arm, shared = np.split(joined, [joined.shape[2] - fit.shared], axis=2)
    by_arm = by_arm.reshape(CHAINS, draws, arms, -1)
    first = int(fit.settings[linear.INTERCEPT])
    parameters = {
        "intercept": by_arm[..., :first].sum(axis=3),
        "slope": by_arm[..., first:],
        "shared": shared,
        "sd": sd,
    }
    parameters["intercept"] = _mean(
        parameters, np.arange(arms), -fit.extent[:, linear.ORIGIN].repeat(arms, axis=0)
    )
    return parameters


def _mean(parameters: Parameters, arm: Ints, x: Floats) -> Floats:
    own = parameters["slope"].shape[3]
    mean = parameters["intercept"][..., arm] + parameters["shared"] @ x[:, own:].T
    for index in range(parameters["slope"].shape[2]):
        mean[..., arm == index] += parameters["slope"][:, :, index] @ x[arm == index, :own].T
    return mean
