"""The tables of a design file, each checked by itself. `design.py` checks how they fit together."""

import itertools
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from bayesbandit.core.settings import KEYWORD, Label, Labels, Number, Positive, Probability, Settings, Whole

MOST_ARMS = 200
MOST_LOOKS = 1000
MOST_PARTICIPANTS = 10_000_000

type Kind = Literal["binary", "normal", "count", "ordinal", "survival"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


Size = Annotated[Whole, Field(ge=1, le=MOST_PARTICIPANTS)]
Sizes = Annotated[tuple[Size, ...], BeforeValidator(_listed), Field(min_length=1, max_length=MOST_LOOKS)]
Times = Annotated[tuple[Positive, ...], BeforeValidator(_listed), Field(min_length=1, max_length=MOST_LOOKS)]
Power = Annotated[Number, Field(ge=0, le=10)]
Threshold = Probability | tuple[Probability, ...]
"""One value, or one for each look."""
Function = str | Callable[..., Any]
""""file.py:function", "import.path:function" or, in Python, the function itself."""


def at_look(value: float | tuple[float, ...], look: int) -> float:
    return value[look] if isinstance(value, tuple) else value


class Outcome(Settings):
    kind: Annotated[Kind, KEYWORD] = Field(description="Give binary, normal, count, ordinal or survival.")
    better: Annotated[Literal["higher", "lower"], KEYWORD] = Field(
        description='Give "higher" or "lower": a wrong guess would favour the worst arm.'
    )
    levels: Annotated[Labels, Field(min_length=2, max_length=200)] | None = None
    """An ordinal outcome's labels, from lowest to highest."""

    @property
    def range(self) -> tuple[float, float]:
        """An arm's mean lies strictly between these, unless all its outcomes are the same."""
        highest = {"binary": 1, "ordinal": len(self.levels or ()) - 1}.get(self.kind, math.inf)
        return -math.inf if self.kind == "normal" else 0, highest

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind == "ordinal") != (self.levels is not None):
            raise ValueError("an ordinal outcome, and no other kind, needs `levels`, from lowest to highest")
        return self


class ModelChoice(Settings):
    source: Any = None
    """A model's name, "file.py:function" or an import path; in Python, also a model itself."""
    prior: dict[str, Number | dict[Label, Number]] = {}
    covariates: Labels = ()
    arguments: dict[str, Any] = {}
    adjust: Annotated[Literal["period", "none"], KEYWORD] = "none"


