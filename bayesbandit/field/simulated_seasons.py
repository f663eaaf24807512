"""Seasons that could have been, drawn from the posterior of the ones that were."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats
from bayesbandit.field.harvest import Harvest, first_of
from bayesbandit.field.posterior import FieldPosterior
from bayesbandit.field.terms import Terms

_WORLDS = 500


@dataclass(frozen=True, eq=False)
class Worlds:
    """Last season's entries and sites, in complete blocks. Arrays are by world first, each a posterior draw."""

    entries: tuple[str, ...]
    sites: tuple[str, ...]
    reps: int
    overall: Floats
    at_site: Floats
    """By (world, site, entry)."""
    sd: dict[str, Floats]
    stray: Floats
    """The deviation of each entry's interaction with one trial."""

    @classmethod
    def of(cls, harvest: Harvest, terms: Terms, posterior: FieldPosterior, rng: Generator) -> "Worlds":
        latest = harvest.codes["year"] == harvest.codes["year"].max()
        entries, sites = (np.unique(harvest.codes[role][latest]) for role in ("entry", "site"))
        overall = posterior.overall(entries, rng)
        kept = rng.choice(len(overall), _WORLDS, replace=False)
        return cls(
            tuple(harvest.entries[entry] for entry in entries),
            tuple(harvest.sites[site] for site in sites),
            round(np.median(np.bincount(terms.cell)[latest[first_of(terms.cell)]])),
            overall[kept],
            np.stack([posterior.at_site(site, entries, overall, rng)[kept] for site in sites], axis=1),
            {term: sd[kept] for term, sd in posterior.sd.items()},
            posterior.interaction_sd(entries, ("entry_site_year",))[kept],
        )

    def grow(self, seasons: int, rng: Generator) -> tuple[Harvest, Floats]:
        """The harvest of every entry at every site in one world, and the entries' true means there."""
        world = rng.integers(_WORLDS)
        shape = years, sites, reps, entries = seasons, len(self.sites), self.reps, len(self.entries)
        value = self.at_site[world][:, None] + self.stray[world] * rng.standard_normal(
            (years, sites, 1, entries)
        )
        spans = {
            "year": (years, 1, 1, 1),
            "site_year": (years, sites, 1, 1),
            "trial": (years, sites, 1, 1),
            "rep": (years, sites, reps, 1),
            "block": (years, sites, reps, 1),
            "entry_year": (years, 1, 1, entries),
            "error": shape,
        }
        for term, span in spans.items():
            value = value + (self.sd[term][world] * rng.standard_normal(span) if term in self.sd else 0)
        roles = "year", "site", "rep", "entry"
        labels = _counted(years), self.sites, _counted(reps), self.entries
        codes = dict(zip(roles, np.indices(shape).reshape(4, -1), strict=True))
        return Harvest(value.ravel(), codes, dict(zip(roles, labels, strict=True))), self.overall[world]


def _counted(count: int) -> tuple[str, ...]:
    return tuple(str(number + 1) for number in range(count))
