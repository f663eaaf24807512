"""Harvested plots, as codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask


def crossed(*codes: Ints) -> Ints:
    """A code from 0 for each combination that occurs, in sorted order."""
    combined = np.zeros(len(codes[0]), np.int64)
    for code in codes:
        combined = np.unique(combined * (code.max(initial=0) + 2) + code + 1, return_inverse=True)[1]
    return combined


def first_of(codes: Ints) -> Ints:
    """The first position of each level."""
    return np.unique(codes, return_index=True)[1]


def means_by(codes: Ints, values: Floats, levels: int) -> Floats:
    """NaN where a level has no values."""
    counts = np.bincount(codes, minlength=levels)
    return np.bincount(codes, values, levels) / np.where(counts, counts, np.nan)


def medians_by(codes: Ints, values: Floats) -> Floats:
    """The lower middle value of each level. Every level must have one."""
    counts = np.bincount(codes)
    return values[np.lexsort((values, codes))][np.cumsum(counts) - counts + (counts - 1) // 2]


@dataclass(frozen=True, eq=False)
class Harvest:
    """Plots that have a value. Entries, sites and years keep their codes in a selection of the plots."""

    value: Floats
    codes: Mapping[str, Ints]
    """By role: entry, site, year and whichever of trial, rep, block, row and col the data has."""
    labels: Mapping[str, tuple[str, ...]]
    """The names behind the codes. Years are in order. A site or year that the data does not state is ""."""
    columns: Mapping[str, str] = field(default_factory=lambda: {"trait": "yield"})
    """The user's column for each role."""
    origin: Ints | None = None
    """By (plot; 0 index into `sources`, 1 row there)."""
    sources: tuple[str, ...] = ()
    lost: Mapping[str, Ints] = field(default_factory=dict)
    """The codes of the plots with no value, −1 where a name occurs in no other plot."""
    notes: tuple[str, ...] = ()
    covariates: Mapping[str, tuple[Floats | Ints, tuple[str, ...] | None]] = field(default_factory=dict)
    """Further columns that the user's own model reads: numbers, or codes and their labels."""

    fillers: tuple[int, ...] = ()
    """Entries that field books sowed only to fill spare plots. They are analysed, but are not on offer."""

    def __len__(self) -> int:
        return len(self.value)

    @property
    def entries(self) -> tuple[str, ...]:
        return self.labels["entry"]

    @property
    def sites(self) -> tuple[str, ...]:
        return self.labels["site"]

    @cached_property
    def trial(self) -> Ints:
        """Each plot's trial: a site in a year, or one of several trials there. Earlier years come first."""
        return crossed(*(self.codes[role] for role in ("year", "site", "trial") if role in self.codes))

    @cached_property
    def trial_roles(self) -> tuple[str, ...]:
        """What it takes to name a trial."""
        several = self.trial.max() > crossed(self.codes["year"], self.codes["site"]).max()
        return ("site", "year", "trial") if several else ("site", "year")

    @cached_property
    def trial_names(self) -> tuple[str, ...]:
        return tuple(self.name_at(plot, *self.trial_roles) or "the trial" for plot in first_of(self.trial))

    @property
    def candidates(self) -> Mask:
        return ~np.isin(np.arange(len(self.entries)), self.fillers)

    @property
    def grown_last_season(self) -> Mask:
        latest = self.codes["year"] == self.codes["year"].max()
        return (np.bincount(self.codes["entry"][latest], minlength=len(self.entries)) > 0) & self.candidates

    def name_at(self, plot: int, *roles: str) -> str:
        known = (role for role in roles if role in self.codes and self.codes[role][plot] >= 0)
        return " ".join(filter(None, (self.labels[role][self.codes[role][plot]] for role in known)))

    def where(self, plot: int) -> str:
        """The plot's place in the user's files."""
        if self.origin is None:
            return f"plot {plot + 1}"
        names = [Path(source).name for source in self.sources]
        shown = names if len(set(names)) == len(names) else self.sources
        return f"{shown[self.origin[plot, 0]]}, row {self.origin[plot, 1]}"

    def select(self, keep: Mask) -> "Harvest":
        return replace(
            self,
            value=self.value[keep],
            codes={role: codes[keep] for role, codes in self.codes.items()},
            origin=None if self.origin is None else self.origin[keep],
            lost={},
            covariates={},
        )
