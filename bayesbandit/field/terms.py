"""The genotype-by-environment model, reduced to the terms that the data can tell apart."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Ints
from bayesbandit.core.errors import DataError
from bayesbandit.core.settings import Settings
from bayesbandit.field.gibbs import ON_CELLS, ON_PLOTS, Structure
from bayesbandit.field.harvest import Harvest, crossed, first_of
from bayesbandit.field.posterior import INTERACTIONS

WITHIN_TRIAL = ("rep", "block", "row", "col")
_PLACES = ("site", "year", "site_year", "trial")
TITLES = {
    "entry": "entry",
    "site": "site",
    "year": "year",
    "site_year": "site × year",
    "trial": "trial",
    "rep": "replicate",
    "block": "block",
    "row": "row",
    "col": "column",
    "entry_site": "entry × site",
    "entry_year": "entry × year",
    "entry_site_year": "entry × site × year",
    "error": "plot error",
}


class FieldModel(Settings):
    """The optional parts of the model."""

    spatial: bool = False
    """Row and column effects in each trial."""
    trial_variances: bool = False
    """A plot error variance for each trial."""
    stability: bool = False
    """A variance for each entry's interaction with single trials."""


@dataclass(frozen=True, eq=False)
class Terms:
    """Each plot's level in the terms that are kept, and why the others are not."""

    levels: dict[str, Ints]
    """Starts with the overall mean, and ends with the interactions."""
    merged: dict[str, str]
    """The term that takes in each one that was left out."""
    cell: Ints
    cell_term: str | None
    """The interaction that has one effect for each entry in each trial."""


def nested_levels(harvest: Harvest, spatial: bool) -> dict[str, Ints]:
    """Every term's levels. Labels of replicates, blocks, rows and columns may repeat from place to place."""
    codes, trial = harvest.codes, harvest.trial
    entry, site, year = (crossed(codes[role]) for role in ("entry", "site", "year"))
    levels = {"entry": entry, "site": site, "year": year, "site_year": crossed(year, site)}
    if "trial" in codes:
        levels["trial"] = trial
    if "rep" in codes:
        levels["rep"] = crossed(trial, codes["rep"])
    if "block" in codes:
        levels["block"] = crossed(levels.get("rep", trial), codes["block"])
    if spatial:
        if not (lines := [role for role in ("row", "col") if role in codes]):
            raise DataError(
                "Row and column effects need the plots' positions. Name them with --row and --col."
            )
        grid = trial
        if len(lines) == 2:
            # Where one position comes up in most replicates, each has a grid of its own.
            distinct = np.bincount(trial[first_of(crossed(trial, codes["row"], codes["col"]))])
            restarts = (distinct < 0.75 * np.bincount(trial))[trial] & (codes["row"] >= 0)
            grid = crossed(trial, levels.get("rep", levels.get("block", trial)) * restarts)
        levels |= {role: crossed(grid, codes[role]) for role in lines}
    others = site, year, trial
    return levels | {name: crossed(entry, other) for name, other in zip(INTERACTIONS, others, strict=True)}


def reduce_terms(harvest: Harvest, spatial: bool) -> Terms:
    """Leave out each term that groups the plots just as the mean, the plot error or an earlier term does."""
    kept: dict[str, Ints] = {"mean": np.zeros(len(harvest), np.int64)}
    merged = {}
    for name, level in nested_levels(harvest, spatial).items():
        same = (other for other, earlier in kept.items() if _same_groups(level, earlier))
        if twin := next(same, "error" if level.max() + 1 == len(harvest) else None):
            merged[name] = twin
        else:
            kept[name] = level
    if merged.get("entry") == "mean":
        raise DataError("There is only one entry with a harvested plot, so nothing to compare.")
    if merged.get("entry") == "error":
        raise DataError(
            "Each entry has a single plot, so entries cannot be told from plot error. "
            "At least one entry, such as a check, must be repeated."
        )
    cell = crossed(kept["entry"], harvest.trial)
    if cell.max() == harvest.trial.max():
        raise DataError("No trial holds two entries, so entries cannot be told from sites and years.")
    if twin := next(
        (name for name, into in merged.items() if into == "entry" and name in WITHIN_TRIAL), None
    ):
        raise DataError(f"Each {TITLES[twin]} holds one entry and no other, so the two cannot be told apart.")
    if np.ptp(harvest.value) == 0:
        raise DataError(
            f"Every plot has the same {harvest.columns['trait']}, so nothing tells entries apart."
        )
    cell_term = next((name for name in INTERACTIONS if name in kept and _same_groups(kept[name], cell)), None)
    return Terms(kept, merged, kept[cell_term] if cell_term else cell, cell_term)


