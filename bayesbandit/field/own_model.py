"""The user's own PyMC model in place of the standard one. Its arms are the entries."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import FitError, InputError, ModelError
from bayesbandit.core.export import CHAINS
from bayesbandit.field.chains import MOST_STORED
from bayesbandit.field.harvest import Harvest
from bayesbandit.field.mixing import mixing
from bayesbandit.field.posterior import FieldPosterior
from bayesbandit.field.terms import FieldModel, level_names, nested_levels

if TYPE_CHECKING:
    from bayesbandit.field.own_graph import OwnGraph
    from bayesbandit.sampled.model import SampledModel

DESIGN_COLUMNS = ("site", "year", "trial", "rep", "block", "field_row", "field_col")
MOST_DIVERGENT = 0.005

_ACCEPTANCES = (0.9, 0.97, 0.99)
_MOST_THINNING = 32

type Sampler = Callable[[int, int, float], tuple[Floats, dict[str, Any]]]
"""(draws, thinning, acceptance rate) → parameters and the sampler's statistics, by (chain, draw)."""


def resolve_own(source: Any) -> "tuple[SampledModel | None, dict[str, bool]]":
    """The model, and the further columns that it reads, each with whether it must hold labels."""
    if source is None:
        return None, {}
    from bayesbandit.fitting.resolve import resolve_model
    from bayesbandit.sampled.model import SampledModel
    from bayesbandit.sampled.pymc_source import FunctionSource

    model = resolve_model(source)
    if not (isinstance(model, SampledModel) and isinstance(model.source, FunctionSource)):
        raise ModelError("A variety trial's model is a PyMC function of arm, outcome and any other columns.")
    further = [name for name in model.columns if name not in DESIGN_COLUMNS]
    return model, {name: name in model.labels for name in further}


def fit_own_model(
    harvest: Harvest, options: FieldModel, model: "SampledModel", rng: Generator, draws: int
) -> FieldPosterior:
    """An entry's adjusted mean is its expected yield over all the plots, unless the model has `entry_effect`."""
    from bayesbandit.field.own_graph import OwnGraph

    if options.trial_variances or options.stability:
        raise InputError(
            "Variances by trial or entry are options of the standard model. State them in your own."
        )
    rows = _rows(harvest, model.columns)
    model.check_outcomes(rows)
    table = np.vstack([rows.arm, rows.outcome, *rows.columns.values()]).T
    graph = OwnGraph(model.source, rows.levels, table)  # type: ignore[arg-type]
    method, sampler = _sampler(graph, rng)
    chains, statistics, adjusted, diagnostics = _checked_run(graph, sampler, draws)
    parameters, seed = chains.reshape(len(adjusted), -1), int(rng.integers(2**31 - 2))

    stated = graph.variable("entry_effect", ("arm",), parameters)
    effect = adjusted - adjusted.mean(axis=1, keepdims=True) if stated is None else stated
    lasting = None if stated is None else graph.variable("entry_site_effect", ("arm", "site"), parameters)
    stray = graph.variable("interaction_sd", ("arm",), parameters)

    def site_part(site: int) -> Floats:
        part = graph.means(parameters, np.flatnonzero(harvest.codes["site"] == site)) - adjusted
        if lasting is not None:
            # How entries did there in the years seen says less of the years to come.
            part = (part - lasting[..., site]).mean(axis=1, keepdims=True) + lasting[..., site]
        return np.column_stack([part, part.mean(axis=1)])

    own_sd = {} if stray is None else {"entry_site_year": stray}
    return FieldPosterior(
        method,
        effect,
        (adjusted - effect).mean(axis=1),
        site_part,
        lambda site: np.arange(len(harvest.entries)),
        lambda: graph.to_arviz(chains, statistics, method, seed),
        {term: sd.mean(axis=1) for term, sd in own_sd.items()},
        own_sd,
        diagnostics=diagnostics,
    )


def _sampler(graph: "OwnGraph", rng: Generator) -> tuple[str, Sampler]:
    from bayesbandit.field.own_chains import OwnChains
    from bayesbandit.sampled.pymc_sampler import PymcSampler

    def by_pymc(draws: int, thin: int, acceptance: float) -> tuple[Floats, dict[str, Any]]:
        seed = int(rng.integers(2**31))
        chains, records = PymcSampler(graph.flat).sample(graph.table, seed, CHAINS, draws * thin, acceptance)
        diverging = records["diverging"].reshape(CHAINS, draws, thin).any(axis=2)
        return chains[:, ::thin], {"diverging": diverging}

    if graph.density is None:
        return "mcmc", by_pymc
    return "nuts", OwnChains(graph.density, graph.start, graph.stretches, rng).run


