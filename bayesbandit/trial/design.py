"""A trial's design, from a file or built in Python with the same names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from bayesbandit.core.arrays import Ints
from bayesbandit.core.errors import DesignError, suggest
from bayesbandit.core.functions import source_file
from bayesbandit.core.settings import Label, Settings, read_toml
from bayesbandit.core.table import label_key
from bayesbandit.fitting.columns import Columns
from bayesbandit.trial.design_checks import check_design
from bayesbandit.trial.scenario import Scenario
from bayesbandit.trial.sections import (
    MOST_ARMS,
    Allocation,
    Looks,
    ModelChoice,
    Outcome,
    Platform,
    Stopping,
    at_look,
)

# Without covariates, and with them.
_STANDARD_MODELS = {
    "binary": ("beta-bernoulli", "logistic"),
    "normal": ("normal", "linear"),
    "count": ("negative_binomial",) * 2,
    "ordinal": ("proportional_odds",) * 2,
    "survival": ("weibull",) * 2,
}


class Design(Settings):
    """Tables may be given as dicts: `Design(arms=["A", "B"], outcome={"kind": "binary", ...}, ...)`."""

    name: Label = "Untitled design"
    arms: Annotated[tuple[Label, ...], Field(min_length=1, max_length=MOST_ARMS)]
    control: Label | None = None
    outcome: Outcome = Field(description="Add an [outcome] table with kind and better.")
    model: ModelChoice = Field(default_factory=ModelChoice)
    looks: Looks = Field(description="Add a [looks] table, such as observed = [100, 200].")
    allocation: Allocation = Field(default_factory=Allocation)
    stopping: Stopping = Field(default_factory=Stopping)
    platform: Platform = Field(default_factory=Platform)
    columns: Columns = Field(default_factory=Columns)
    scenarios: dict[Label, Scenario] = {}
    directory: Path = Field(default_factory=Path.cwd)
    """Where relative paths start: the design file's folder."""

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        settings = read_toml(path)
        settings["directory"] = Path(path).resolve().parent
        try:
            return cls(**settings)
        except DesignError as error:
            raise DesignError(f"{path}: {error}") from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy with keys changed: `design.replace(stopping={"superiority": 0.995})`.

        A dict changes only the keys that it names within a table, and None removes a key. Within `scenarios`,
        each scenario is such a table.
        """
        settings: dict[str, Any] = {**self.to_dict(), "directory": self.directory}
        for name, change in changes.items():
            if name == "scenarios" and isinstance(change, Mapping):
                old = settings.get(name, {})
                change = {key: _merged(old.get(key), value) for key, value in change.items()}
            settings = _merged(settings, {name: _merged(settings.get(name), change)})
        return type(self)(**settings)

    def to_dict(self) -> dict[str, Any]:
        """The keys that were given, as a design file would hold them."""
        settings: dict[str, Any] = _plain(self)
        return {key: value for key, value in settings.items() if key != "directory"}

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_design(self)
        return self

    @property
    def sign(self) -> int:
        return 1 if self.outcome.better == "higher" else -1

    @property
    def control_index(self) -> int:
        """The first control's position, or −1 without one."""
        return -1 if self.control is None else self.index(self.control, "control")

    @property
    def model_name(self) -> str:
        """The name that `[model] source` gives, in lower case, or that of the kind's standard model."""
        choice = self.model
        if choice.source is None:
            return _STANDARD_MODELS[self.outcome.kind][bool(choice.covariates)]
        return choice.source.lower() if isinstance(choice.source, str) else ""

    @property
    def rule(self) -> str:
        """The allocation rule. Baskets are not assigned to, so they fill equally unless the design says more."""
        default = "custom" if self.allocation.source else "thompson" if self.stopping.bar is None else "equal"
        return self.allocation.rule or default

    @property
    def power(self) -> float | tuple[float, ...] | str:
        """What the allocation rule's weights are raised to."""
        default = 0.5 if self.rule == "thompson" else 1.0
        return default if self.allocation.power is None else self.allocation.power

    @property
    def adapts(self) -> bool:
        """Whether outcomes can move the shares. Matching the control to the only other arm makes them equal."""
        pinned = len(self.arms) <= 2 and self.control_rule != "none"
        return self.rule not in ("equal", "fixed") and not pinned

    @property
    def control_rule(self) -> str | float:
        if self.control is None or self.rule == "fixed":
            return "none"
        return self.allocation.control or "match"

    @property
    def openings(self) -> Ints:
        """For each arm, the number of looks that pass before it opens."""
        return np.array(self.by_arm(self.platform.opens_after_look, "platform.opens_after_look", 0))

    @property
    def uses_periods(self) -> bool:
        """Whether the analysis must know between which looks each participant was randomised."""
        return self.model.adjust == "period" or bool(self.platform.opens_after_look)

    def inferiority(self, look: int) -> float:
        if self.stopping.inferiority is not None:
            return at_look(self.stopping.inferiority, look)
        among_all = self.control is None and self.stopping.bar is None
        return (1 - at_look(self.stopping.superiority, look)) / (len(self.arms) - 1 if among_all else 1)

    def index(self, arm: object, place: str) -> int:
        """An arm's position, whatever the letter case. `place` says where the name stands, for the error."""
        if arm in self.arms:
            return self.arms.index(arm)
        keys = [label_key(name) for name in self.arms]
        if label_key(arm) not in keys:
            raise DesignError(f"{place}: there is no arm {arm!r}. {suggest(arm, self.arms)}")
        return keys.index(label_key(arm))

    def by_arm(self, given: Any, place: str, default: Any = None) -> list[Any]:
        """One value for each arm, from a single value or a table by name. Without a default, all are needed."""
        if not isinstance(given, Mapping):
            return [default if given is None else given] * len(self.arms)
        values = {self.index(arm, place): value for arm, value in given.items()}
        if len(values) < len(given):
            raise DesignError(f"{place}: an arm is named twice.")
        if default is None and (absent := [arm for i, arm in enumerate(self.arms) if i not in values]):
            raise DesignError(f"{place}: arm {absent[0]!r} has no value.")
        return [values.get(index, default) for index in range(len(self.arms))]

    def code_files(self) -> list[Path]:
        """The user's Python files that the design names."""
        parts: tuple[Any, ...] = (self.model, self.allocation, self.stopping, *self.scenarios.values())
        return [file for part in parts if (file := source_file(part.source, self.directory))]

    def notes(self) -> list[str]:
        """What the design does that its author may not expect."""
        notes = []
        if self.rule not in ("equal", "fixed") and len(self.arms) == 2 and self.control_rule == "match":
            notes.append(
                "With two arms, a matched control means equal allocation. "
                'To let the shares adapt, set control = "none" under [allocation].'
            )
        if self.looks.counts != self.looks.enrolled and any(s.accrual for s in self.scenarios.values()):
            notes.append(
                "In scenarios with an accrual rate, the delay sets how many outcomes are pending at a look."
            )
        return notes


def _merged(table: Any, change: Any) -> Any:
    if not isinstance(change, Mapping):
        return change
    merged = {**(table if isinstance(table, Mapping) else {}), **change}
    return {key: value for key, value in merged.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        given = (name for name in type(value).model_fields if name in value.model_fields_set)
        return {name: _plain(getattr(value, name)) for name in given if getattr(value, name) is not None}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


type DesignSource = Design | str | os.PathLike[str]


def as_design(source: DesignSource) -> Design:
    if not isinstance(source, Design | str | os.PathLike):
        raise DesignError(f"The design must be a bb.Design or a file's path, not {type(source).__name__}.")
    return source if isinstance(source, Design) else Design.from_file(source)
