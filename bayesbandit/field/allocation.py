"""Filling every site exactly, with the sets of entries that score highest within the season's limits."""

import math

import numpy as np
from numpy.random import Generator

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DesignError
from bayesbandit.field.names import name_key
from bayesbandit.field.offer import Offer
from bayesbandit.field.season import Season
from bayesbandit.field.solver import Program

_USUAL_OVERLAP = 2
_MOST_VARIABLES = 2_000_000


def copies_by_site(season: Season, offer: Offer) -> Ints:
    """The most plots of one entry in a replicate: 1 with a filler, else the fewest that could fill the site."""
    if season.limits.copies or season.filler:
        copies = np.full(len(season.sites), season.limits.copies or 1)
    else:
        slots = np.array([site.plots // site.reps for site in season.sites.values()])
        spare = (plots_per_copy(season, offer) - 1).sum(axis=1) * [s.augmented for s in season.sites.values()]
        copies = np.maximum(-(-(slots - spare) // np.maximum((~offer.excluded).sum(axis=1), 1)), 1)
    if copies.max() * offer.excluded.size > _MOST_VARIABLES:
        raise DesignError(f"Entries times sites times copies must be at most {_MOST_VARIABLES:,}.")
    return np.asarray(copies)


def plots_per_copy(season: Season, offer: Offer) -> Ints:
    """By (site, entry): one plot a replicate, or for a check in an unreplicated field, one a block."""
    sites = season.sites.values()
    reps, blocks = np.array([[site.reps, site.blocks if site.augmented else site.reps] for site in sites]).T
    return np.asarray(np.where(offer.is_check, blocks[:, None], reps[:, None]))


def allocate(season: Season, offer: Offer, scores: Floats | None, rng: Generator) -> Ints:
    """Copies by (site, entry). With no scores, the entries share the plots as evenly as the limits allow."""
    for name, site, checks in zip(offer.site_names, season.sites.values(), offer.is_check, strict=True):
        if site.augmented and not checks.any():
            raise DesignError(
                f"{name} has one replicate in several blocks, which only checks can link. Name a check."
            )
    # Unless an overlap is asked for, a small one is kept wherever the other limits allow it.
    for usual in (_USUAL_OVERLAP, 0) if season.limits.overlap is None and offer.returning.any() else (0,):
        problem = _Problem(season, offer, balanced=scores is None)
        problem.constrain(usual)
        solution = problem.program.maximise(problem.gain(scores, rng))
        if solution is not None:
            return np.asarray(solution[problem.copy].sum(axis=2))
    raise problem.program.conflict()


class _Problem:
    """Variables: whether each (site, entry, copy) is sown, each site's fillers, and steps towards balance."""

    def __init__(self, season: Season, offer: Offer, balanced: bool) -> None:
        self.season, self.offer = season, offer
        self.copies, self.plots = copies_by_site(season, offer), plots_per_copy(season, offer)
        sites, entries = offer.excluded.shape
        self.copy = np.arange(sites * entries * self.copies.max()).reshape(sites, entries, -1)
        self.fillers = self.copy.size + np.arange(sites)
        steps = self.copies.sum() if balanced else 0
        self.step = self.fillers[-1] + 1 + np.arange(entries * steps).reshape(entries, steps)
        most = np.ones(self.copy.size + sites + self.step.size)
        most[self.copy] = np.arange(self.copies.max()) < self.copies[:, None, None]
        most[self.fillers] = [site.plots * bool(offer.filler) for site in season.sites.values()]
        self.program = Program(most)

    def gain(self, scores: Floats | None, rng: Generator) -> Floats:
        gain = np.zeros(len(self.program.most))
        if scores is None:
            # Each further use of an entry costs more than the last, as does a second copy at one site.
            gain[self.step] = -np.arange(self.step.shape[1])
            gain[self.copy] = rng.random(self.copy.shape) / 2 - np.arange(self.copy.shape[2])
            gain += np.isin(np.arange(len(gain)), self.copy) * (self.step.shape[1] + self.copy.shape[2])
        else:
            # Any entry is worth more than the fillers that would take its place.
            gain[self.copy] = (1 + (scores - scores.min()) / (np.ptp(scores) or 1)) * self.plots[..., None]
        return gain

    def constrain(self, usual_overlap: int) -> None:
        for site in range(len(self.copy)):
            self._constrain_site(site, usual_overlap)
        for entry in range(len(self.offer.names)):
            self._constrain_entry(entry)
        offer, require = self.offer, self.program.require
        if offer.filler_seed is not None and name_key(offer.filler) not in map(name_key, offer.names):
            require(_seed_reason(offer.filler, offer.filler_seed), self.fillers, high=offer.filler_seed)
        for pair in (
            np.lib.stride_tricks.sliding_window_view(self.copy, 2, axis=2).reshape(-1, 2)
            if self.copy.shape[2] > 1
            else ()
        ):
            require(None, pair, [1, -1], low=0)

    def _constrain_site(self, position: int, usual_overlap: int) -> None:
        offer, require, copy = self.offer, self.program.require, self.copy[position]
        (key, site), name = list(self.season.sites.items())[position], offer.site_names[position]
        most = self.copies[position]
        reason = (
            f"{name} is filled to its {site.plots} plots with {site.reps} replicates, and no entry more than "
            f"{'once' if most == 1 else f'{most} times'} in each (sites.{key}, limits.copies)"
        ) + ("" if offer.filler else ", with no `filler` for spare plots")
        weights = np.append(np.repeat(self.plots[position], copy.shape[1]), 1)
        require(reason, np.append(copy, self.fillers[position]), weights, site.plots, site.plots)
        require(f"{name} compares at least two entries", copy[:, 0], low=2)
        for entry in np.flatnonzero(offer.is_check[position]):
            require(f"the check {offer.names[entry]} is grown at {name} (checks)", copy[entry, 0], low=1)
        for entry in np.flatnonzero(offer.excluded[position]):
            require(f"{offer.names[entry]} is not grown at {name} (sites.{key}.exclude)", copy[entry], high=0)
        if name_key(offer.filler) in map(name_key, site.exclude):
            require(
                f"the filler {offer.filler} is not grown at {name} (sites.{key}.exclude)",
                self.fillers[position],
                high=0,
            )
        overlap, slots = self.season.limits.overlap, site.plots // site.reps
        if overlap is None:
            overlap = min(usual_overlap, slots // 3, (offer.returning & ~offer.excluded[position]).sum())
        if least := math.ceil(round(overlap * slots, 9) if overlap < 1 else overlap):
            reason = f"{name} grows at least {least} of last season's {offer.returning.sum()} entries (limits.overlap)"
            require(reason, copy[offer.returning, 0], low=least)

    def _constrain_entry(self, entry: int) -> None:
        offer, limits, require = self.offer, self.season.limits, self.program.require
        name, copy, sites = offer.names[entry], self.copy[:, entry], len(self.copy)
        if offer.is_new[entry] and limits.new_sites:
            reason = f"the new entry {name} is grown at {limits.new_sites} or more of the {sites} sites"
            require(f"{reason} (limits.new_sites)", copy[:, 0], low=limits.new_sites)
        if limits.min_sites:
            reason = f"{name} is grown at {limits.min_sites} or more of the {sites} sites (limits.min_sites)"
            require(reason, copy[:, 0], low=limits.min_sites)
        if limits.max_sites and not offer.is_check[:, entry].any():
            require(
                f"{name} is grown at no more than {limits.max_sites} sites (limits.max_sites)",
                copy[:, 0],
                high=limits.max_sites,
            )
        if entry in offer.seed:
            variables, weights = copy.ravel(), np.repeat(self.plots[:, entry], copy.shape[1])
            if name_key(name) == name_key(offer.filler):
                variables, weights = (
                    np.append(variables, self.fillers),
                    np.append(weights, np.ones(sites, int)),
                )
            require(_seed_reason(name, offer.seed[entry]), variables, weights, high=offer.seed[entry])
        if self.step.size:
            signs = np.repeat([1, -1], [copy.size, self.step.shape[1]])
            require(None, np.append(copy, self.step[entry]), signs, 0, 0)


def _seed_reason(name: str | None, plots: int) -> str:
    return f"{name} has seed for {plots} plots (limits.seed)"