def _checked_run(
    graph: "OwnGraph", sampler: Sampler, draws: int
) -> tuple[Floats, dict[str, Any], Floats, dict[str, float]]:
    """Parameters, statistics, adjusted means and diagnostics, from chains that are thinned until they have mixed.

    What is checked is what gets printed: every entry's mean, its lead over the others, and the spread of both.
    Each must be worth as many independent draws as one chain is long.
    """
    kept = min(draws, max(MOST_STORED // (len(graph.start) * CHAINS), 250))
    thin, acceptances = draws // kept, list(_ACCEPTANCES)
    chains, statistics = sampler(kept, thin, acceptances[0])
    while True:
        adjusted = _adjusted_means(graph, chains.reshape(CHAINS * kept, -1))
        figures = np.hstack([adjusted, adjusted - adjusted.mean(axis=1, keepdims=True)])
        figures = np.hstack([figures, np.abs(figures - figures.mean(axis=0))])
        ess, r_hat = mixing(figures[:, np.ptp(figures, axis=0) > 0].reshape(CHAINS, kept, -1))
        found = {
            "sweeps": CHAINS * kept * thin,
            "entry_ess": float(ess.min()),
            "r_hat": float(r_hat.max()),
            "divergent": float(statistics["diverging"].mean() / thin),
        }
        # R-hat exceeds 1 by about chains / effective draws, so its limit is 1.01 for the usual 1,000.
        shortfall = np.nan_to_num(max(kept / ess.min(), (r_hat.max() - 1) * kept / 10), nan=np.inf)
        if shortfall <= 1 and found["divergent"] <= MOST_DIVERGENT:
            return chains, statistics, adjusted, found
        acceptances = acceptances[found["divergent"] > MOST_DIVERGENT :]
        if thin * shortfall > _MOST_THINNING or not acceptances:
            raise FitError(
                f"Your model could not be sampled accurately: after {found['sweeps']:,} steps some entry has "
                f"{found['entry_ess']:.0f} effective draws of the {kept:,} needed, the largest R-hat is "
                f"{found['r_hat']:.3f}, and {found['divergent']:.1%} of the steps diverged. Try priors that say more, "
                "or leave out a term that the data cannot tell from another."
            )
        if found["divergent"] > MOST_DIVERGENT:
            chains, statistics = sampler(kept, thin, acceptances[0])
            continue
        # The chains go on to twice their length, and every second draw is kept.
        thin *= 2
        statistics["diverging"][:, 1::2] |= statistics["diverging"][:, :-1:2]
        more, further = sampler(kept - kept // 2, thin, acceptances[0])
        chains = np.hstack([chains[:, 1::2], more])
        statistics = {name: np.hstack([old[:, 1::2], further[name]]) for name, old in statistics.items()}


def _adjusted_means(graph: "OwnGraph", parameters: Floats) -> Floats:
    means = graph.means(parameters, np.arange(len(graph.table)))
    if not np.isfinite(means).all():
        raise FitError("Under your model, some draws of an entry's expected outcome are not finite numbers.")
    stated = graph.variable("entry_effect", ("arm",), parameters)
    return means if stated is None else (means - stated).mean(axis=1, keepdims=True) + stated


def _rows(harvest: Harvest, wanted: tuple[str, ...]) -> Rows:
    """A replicate that the data does not state is the whole trial, and such a block the whole replicate."""
    nested = nested_levels(harvest, spatial="field_row" in wanted or "field_col" in wanted) | {
        "trial": harvest.trial
    }
    nested.setdefault("rep", harvest.trial)
    columns: dict[str, Floats | Ints] = {}
    levels = {"arm": harvest.entries}
    for name in wanted:
        if name in DESIGN_COLUMNS:
            term = name.removeprefix("field_")
            codes = nested.get(term, nested["rep"] if term == "block" else harvest.trial)
            columns[name], levels[name] = codes[None], tuple(level_names(harvest, term, codes))
        else:
            values, labels = harvest.covariates[name]
            columns[name] = values[None]
            levels |= {name: labels} if labels else {}
    return Rows(harvest.codes["entry"][None], harvest.value[None], columns, levels)
