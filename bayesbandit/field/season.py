"""The season file: what is on offer, where it can be grown, and the limits on both."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bayesbandit.core.errors import DesignError, listed
from bayesbandit.core.settings import (
    KEYWORD,
    Label,
    Labels,
    Number,
    Positive,
    Probability,
    Settings,
    Whole,
    read_toml,
)
from bayesbandit.core.table import MISSING
from bayesbandit.field.columns import FILLER, FieldColumns
from bayesbandit.field.names import name_key
from bayesbandit.field.selection import Better, Count, Tail
from bayesbandit.field.terms import FieldModel

VERSION = 1
MOST_PLOTS = 200_000
MOST_SITES = 2_000

Natural = Annotated[Whole, Field(ge=0)]


class SeasonAllocation(Settings):
    """How entries are chosen for each site."""

    rule: Annotated[Literal["thompson", "bayes-ucb", "top-two", "equal"], KEYWORD] = "thompson"
    goal: Annotated[Literal["best", "yield"], KEYWORD] = "best"
    """To find the best entries, or to protect the yield of those who host the trial."""
    top: Count | None = None
    """How many best entries are sought."""
    risk: Tail = 0.1
    """The share of worst outcomes whose mean, the CVaR, the yield goal guards."""
    caution: Probability = 0.5
    """The CVaR's weight in the yield goal; the rule has the rest."""


class SeasonModel(FieldModel):
    source: Label | None = None


class SeasonLimits(Settings):
    overlap: Annotated[Number, Field(ge=0)] | None = None
    """Entries at each site that were grown last season: a number, or a share below 1."""
    new_sites: Natural = 1
    """The fewest sites for each new entry."""
    min_sites: Natural = 0
    max_sites: Count | None = None
    copies: Annotated[Count, Field(le=1000)] | None = None
    """The most plots of one entry in a replicate."""
    seed: dict[Label, Natural] = {}
    """The most plots that each entry's seed will sow."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.overlap and self.overlap > 1 and self.overlap % 1:
            raise ValueError(f"overlap should be a whole number or a share below 1, not {self.overlap}")
        return self


class Site(Settings):
    plots: Count = Field(description="Give the number of plots that the field holds.")
    reps: Count = Field(description="Give the number of replicates.")
    block_size: Annotated[Whole, Field(ge=2)] | None = None
    """Plots in an incomplete block. Without it, each replicate is one complete block."""
    columns: Count | None = None
    exclude: Labels = ()
    checks: Labels | None = None
    """In place of the season's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.plots < 2 * self.reps:
            raise ValueError(f"{self.plots} plots cannot hold {self.reps} replicates of two entries")
        return self

    @property
    def blocks(self) -> int:
        """In each replicate."""
        return -(-self.plots // (self.reps * self.block_size)) if self.block_size else 1

    @property
    def augmented(self) -> bool:
        """Whether blocks can be linked only by repeating the checks in each."""
        return self.reps == 1 and self.blocks > 1


class Season(Settings):
    """Next season's trial. Read it with `Season.from_file`, or build it with the same names."""

    version: Whole = VERSION
    name: Label = ""
    year: Label = Field(description="Name the season to plan, such as year = 2025.")
    seed: Natural | None = None
    history: Labels = ()
    better: Better = "higher"
    entries: Labels | None = None
    """Tested entries on offer. By default, those grown last season."""
    new: Labels = ()
    checks: Labels = ()
    filler: Label | None = None
    grams_per_plot: Positive | None = None
    columns: FieldColumns = Field(default_factory=FieldColumns)
    model: SeasonModel = Field(default_factory=SeasonModel)
    allocation: SeasonAllocation = Field(default_factory=SeasonAllocation)
    limits: SeasonLimits = Field(default_factory=SeasonLimits)
    sites: dict[Label, Site] = Field(description="Give each site a table, such as [sites.North].")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= len(self.sites) <= MOST_SITES:
            raise ValueError(f"a season needs from 1 to {MOST_SITES:,} sites")
        if (plots := sum(site.plots for site in self.sites.values())) > MOST_PLOTS:
            raise ValueError(f"the sites hold {plots:,} plots, and the limit is {MOST_PLOTS:,}")
        offered = (*(self.entries or ()), *self.new)
        for what, names in (
            ("site", tuple(self.sites)),
            ("entry", offered),
            ("seed limit", tuple(self.limits.seed)),
        ):
            spelled: dict[str, str] = {}
            for name in names:
                if name_key(name) in spelled:
                    raise ValueError(f"one {what} is listed twice: {listed([spelled[name_key(name)], name])}")
                spelled[name_key(name)] = name
        for name in (self.year, *self.sites, *offered, *self.checks):
            if name_key(name) in (*MISSING, FILLER):
                raise ValueError(f"{name!r} cannot be a name: in a field book it marks a blank or a filler")
        return self

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Paths in the file are relative to it."""
        values, folder = read_toml(path), Path(path).parent
        if isinstance(values.get("version"), int) and values["version"] > VERSION:
            raise DesignError(f"{path} is in version {values['version']} of the format. Upgrade bayesbandit.")
        try:
            season = cls(**values)
        except DesignError as error:
            raise DesignError(f"{path}: {error}") from None
        model = season.model
        if model.source and ".py:" in model.source:
            model = model.model_copy(update={"source": str(folder / model.source)})
        history = tuple(str(folder / name) for name in season.history)
        return season.model_copy(update={"history": history, "model": model})
