"""What is known of the entries, as joint draws in the trait's units. Analyses, plans and replays read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats, Ints

if TYPE_CHECKING:
    from xarray import DataTree

INTERACTIONS = ("entry_site", "entry_year", "entry_site_year")


@dataclass(frozen=True, eq=False)
class FieldPosterior:
    """Arrays are by (draw, entry) unless stated. An entry's adjusted mean is the baseline plus its effect."""

    method: str
    effect: Floats
    """NaN for an entry that has no plots."""
    baseline: Floats
    """By draw: what an entry with no effect gives, averaged over the trials."""
    site_part: Callable[[int], Floats]
    """What a site adds to each adjusted mean, and in a last column to that of an entry never grown there."""
    seen_at: Callable[[int], Ints]
    """The entries whose interaction with a site `site_part` holds."""
    to_arviz: Callable[[], "DataTree"]
    sd: Mapping[str, Floats] = field(default_factory=dict)
    """Each term's standard deviation by draw, and the plot error's under "error"."""
    own_sd: Mapping[str, Floats] = field(default_factory=dict)
    """For a term whose deviation differs between entries, each entry's."""
    newcomer: Floats | None = None
    """By draw: the mean effect of the entries that came in last, which is what to expect of the next ones."""
    residual: Floats | None = None
    """By plot."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    def overall(self, entries: Ints, rng: Generator) -> Floats:
        """Adjusted means. An entry of −1, or one with no plots, is drawn like a newcomer."""
        effect = self.effect[:, entries]
        if (new := (entries < 0) | np.isnan(effect[0])).any():
            spread = self.sd["entry"] if "entry" in self.sd else np.nanstd(self.effect, axis=1, ddof=1)
            centre = np.nanmean(self.effect, axis=1) if self.newcomer is None else self.newcomer
            effect[:, new] = centre[:, None] + spread[:, None] * rng.standard_normal((len(effect), new.sum()))
        return self.baseline[:, None] + effect

    def at_site(self, site: int, entries: Ints, overall: Floats, rng: Generator) -> Floats:
        """Long-run means at one site, from these entries' `overall` draws. A site of −1 is a new one."""
        unseen = np.ones(len(entries), bool)
        means = overall.copy()
        if site >= 0:
            unseen = ~np.isin(entries, self.seen_at(site))
            means += self.site_part(site)[:, entries]
        if "entry_site" in self.sd and unseen.any():
            spread = self.interaction_sd(entries[unseen], ("entry_site",))
            means[:, unseen] += spread * rng.standard_normal((len(means), unseen.sum()))
        return means

    def interaction_sd(self, entries: Ints, terms: tuple[str, ...] = INTERACTIONS) -> Floats:
        """How far the entries stray from their means in a trial to come, through these interactions."""
        variance = np.zeros((len(self.effect), 1))
        for term in (term for term in terms if term in self.sd):
            sd = self.sd[term][:, None]
            own = np.where(entries < 0, sd, self.own_sd[term][:, entries]) if term in self.own_sd else sd
            variance = variance + own**2
        return np.sqrt(variance)


def tail_mean(draws: Floats, share: float) -> Floats:
    """Conditional value at risk: the mean of each column's lowest share."""
    count = max(round(share * len(draws)), 1)
    return np.asarray(np.partition(draws, count - 1, axis=0)[:count].mean(axis=0))
