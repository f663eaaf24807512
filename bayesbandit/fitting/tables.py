"""A model and a table in, a posterior out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError, InputError, ModelError, listed
from bayesbandit.core.model import Model
from bayesbandit.core.numerals import parse
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.core.table import TableSource, label_key
from bayesbandit.fitting.columns import Columns
from bayesbandit.fitting.labelled import ArmPosterior
from bayesbandit.fitting.observations import read_arms, read_covariate, read_rows, selected_table
from bayesbandit.fitting.resolve import resolve_model
from bayesbandit.sampled.model import SampledModel

if TYPE_CHECKING:
    from xarray import DataTree

type Names = Sequence[str] | Mapping[str, str]
type Levels = Mapping[str, Sequence[Any]]


def fit(
    model: Any,
    table: TableSource,
    *,
    arms: Sequence[Any] | None = None,
    covariates: Names = (),
    arguments: Mapping[str, Any] | None = None,
    levels: Levels | Sequence[Any] | None = None,
    better: Literal["higher", "lower"] = "higher",
    method: Literal["auto", "laplace", "nuts"] = "auto",
    seed: int | None = None,
    **columns: Any,
) -> ArmPosterior:
    """The posterior of each arm's expected reward, given a table with one row a participant.

    `model` is a PyMC function, a `pm.Model`, a `JaxModel`, a conjugate model or a ready model's name.
    `covariates` lists columns to adjust for, or maps the model's names to the table's. `levels` gives an
    ordinal outcome's labels from lowest to highest, or any column's labels by its name. Other keywords are
    those of a design's `[columns]`: `arm`, `outcome`, `event`, `time`, `status`, `where` and so on.
    """
    if better not in ("higher", "lower"):
        raise InputError(f'better must be "higher" or "lower", not {better!r}.')
    streams = Streams.of(resolve_seed(seed))
    model, spelling, known = _prepared(model, table, arms, covariates, arguments, levels, columns)
    if method != "auto":
        if not isinstance(model, SampledModel):
            raise InputError("A conjugate model has a closed form, and takes no method.")
        model = replace(model, method=method)
    if "outcome" in model.labels and "outcome" not in known:
        known["outcome"] = _ordinal_levels(table, spelling)
    rows = read_rows(table, spelling, model.support, model.columns, known)
    posterior = model.posterior(model.data_from(rows), streams, "decision")
    return ArmPosterior(rows.arms, model, posterior, rows, streams, 1 if better == "higher" else -1)


def prior_predictive(
    model: Any,
    table: TableSource,
    *,
    arms: Sequence[Any] | None = None,
    covariates: Names = (),
    arguments: Mapping[str, Any] | None = None,
    levels: Levels | Sequence[Any] | None = None,
    draws: int = 250,
    seed: int | None = None,
    **columns: Any,
) -> "DataTree":
    """The prior, and the outcomes that it expects for planned participants, with `draws` in each of four chains.

    The table needs the arm and any covariates, but no outcomes. Other keywords are those of `fit`.
    """
    streams, draws = Streams.of(resolve_seed(seed)), check_count("draws", draws, 1_000_000)
    model, spelling, known = _prepared(model, table, arms, covariates, arguments, levels, columns)
    names = [name for name in model.columns if name != "status"]
    planned = selected_table(
        table, spelling, [*spelling.arm, *(spelling.covariates.get(n, n) for n in names)]
    )
    everyone, values = np.ones(len(planned), bool), {"status": np.ones((1, len(planned)))}
    for name in names:
        column, labels = read_covariate(planned, spelling, name, known.get(name), everyone)
        values[name] = column[None]  # type: ignore[assignment]
        known |= {} if labels is None else {name: labels}
    rows = Rows(
        read_arms(planned, spelling, known["arm"])[0][None], everyone[None] * 1.0, dict(values), known
    )
    if isinstance(model, SampledModel):
        return model.prior_to_arviz(rows, streams, draws)
    nobody = replace(rows, outcome=np.full(rows.outcome.shape, np.nan))
    prior = model.posterior(model.data_from(nobody), streams)
    if not prior.proper.all():
        raise ModelError("The model has a flat prior, from which nothing can be drawn.")
    tree = model.to_arviz(prior, rows, streams, draws)
    later = [name for name in tree.children if not name.startswith(("prior", "constant"))]
    return cast("DataTree", tree.drop_nodes(later))


def _prepared(
    source: Any,
    table: TableSource,
    arms: Sequence[Any] | None,
    covariates: Names,
    arguments: Mapping[str, Any] | None,
    levels: Levels | Sequence[Any] | None,
    columns: Mapping[str, Any],
) -> tuple[Model, Columns, dict[str, tuple[str, ...]]]:
    """The model for the table's arms, how the table spells things, and the labels that are settled."""
    covariates = [covariates] if isinstance(covariates, str) else covariates
    model = resolve_model(source, covariates=list(covariates), arguments=arguments)
    if unused := [name for name in covariates if name not in model.columns]:
        raise ModelError(
            f"The model takes no covariate {listed(unused)}. The ready models do, such as 'logistic'."
        )
    spelling = Columns(**columns, covariates=dict(covariates) if isinstance(covariates, Mapping) else {})
    given = (
        {"outcome": levels} if levels is not None and not isinstance(levels, Mapping) else dict(levels or {})
    )
    given = dict(model.source.fixed_levels if isinstance(model, SampledModel) else {}) | given
    known = {
        name: _labels(name, labels)
        for name, labels in (given | ({} if arms is None else {"arm": arms})).items()
    }
    if unknown := set(known) - {"arm", "outcome", *model.columns}:
        raise InputError(f"levels names {listed(sorted(unknown))}, which the model does not read.")
    if "arm" not in known:
        known["arm"] = read_arms(selected_table(table, spelling, spelling.arm), spelling, None)[1]
    if not known["arm"]:
        raise DataError("The table has no rows, so it names no arms. Give them as `arms`.")
    model = model.for_arms(known["arm"])
    labels = [name for name in model.labels if name != "outcome"]
    return model, spelling.model_copy(update={"labels": (*spelling.labels, *labels)}), known


def _labels(name: str, labels: Sequence[Any]) -> tuple[str, ...]:
    if isinstance(labels, str) or len({label_key(label) for label in labels}) < len(labels):
        raise InputError(f"The labels of {name} must be a list with no repeats, not {labels!r}.")
    return tuple(map(str, labels))


def _ordinal_levels(table: TableSource, spelling: Columns) -> tuple[str, ...]:
    """Only numbers have an order of their own."""
    found = selected_table(table, spelling, [spelling.outcome]).labels(spelling.outcome, spelling.missing)[1]
    numbers = {label: number for label in found if (number := parse(label, ".")) is not None}
    if len(numbers) < len(found):
        raise DataError(f"Give the outcome's `levels` from lowest to highest. It holds {listed(found)}.")
    return tuple(sorted(numbers, key=numbers.__getitem__))
