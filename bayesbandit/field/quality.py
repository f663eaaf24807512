"""Checks on a harvest: links between trials, each trial's precision, and plots that look wrong."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import listed
from bayesbandit.field.harvest import Harvest, crossed, first_of, means_by, medians_by
from bayesbandit.field.terms import TITLES, WITHIN_TRIAL, Terms

OUTLYING_SCORE = 5.0
_MOST_BLOCKS_FOR_CV = 3000
_NORMAL_MAD = 1.4826


def linked_groups(entry: Ints, place: Ints) -> Ints:
    """For each entry, a number that it shares with all those linked to it by a chain of common places."""
    entries, size = entry.max() + 1, entry.max() + place.max() + 2
    graph = sparse.coo_array((np.ones(len(entry)), (entry, entries + place)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][:entries])


def unlinked(harvest: Harvest) -> Mask:
    """The entries outside the largest linked group."""
    group = linked_groups(harvest.codes["entry"], harvest.trial)
    return np.asarray(group != np.bincount(group).argmax())


def trial_table(harvest: Harvest, terms: Terms) -> dict[str, Any]:
    """Each trial's size, mean and CV. The error is that of the trial's own analysis of variance."""
    trial, first = harvest.trial, first_of(harvest.trial)
    factors = [terms.levels[term] for term in WITHIN_TRIAL if term in terms.levels]
    parts = np.split(np.argsort(trial, kind="stable"), np.cumsum(np.bincount(trial))[:-1])
    error = np.array(
        [_error_sd(harvest.value[p], harvest.codes["entry"][p], [f[p] for f in factors]) for p in parts]
    )
    mean = means_by(trial, harvest.value, len(first))
    roles = [role for role in ("year", "site", "trial") if role in harvest.codes]
    lost = np.zeros(len(first), int)
    if harvest.lost:
        both = crossed(*(np.concatenate([harvest.codes[role][first], harvest.lost[role]]) for role in roles))
        lost = np.bincount(both)[both[: len(first)]] - 1
    return {
        "trial": harvest.trial_names,
        "entries": np.bincount(trial[first_of(terms.cell)]),
        "plots": np.bincount(trial),
        "lost": lost,
        "mean": mean,
        "error_sd": error,
        "cv": 100 * error / np.where(mean > 0, mean, np.nan),
    }


def _error_sd(value: Floats, entry: Ints, factors: list[Ints]) -> float:
    """The root mean square left by least squares on entries and blocks, with the entries absorbed."""
    entry = crossed(entry)
    counts = np.bincount(entry)
    left = value - (np.bincount(entry, value) / counts)[entry]
    squares, freedom = float(left @ left), len(value) - len(counts)
    if factors and freedom:
        blocks = sparse.hstack([_indicators(crossed(factor)) for factor in factors], format="csr")
        if blocks.shape[1] > _MOST_BLOCKS_FOR_CV:
            return np.nan
        met = (_indicators(entry) * (counts**-0.5)[entry, None]).T @ blocks
        eigenvalues, vectors = np.linalg.eigh((blocks.T @ blocks - met.T @ met).toarray())
        free = eigenvalues > 1e-8
        squares -= ((blocks.T @ left @ vectors[:, free]) ** 2 / eigenvalues[free]).sum()
        freedom -= int(free.sum())
    return float(np.sqrt(max(squares, 0) / freedom)) if freedom > 0 else np.nan


def _indicators(codes: Ints) -> Any:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def outlier_scores(harvest: Harvest, residual: Floats) -> Floats:
    """Residuals in robust standard deviations: the trial's, or all trials' where that is larger."""
    size = np.abs(residual)
    medians = medians_by(harvest.trial, size)
    # In unreplicated trials most residuals are shrunk far more than those of the repeated checks.
    floor = max(_NORMAL_MAD * float(np.median(size)), 0.5 * float(residual.std()))
    return np.asarray(residual / np.maximum(_NORMAL_MAD * medians[harvest.trial], floor))


def harvest_notes(harvest: Harvest, terms: Terms, residual: Floats | None) -> list[str]:
    """What a breeder should know before trusting the ranking."""
    notes = list(harvest.notes)
    if (apart := unlinked(harvest)).any():
        notes.append(
            f"No shared trial links these entries to the rest: {listed(np.array(harvest.entries)[apart])}. "
            "Their place in the ranking assumes that they are, as a group, like the others. Grow them beside a check."
        )
    for term in (term for term in reversed(WITHIN_TRIAL[:2]) if term in terms.levels):
        together = crossed(terms.levels[term], harvest.codes["entry"])
        twice = (np.bincount(together)[together] > 1) & (harvest.codes[term] >= 0)
        if twice.any():
            names = listed(harvest.entries[entry] for entry in np.unique(harvest.codes["entry"][twice]))
            notes.append(
                f"Some entries have several plots in one {TITLES[term]}, and all are counted: {names}. "
                "If that was not so in the field, a site, year, trial or replicate column is missing."
            )
        break
    if residual is not None:
        score = np.abs(outlier_scores(harvest, residual))
        if count := int((score > OUTLYING_SCORE).sum()):
            worst = (
                f"{harvest.value[plot]:g} for {harvest.name_at(plot, 'entry')} ({harvest.where(plot)})"
                for plot in np.argsort(-score)[: min(count, 3)]
            )
            notes.append(
                f"{count} plot{'s lie' if count > 1 else ' lies'} far from the fit, and {'are' if count > 1 else 'is'} "
                f"counted all the same. Look first at {'; '.join(worst)}."
            )
    return notes


def reduction_notes(harvest: Harvest, terms: Terms) -> list[str]:
    """What the data cannot tell apart, where that changes the meaning of a result."""
    notes = []
    hidden = [role for role in ("site", "year") if terms.merged.get(f"entry_{role}") == "entry"]
    # Where only a column of trials tells places apart, they may well be several sites and years.
    if hidden and ("trial" not in terms.levels or harvest.columns.keys() & {"site", "year"}):
        notes.append(
            f"No entry was grown in more than one {' or '.join(hidden)}, so each effect includes how well the entry "
            f"suited that {' and '.join(hidden)}. Intervals and risks do not cover other {'s or '.join(hidden)}s."
        )
    if "error" in (terms.merged.get(term) for term in ("entry_site", "entry_year", "entry_site_year")):
        notes.append(
            "With no replicates, an entry's interaction with a single trial is counted as plot error, "
            "and the downside risk leaves it out."
        )
    if "site" in terms.levels and terms.merged.get("year") == "site":
        notes.append("Each site was used in its own year, so results by site include the year's part.")
    return notes
