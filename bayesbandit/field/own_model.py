"""The user's own PyMC model in place of the standard one. Its arms are the entries."""

from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import FitError, InputError
from bayesbandit.core.export import CHAINS
from bayesbandit.core.model import Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.field.harvest import Harvest, crossed, first_of
from bayesbandit.field.posterior import FieldPosterior
from bayesbandit.field.terms import FieldModel, level_names, nested_levels

DESIGN_COLUMNS = ("site", "year", "trial", "rep", "block", "field_row", "field_col")


def resolve_own(source: Any) -> tuple[Model | None, dict[str, bool]]:
    """The model, and the further columns that it reads, each with whether it must hold labels."""
    if source is None:
        return None, {}
    from bayesbandit.fitting.resolve import resolve_model

    model = resolve_model(source)
    further = [name for name in model.columns if name not in DESIGN_COLUMNS]
    return model, {name: name in model.labels for name in further}


def fit_own_model(
    harvest: Harvest, options: FieldModel, model: Model, seed: int, draws: int
) -> FieldPosterior:
    """An entry's adjusted mean is its expected yield over all the plots, unless the model has `entry_effect`."""
    if options.trial_variances or options.stability:
        raise InputError(
            "Variances by trial or entry are options of the standard model. State them in your own."
        )
    rows, streams = _rows(harvest, model.columns), Streams.of(seed)
    model = model.for_arms(harvest.entries)
    # Chains long enough for a clinical trial's thresholds would take hours over thousands of effects. The lighter
    # checks ask as much as the standard model's do; a model that is quick to fit, or fails them, gets the full ones.
    fitted = model.posterior(model.data_from(rows), streams, "simulation")
    if fitted.failed.any() or fitted.method not in ("nuts", "mcmc"):
        fitted = model.posterior(model.data_from(rows), streams, "decision")
    if not fitted.proper.all():
        raise FitError("Under this model, some entries have too few plots to have a posterior.")

    def drawn(posterior: Posterior) -> Floats:
        """The same streams pick the same draws, so the quantities stay joint."""
        return np.asarray(posterior.draw(streams.part(1), CHAINS * draws)[0])

    means = drawn(fitted)
    stated, stray = fitted.variable("entry_effect"), fitted.variable("interaction_sd")
    effect = means - means.mean(axis=1, keepdims=True) if stated is None else drawn(stated)
    baseline = (means - effect).mean(axis=1)

    def site_part(site: int) -> Floats:
        plots, there = np.flatnonzero(harvest.codes["site"] == site), np.zeros(means.shape)
        contexts = crossed(
            plots * 0, *(np.unique(c[0, plots], return_inverse=True)[1] for c in rows.columns.values())
        )
        for plot, count in zip(plots[first_of(contexts)], np.bincount(contexts), strict=True):
            context = {name: column[:, plot] for name, column in rows.columns.items()}
            there += drawn(fitted.at(context)) * count / len(plots)
        part = there - baseline[:, None] - effect
        return np.column_stack([part, part.mean(axis=1)])

    own_sd = {} if stray is None else {"entry_site_year": drawn(stray)}
    return FieldPosterior(
        fitted.method,
        effect,
        baseline,
        site_part,
        lambda site: np.arange(len(harvest.entries)),
        lambda: model.to_arviz(fitted, rows, streams, draws),
        {term: sd.mean(axis=1) for term, sd in own_sd.items()},
        own_sd,
    )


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
