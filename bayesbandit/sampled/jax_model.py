"""Models written in plain JAX."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

from bayesbandit.core.errors import ModelError, suggest
from bayesbandit.core.support import Support
from bayesbandit.sampled.program import Bound, CodeSource, Levels

_OUTCOMES = {support.name.lower(): support for support in Support}


@dataclass(frozen=True)
class JaxModel:
    """A model as three functions of a pytree of unconstrained parameters.

    `log_likelihood(parameters, arm, outcome, …)` and `mean(parameters, arm, …)` see one participant. Their
    other parameters name the columns that they need. Labels arrive as codes from 0.
    """

    initial: Any
    """The parameters to start from, or a function that gives them from the number of arms."""
    log_prior: Callable[..., Any]
    log_likelihood: Callable[..., Any]
    mean: Callable[..., Any]
    outcome: str = "real"
    """Its support: binary, count, positive or real."""
    labels: Sequence[str] = ()
    """The columns that hold labels even where they are written as numbers."""
    dims: Mapping[str, Sequence[str]] | None = None
    """The dimensions of parameters, for ArviZ. By default a vector as long as the arms is by arm."""
    sample_outcome: Callable[..., Any] | None = None
    """(key, parameters, arm, …) → an outcome, for ArviZ's predictive groups. Binary outcomes need none."""

    def __post_init__(self) -> None:
        if self.outcome not in _OUTCOMES:
            raise ModelError(f"There is no outcome {self.outcome!r}. {suggest(self.outcome, _OUTCOMES)}")
        if not {"arm", "outcome"} <= set(columns_of(self.log_likelihood)):
            raise ModelError("The model's log_likelihood must take the parameters, then arm and outcome.")
        if "arm" not in columns_of(self.mean):
            raise ModelError("The model ignores `arm`: its mean must take the parameters, then arm.")


def columns_of(function: Callable[..., Any], skip: int = 1) -> list[str]:
    every = list(signature(function).parameters.values())[skip:]
    return [parameter.name for parameter in every if parameter.default is parameter.empty]


class JaxSource(CodeSource):
    def __init__(self, model: JaxModel) -> None:
        self.model = model

    @property
    def columns(self) -> tuple[str, ...]:
        named = dict.fromkeys([*columns_of(self.model.log_likelihood), *columns_of(self.model.mean)])
        return tuple(name for name in named if name not in ("arm", "outcome"))

    def describe(self, arms: Sequence[str] | None) -> tuple[Support, tuple[str, ...]]:
        return _OUTCOMES[self.model.outcome], tuple(self.model.labels)

    def bind(self, levels: Levels) -> Bound:
        from bayesbandit.sampled.jax_program import BoundJax

        return BoundJax(self.model, ("arm", "outcome", *self.columns), levels)