def level_names(harvest: Harvest, term: str, level: Ints) -> list[str]:
    """Names such as "Ames 2024 R2", made distinct where they would not be."""
    roles = term.split("_")
    if term == INTERACTIONS[-1]:
        roles = ["entry", *harvest.trial_roles]
    if term in ("trial", *WITHIN_TRIAL):
        roles = [*harvest.trial_roles, *{"trial": [], "block": ["rep", "block"]}.get(term, [term])]
    names = [harvest.name_at(plot, *roles) or term for plot in first_of(level)]
    return names if len(set(names)) == len(names) else [f"{name} #{n}" for n, name in enumerate(names, 1)]


def as_structure(harvest: Harvest, terms: Terms, model: FieldModel) -> Structure:
    """The sampler's arrays: each term is drawn against the data, and against every term nested in it."""
    levels, plot_of_cell = list(terms.levels.values()), first_of(terms.cell)
    names = list(terms.levels)
    drawn = [term for term, name in enumerate(names) if name != terms.cell_term]
    moves = [
        (term, ON_CELLS, levels[term][plot_of_cell]) for term in drawn if names[term] not in WITHIN_TRIAL
    ]
    moves += [(term, ON_PLOTS, levels[term]) for term in drawn if names[term] in WITHIN_TRIAL]
    for finer in reversed(drawn):
        for term in drawn:
            if term != finer and (parent := _parents(levels[finer], levels[term])) is not None:
                moves.append((term, finer, parent))
    start = np.cumsum([0] + [level.max() + 1 for level in levels])
    begins = np.cumsum([0] + [len(members) for *_, members in moves])
    group = np.stack(
        [
            harvest.trial[plot_of_cell] * model.trial_variances,
            terms.levels["entry"][plot_of_cell] * (model.stability and terms.cell_term is not None),
        ]
    )
    return Structure(
        (harvest.value - harvest.value.mean()) / harvest.value.std(),
        terms.cell,
        np.bincount(terms.cell).astype(float),
        start,
        names.index(terms.cell_term) if terms.cell_term else -1,
        np.array([(term, on, begin) for (term, on, _), begin in zip(moves, begins, strict=False)], np.int64),
        sum(on == ON_CELLS and names[term] not in INTERACTIONS for term, on, _ in moves),
        sum(on == ON_CELLS for _, on, _ in moves),
        np.concatenate([members for *_, members in moves]),
        group,
        np.argsort(group, axis=1, kind="stable"),
        *_cohorts({name: level[plot_of_cell] for name, level in terms.levels.items()}, start),
    )


def _cohorts(of_cells: dict[str, Ints], start: Ints) -> tuple[Ints, Ints, Ints]:
    """For each year, site or trial, the entries with most of their cells there, if they make up most of it."""
    entry, effects, cells = of_cells["entry"], [np.zeros((0, 3), np.int64)], [np.zeros((0, 2), np.int64)]
    places = {term: level for term, (name, level) in enumerate(of_cells.items()) if name in _PLACES}
    for term, level in places.items():
        pair = crossed(entry, level)
        mostly = 2 * np.bincount(pair)[pair] > np.bincount(entry)[entry]
        home = np.full(entry.max() + 1, -1)
        home[entry[mostly]] = level[mostly]
        for place in np.flatnonzero(2 * np.bincount(level, mostly) > np.bincount(level)):
            change = (home[entry] == place).astype(np.int64) - (level == place)
            rising = [(start[1] + member, 1, 1) for member in np.flatnonzero(home == place)]
            # Either the place's own effect or those of its trials may have the variance to give way.
            for giving in sorted({term, max(places)}):
                falling = np.unique(places[giving][level == place])
                if np.isin(places[giving], falling).sum() == (level == place).sum():
                    effects.append(np.array(rising + [(start[giving] + own, -1, giving) for own in falling]))
                    cells.append(np.column_stack([np.flatnonzero(change), change[change != 0]]))
    ends = np.cumsum([(len(own), len(links)) for own, links in zip(effects, cells, strict=True)], axis=0)
    return ends[1:], np.concatenate(effects), np.concatenate(cells)


def _parents(fine: Ints, coarse: Ints) -> Ints | None:
    """The coarse level that holds each fine one, or None if some fine level spans two."""
    parent = np.empty(fine.max() + 1, np.int64)
    parent[fine] = coarse
    return parent if (parent[fine] == coarse).all() else None


def _same_groups(one: Ints, other: Ints) -> bool:
    return bool(one.max() == other.max()) and _parents(one, other) is not None
