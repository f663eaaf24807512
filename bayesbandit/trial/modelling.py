"""The model that a design names, and the posterior that its looks use."""

import dataclasses
import difflib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesbandit.conjugate.base import ConjugateModel
from bayesbandit.conjugate.beta_bernoulli import BetaBernoulli
from bayesbandit.conjugate.gamma_poisson import GammaPoisson
from bayesbandit.conjugate.normal import Normal
from bayesbandit.conjugate.periods import PeriodAdjusted
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.errors import DesignError, ModelError, suggest
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.table_files import fold
from bayesbandit.trial.concurrent import ConcurrentPosterior, since
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_checks import POISSON_NAMES

_CONJUGATE: dict[str, tuple[str, type[ConjugateModel]]] = {
    "beta-bernoulli": ("binary", BetaBernoulli),
    "normal": ("normal", Normal),
    **dict.fromkeys(POISSON_NAMES, ("count", GammaPoisson)),
}


def model_for(design: Design) -> Model:
    """Keep and reuse the result: a sampled model carries its compiled code."""
    try:
        model = _conjugate(design) or _resolved(design)
        if design.model.adjust == "period" and isinstance(model, ConjugateModel):
            model = PeriodAdjusted(model, design.control_index)
        model = model.for_arms(design.arms)
    except ModelError as error:
        raise ModelError(f"model: {error}") from error.__cause__
    if design.model.adjust == "period" and "period" not in model.columns:
        raise DesignError("model.adjust: give your model a `period` parameter, with an effect indexed by it.")
    if (design.outcome.kind == "survival") != ("status" in model.columns):
        raise DesignError("model: a survival outcome, and no other, needs a model with a `status` parameter.")
    _check_labels(design, model)
    return model


def _check_labels(design: Design, model: Model) -> None:
    """A misspelt name under `labels` would leave its covariate to be fitted as a slope."""
    columns = design.columns
    spellings = {fold(s): name for name in model.columns for s in (columns.covariates.get(name, name), name)}
    for label in sorted(set(columns.labels) - {*model.columns, *design.allocation.strata}):
        if close := difflib.get_close_matches(fold(label), spellings, n=1, cutoff=0.8):
            raise DesignError(
                f"columns.labels: the model has no covariate {label!r}. Did you mean {spellings[close[0]]!r}?"
            )


def _conjugate(design: Design) -> ConjugateModel | None:
    choice, kind, name = design.model, design.outcome.kind, design.model_name
    if name not in _CONJUGATE:
        if choice.prior:
            raise DesignError(
                'model.prior: it is for the conjugate models: binary, normal, and count with source = "poisson". '
                "Other models state their priors in their own file."
            )
        return None
    suits, family = _CONJUGATE[name]
    if suits != kind or choice.covariates or choice.arguments:
        raise DesignError(
            f"model.source: {name!r} is for a {suits} outcome, and takes no covariates or arguments."
        )
    parameters = [field.name for field in dataclasses.fields(family)]
    prior: dict[str, Any] = {}
    for key, value in choice.prior.items():
        if key not in parameters:
            raise DesignError(f"model.prior.{key}: unknown key. {suggest(key, parameters)}")
        place = f"model.prior.{key}"
        named = isinstance(value, Mapping) and {
            design.arms[design.index(a, place)]: v for a, v in value.items()
        }
        prior[key] = named if isinstance(value, Mapping) else value
    return family(**prior)


def _resolved(design: Design) -> Model:
    from bayesbandit.fitting.resolve import resolve_model, standard_source

    choice = design.model
    if isinstance(choice.source, Model):
        return choice.source
    by_period = choice.adjust == "period"
    source = standard_source(design.outcome.kind, by_period) if choice.source is None else choice.source
    covariates = [
        *choice.covariates,
        *(["period"] if by_period and "period" not in choice.covariates else []),
    ]
    return resolve_model(
        source, directory=design.directory, covariates=covariates, arguments=choice.arguments or None
    )


def needs_periods(design: Design, model: Model) -> bool:
    return design.uses_periods or "period" in model.columns


def fit_for_look(
    design: Design,
    model: Model,
    data: Data,
    streams: Streams,
    effort: Effort = "decision",
    previous: Posterior | None = None,
    look: int | None = None,
    active: Mask | None = None,
) -> Posterior:
    """The posterior on which the design decides at a look, counted from 0.

    In a platform, the data's `period` is the number of looks before each participant was randomised, and
    arms that have opened but are not `active` have left.
    """
    if isinstance(data, Rows) and model.needs != "rows":
        data = data.summaries_by("period") if needs_periods(design, model) else data.summaries()
    openings = design.openings
    if not openings.any() or "period" in model.columns:
        return model.posterior(data, streams, effort, previous)
    opened = openings <= (openings.max() if look is None else look)
    earlier = previous.windows if isinstance(previous, ConcurrentPosterior) else {}
    windows = {
        period: model.posterior(since(data, period), streams, effort, earlier.get(period))
        for period in sorted(set(openings[opened].tolist()))
    }
    left = np.zeros((len(streams), len(openings)), bool) if active is None else opened & ~active
    fit = functools.partial(model.posterior, effort=effort)
    return ConcurrentPosterior(
        windows,
        tuple(openings.tolist()),
        design.control_index,
        design.outcome.range,
        left,
        data,
        streams,
        fit,
    )


def information(data: Data) -> Floats:
    """Known outcomes by (replicate, arm) or, for survival, events."""
    if isinstance(data, Summaries):
        return data.count if data.count.ndim == 2 else np.ones(data.count.shape[1]) @ data.count
    if "status" in data.columns:
        data = Rows(data.arm, np.where(data.columns["status"] == 1, data.outcome, np.nan), levels=data.levels)
    return data.summaries().count
