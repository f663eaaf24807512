"""A scenario: the truth under which a design is simulated."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from bayesbandit.core.settings import KEYWORD, Label, Number, Positive, Probability, Settings
from bayesbandit.trial.sections import Function

_PARAMETERS = {
    "beta": ("a", "b"),
    "gamma": ("shape", "rate"),
    "normal": ("mean", "sd"),
    "lognormal": ("median", "sd"),
    "uniform": ("low", "high"),
    "bernoulli": ("probability",),
    "categorical": ("probabilities",),
}
_DEFAULTED = ("mean", "sd")


class Distribution(Settings):
    """A prior from which each trial draws its truth, or the spread of a covariate among participants."""

    distribution: Annotated[
        Literal["normal", "lognormal", "uniform", "beta", "gamma", "bernoulli", "categorical"], KEYWORD
    ]
    mean: Number = 0.0
    sd: Positive = 1.0
    median: Positive = 1.0
    low: Number = 0.0
    high: Number = 1.0
    a: Positive = 1.0
    b: Positive = 1.0
    shape: Positive = 1.0
    rate: Positive = 1.0
    probability: Probability = 0.5
    probabilities: dict[Label, Probability] = {}

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        own, given = _PARAMETERS[self.distribution], self.model_fields_set - {"distribution", "effect"}
        if given - set(own) or set(own) - given - set(_DEFAULTED):
            raise ValueError(f"a {self.distribution} distribution takes {' and '.join(own)}")
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.distribution == "categorical":
            check_sum(list(self.probabilities.values()))
        return self


class Covariate(Distribution):
    effect: Number | dict[Label, Number] = 0.0
    """On the link scale: for one unit, or by label."""

    @model_validator(mode="after")
    def _check_effect(self) -> Self:
        if self.effect and isinstance(self.effect, dict) != (self.distribution == "categorical"):
            raise ValueError(
                "the effect is a table by label for a categorical covariate, and a number for others"
            )
        if isinstance(self.effect, dict) and (unknown := set(self.effect) - set(self.probabilities)):
            raise ValueError(f"the effect's label {min(unknown)!r} has no probability")
        return self


class Drift(Settings):
    """A change over time that is common to all arms."""

    shape: Annotated[Literal["linear", "step", "seasonal"], KEYWORD] = "linear"
    size: Number = Field(description="It is the change from start to end, or from trough to peak.")
    scale: Annotated[Literal["outcome", "link"], KEYWORD] = "outcome"
    at: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """The share of participants who come before a step."""
    period: Positive | None = None
    """A season's length: in time with an accrual rate, and in participants without."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.shape == "seasonal") != (self.period is not None):
            raise ValueError("seasonal drift, and no other, needs a period")
        return self


class Accrual(Settings):
    """Participants for each unit of time. Each rate but the last holds `until` a time."""

    rate: Annotated[tuple[Positive, ...], BeforeValidator(lambda v: [v] if isinstance(v, int | float) else v)]
    until: tuple[Positive, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.until) != len(self.rate) - 1 or list(self.until) != sorted(set(self.until)):
            raise ValueError("`until` needs one rising time for each rate but the last")
        return self


class Delay(Settings):
    """Time from randomisation to the outcome: fixed, or lognormal with this mean and sd."""

    mean: Annotated[Number, Field(ge=0)]
    sd: Annotated[Number, Field(ge=0)] = 0.0


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, int | float) else value)


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


Shares = Annotated[tuple[Probability, ...], BeforeValidator(_as_tuple)]


class Scenario(Settings):
    """Values by arm may be one value for all arms."""

    mean: Number | dict[Label, Number | Distribution] | None = None
    sd: Positive | dict[Label, Positive] | None = None
    dispersion: Annotated[Number, Field(ge=0)] | dict[Label, Annotated[Number, Field(ge=0)]] | None = None
    """A count's variance is mean + dispersion × mean²."""
    probabilities: Shares | dict[Label, Shares] | None = None
    odds_ratio: dict[Label, Positive | Distribution] | None = None
    shape: Annotated[Number, Field(ge=0.1, le=20)] | None = None
    data: Path | None = None
    source: Function | None = None
    covariates: dict[Label, Covariate] = {}
    drift: Annotated[Drift, _short_for("size")] | Literal["automatic"] | None = None
    accrual: Annotated[Accrual, _short_for("rate")] | None = None
    delay: Annotated[Delay, _short_for("mean")] | None = None
    dropout: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    follow_up: Positive | None = None
    null: bool | Literal["margin"] = False
    """Give every arm the control's distribution or, with "margin", make the others worse by the margin."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.delay and not self.accrual:
            raise ValueError("a delay needs an accrual rate")
        if self.source and self.data:
            raise ValueError("give data or a source, not both")
        if self.probabilities is not None:
            by_arm = self.probabilities if isinstance(self.probabilities, dict) else {"": self.probabilities}
            for shares in by_arm.values():
                check_sum(list(shares))
        return self


def check_sum(probabilities: list[float]) -> None:
    # Thirds are typed as 0.33.
    if abs(sum(probabilities) - 1) > 0.0151:
        raise ValueError(f"probabilities must sum to 1, not {sum(probabilities):g}")
