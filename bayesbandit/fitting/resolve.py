"""From a name, a file, a function or a `pm.Model` to a model."""

import importlib
import pickle
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesbandit.core.errors import ModelError, suggest
from bayesbandit.core.functions import load_object
from bayesbandit.core.model import Model
from bayesbandit.fitting.recognised import RecognisedModel
from bayesbandit.sampled.jax_model import JaxModel, JaxSource
from bayesbandit.sampled.model import SampledModel
from bayesbandit.sampled.pymc_source import ContainerSource, FunctionSource, Opened

READY_MODELS = {
    "logistic": (),
    "linear": (),
    "negative_binomial": (),
    "proportional_odds": (),
    "weibull": ("status",),
    "hierarchical": (),
    "period_adjusted": ("period",),
    "emax": (),
    "historical_controls": (),
}
"""Each is a function in the module of its name under `bayesbandit.models`. The values are its own columns."""

_NEEDED_ARGUMENTS = {"emax": ("dose",), "historical_controls": ("control", "events", "participants")}
_STANDARD = {
    "binary": "logistic",
    "normal": "linear",
    "count": "negative_binomial",
    "ordinal": "proportional_odds",
    "survival": "weibull",
}


def standard_source(kind: str, period: bool = False) -> str:
    """The ready model for a kind of outcome. Each adjusts for `period` when that is among its covariates."""
    if kind not in _STANDARD:
        raise ModelError(f"There is no outcome of kind {kind!r}. {suggest(kind, _STANDARD)}")
    return _STANDARD[kind]


def resolve_model(
    source: Any,
    *,
    directory: Path | None = None,
    covariates: Sequence[str] = (),
    arguments: Mapping[str, Any] | None = None,
) -> Model:
    """The model for a ready model's name, "file.py:function", "module:function", or the thing itself."""
    if isinstance(source, Model):
        return source
    covariates = (covariates,) if isinstance(covariates, str) else tuple(covariates)
    if isinstance(source, str):
        if source in READY_MODELS:
            return SampledModel(ReadySource(source, covariates, dict(arguments or {})))
        if ":" not in source:
            raise ModelError(
                f"There is no ready model {source!r}. {suggest(source, READY_MODELS)} "
                'A model of your own is named as "file.py:function" or "import.path:function".'
            )
        source = load_object(source, directory or Path())
    if isinstance(source, type) and issubclass(source, Model):
        raise ModelError(f"Pass an instance of the model, as in {source.__name__}().")
    is_finished = "pymc" in sys.modules and isinstance(source, sys.modules["pymc"].Model)
    if callable(source) and not is_finished:
        return RecognisedModel(FunctionSource(source, covariates, dict(arguments or {})))
    if not (is_finished or isinstance(source, Model | JaxModel)):
        raise ModelError(
            f"A model is a PyMC function, a pm.Model, a JaxModel or a ready model's name, not {type(source).__name__}."
        )
    if isinstance(source, Model):
        return source
    model = RecognisedModel(ContainerSource(source)) if is_finished else SampledModel(JaxSource(source))
    if arguments or not set(covariates) <= set(model.columns):
        raise ModelError("Only a model that is a function takes covariates or arguments.")
    return model


class ReadySource(FunctionSource):
    """Knows its columns without importing PyMC, which enrolling a participant should not wait for."""

    def __init__(self, name: str, covariates: tuple[str, ...], arguments: Mapping[str, Any]) -> None:
        self.name, self.covariates, self.arguments = name, covariates, arguments
        for needed in _NEEDED_ARGUMENTS.get(name, ()):
            if needed not in arguments:
                raise ModelError(f"The model {name!r} needs {needed!r} among its arguments.")

    def identify(self, opened: Opened) -> bytes:
        return pickle.dumps((self.name, self.arguments))

    @property
    def function(self) -> Any:
        return getattr(importlib.import_module(f"bayesbandit.models.{self.name}"), self.name)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*READY_MODELS[self.name], *self.covariates]))