class Looks(Settings):
    """When looks happen: at counts of known outcomes, at counts of events, or at times."""

    observed: Sizes | None = None
    randomised: Sizes | None = None
    first: Size | None = None
    every: Size | None = None
    max: Size | None = None
    lag: Annotated[Whole, Field(ge=0, le=MOST_PARTICIPANTS)] = 0
    """Participants whose outcome is pending at a look: a short way to give `randomised`."""
    events: Sizes | None = None
    times: Times | None = None
    """Time since the trial opened, in the unit that the scenarios use."""
    unit: Annotated[Literal["days", "weeks", "months", "years"], KEYWORD] = "months"

    @property
    def triggers(self) -> tuple[float, ...]:
        """The outcomes, events or time at which each look is due."""
        return self.events or self.times or self.counts

    @property
    def counts(self) -> tuple[int, ...]:
        """Outcomes known at each look, where looks go by those."""
        if self.every and self.max:
            return (*range(self.first or self.every, self.max, self.every), self.max)
        return self.observed or ()

    @property
    def enrolled(self) -> tuple[int, ...]:
        """Participants randomised by each look, where looks go by outcomes."""
        counts = self.counts
        return self.randomised or tuple(min(count + self.lag, counts[-1]) for count in counts)

    @property
    def size(self) -> int:
        """The most participants that the trial randomises."""
        return self.randomised[-1] if self.randomised else self.max or self.counts[-1]

    def __len__(self) -> int:
        return len(self.triggers)

    @model_validator(mode="after")
    def _check(self) -> Self:
        ways = [name for name in ("observed", "every", "events", "times") if getattr(self, name)]
        if len(ways) != 1:
            raise ValueError("give one of: observed; first, every and max; events and max; times and max")
        if (ways == ["observed"]) == (self.max is not None):
            raise ValueError(
                f"{ways[0]} needs max, the most participants"
                if not self.max
                else "max is not used with observed"
            )
        if self.first and not (self.every and self.max and self.first <= self.max):
            raise ValueError("first needs every and max, and cannot be above max")
        if self.every and self.max and (self.max - (self.first or self.every)) / self.every >= MOST_LOOKS:
            raise ValueError(f"that is more than the limit of {MOST_LOOKS:,} looks")
        if any(later <= earlier for earlier, later in itertools.pairwise(self.triggers)):
            raise ValueError(f"{ways[0]} must rise from look to look: it counts from the start of the trial")
        if self.events and self.events[-1] > self.size:
            raise ValueError(f"{self.events[-1]} events cannot happen among {self.size} participants")
        if (self.randomised or self.lag) and (not self.counts or (self.randomised and self.lag)):
            raise ValueError("give randomised or lag, not both, and only where looks count outcomes")
        if self.randomised:
            self._check_randomised(self.randomised)
        return self

    def _check_randomised(self, randomised: tuple[int, ...]) -> None:
        if len(randomised) != len(self):
            raise ValueError(f"randomised has {len(randomised)} values for {len(self)} looks")
        if any(later < earlier for earlier, later in itertools.pairwise(randomised)):
            raise ValueError("randomised cannot fall from one look to the next")
        for look, (known, enrolled) in enumerate(zip(self.counts, randomised, strict=True), start=1):
            if known > enrolled:
                raise ValueError(f"look {look} has {known} outcomes but only {enrolled} randomised")


class Allocation(Settings):
    rule: (
        Annotated[Literal["thompson", "equal", "fixed", "bayes-ucb", "top-two", "exploration"], KEYWORD]
        | None
    ) = None
    source: Function | None = None
    power: Power | tuple[Power, ...] | Literal["n/2N"] | None = None
    shares: dict[Label, Positive] | None = None
    min: Probability | dict[Label, Probability] | None = None
    min_total: Probability = 0.4
    """Without a stated `min`, this much is spread evenly over the active arms as their floors."""
    max: Probability | dict[Label, Probability] = 1.0
    rescale: bool = False
    control: (
        Annotated[Literal["sqrt", "match", "none"], KEYWORD] | Annotated[Number, Field(gt=0, lt=1)] | None
    ) = None
    blocks: Annotated[Whole, Field(ge=2, le=1000)] | None = None
    strata: Labels = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.rule == "fixed") != (self.shares is not None):
            raise ValueError('rule = "fixed" and `shares`, by arm, go together')
        if self.rule == "fixed" and self.control not in (None, "none"):
            raise ValueError("with fixed shares, the control's share is among them: leave `control` out")
        if self.rule and self.source:
            raise ValueError("give a rule or the source of your own, not both")
        if self.strata and not self.blocks:
            raise ValueError("strata need `blocks`, the size of a permuted block")
        return self


class MarginRule(Settings):
    probability: Threshold
    margin: Annotated[Number, Field(ge=0)] = Field(description="It is on the outcome's scale.")
    first_control_only: bool = False


class Predictive(Settings):
    """Thresholds on the chance that an arm will be superior at the last look."""

    success: Threshold = 1.0
    futility: Threshold = 0.0


class Stopping(Settings):
    superiority: Threshold = 0.99
    inferiority: Threshold | None = None
    winner: Annotated[Literal["stop", "graduate", "promote"], KEYWORD] = "stop"
    equivalence: MarginRule | None = None
    futility: MarginRule | None = None
    noninferiority: MarginRule | None = None
    predictive: Predictive | None = None
    bar: Number | None = None
    """Compare each arm with this fixed value, as in a basket trial."""
    min_per_arm: Annotated[Whole, Field(ge=0)] = 0
    source: Function | None = None


class Platform(Settings):
    opens_after_look: dict[Label, Annotated[Whole, Field(ge=1)]] = {}
