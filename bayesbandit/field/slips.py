"""Slips in harvest records that would change the ranking: lost decimal points, mixed units, unknown names."""

import re

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import DataError, listed
from bayesbandit.core.table import MISSING, Table
from bayesbandit.core.table_files import fold_header
from bayesbandit.field.columns import FILLER, ROLE, SWAP, FieldColumns
from bayesbandit.field.harvest import Harvest, crossed, first_of, means_by, medians_by
from bayesbandit.field.names import misspelt, name_key

# Scores and counts may have long tails. Yields in one trial vary by less than this share of their mean.
_STEADY_CV = 0.4
_FEWEST_VALUES = 6
_TIMES_THE_MEDIAN, _DEVIATIONS_AWAY = 5, 20
_LOST_PLOT_CODES = (-9, -99, -999, -9999)
_MOST_NUMBERED = 30
_NOT_A_NAME = re.compile(r"(plot)?[\W\d_]*|.|yes|no|true|false|swap(ped)?|lost|none")
_OTHER_UNITS, _PERHAPS_OTHER_UNITS = 50, 7


def refuse_impossible_values(harvest: Harvest) -> None:
    """One 56.1 among yields of 5.6 would carry its entry to the top, and one −9 to the bottom."""
    value, trial = harvest.value, harvest.trial
    usual = medians_by(trial, value)[trial]
    coded = np.isin(value, _LOST_PLOT_CODES)
    doubtful = (usual > 0) & (coded | (value > _TIMES_THE_MEDIAN * usual))
    steady, mean, sd = _steady(trial[~doubtful], value[~doubtful])
    far = coded | (value > (mean + _DEVIATIONS_AWAY * sd)[trial])
    if len(slipped := np.flatnonzero(doubtful & far & steady[trial])):
        plot, others = slipped[0], f" There are {len(slipped)} such plots." * (len(slipped) > 1)
        raise DataError(
            f"{harvest.where(plot)}, column {harvest.columns['trait']!r}: {value[plot]:g} is far from the rest of "
            f"{harvest.trial_names[trial[plot]]}, where {usual[plot]:g} is usual.{others} Correct it if a decimal "
            "point was lost. If it marks a lost plot, leave it blank or name it with --missing."
        )


def check_units(harvest: Harvest) -> list[str]:
    """A trial in kg/ha among others in t/ha would outweigh them all. Gives a note where it may be only the weather."""
    steady, mean, sd = _steady(harvest.trial, harvest.value)
    if not steady.any():
        return []
    low, high = np.where(steady, mean, np.inf).argmin(), np.where(steady, mean, 0).argmax()
    times = min(mean[high] / mean[low], 2 * sd[high] / sd[low])
    first = first_of(harvest.trial)
    places = (f"{mean[t]:.4g} in {harvest.trial_names[t]} ({harvest.where(first[t])})" for t in (low, high))
    found = f"The mean {harvest.columns['trait']} is {' but '.join(places)}."
    if times > _OTHER_UNITS:
        raise DataError(f"{found} Put all the trials in the same units.")
    return [f"{found} Check that they are in the same units."] * bool(times > _PERHAPS_OTHER_UNITS)


def check_swaps(tables: list[Table], found: list[dict[str, str]]) -> list[str]:
    """A misspelt name, a plot's number or a tick would become an entry of its own. A stand-in gets a note."""
    if not (books := [table for table in tables if SWAP in table]):
        return []
    sown = (name for table, names in zip(tables, found, strict=True) for name in table.text(names["entry"]))
    planned = dict.fromkeys(sown)
    known, stand_ins = {*map(name_key, planned), FILLER, *MISSING}, []
    for table in books:
        for swap in (swap for swap in dict.fromkeys(table.text(SWAP)) if name_key(swap) not in known):
            if (meant := misspelt(swap, planned)) or _NOT_A_NAME.fullmatch(name_key(swap)):
                table.refuse(
                    table.text(SWAP).index(swap),
                    SWAP,
                    f"{swap!r} is not an entry in any of the files.{f' Did you mean {meant!r}?' * bool(meant)} Give "
                    f"the name of what was sown, or {FILLER!r} to leave the plot out. If the name is right, put it "
                    "in the entry's own cell.",
                )
            stand_ins.append(swap)
    return [f"These were swapped in, and count as new entries: {listed(stand_ins)}."] * bool(stand_ins)


def check_unused_columns(
    harvest: Harvest, columns: FieldColumns, tables: list[Table], kept: Mask
) -> list[str]:
    """Sites or years under an unusual heading would pass for plot error, and for the entries grown there."""
    unnamed = [
        role for role in ("site", "year") if role not in harvest.columns and not getattr(columns, role)
    ]
    used = set(map(fold_header, [*harvest.columns.values(), *harvest.covariates, SWAP, ROLE]))
    for name in tables[0].names if unnamed else ():
        if fold_header(name) in used or any(
            list(map(fold_header, t.names)).count(fold_header(name)) != 1 for t in tables
        ):
            continue
        texts, labels = np.unique(np.concatenate([t.text(name) for t in tables])[kept], return_inverse=True)
        coded = len(texts) <= _MOST_NUMBERED and all(text.isdigit() for text in texts)
        if (coded or not tables[0].is_numeric(name)) and _divides_trials(harvest, labels):
            options = " or ".join(f"--{role}" for role in unnamed)
            found = (
                f"The column {name!r} is not used, but plots differ widely by it. If it holds "
                f"{'s or '.join(unnamed)}s, name it with {options}."
            )
            if len(unnamed) == 2 and not columns.named.keys() - {"entry"} and "trial" not in harvest.columns:
                raise DataError(f"{found} If all the plots are one trial, set --site to 'none'.")
            return [found]
    return []


def _divides_trials(harvest: Harvest, labels: Ints) -> bool:
    """Whether these labels explain most of what entries and trials leave, as a site or year does."""
    cell = crossed(harvest.trial, harvest.codes["entry"])
    left = harvest.value - means_by(cell, harvest.value, cell.max() + 1)[cell]
    part = crossed(harvest.trial, labels)
    freedom, added = len(harvest) - cell.max() - 1, part.max() - harvest.trial.max()
    if not 0 < added < freedom / 2 or not left.any():
        return False
    rest = left - means_by(part, left, part.max() + 1)[part]
    return bool(rest @ rest / (freedom - added) < 0.5 * (left @ left) / freedom)


def _steady(trial: Ints, value: Floats) -> tuple[Mask, Floats, Floats]:
    """By trial: whether it varies as yields do, its mean and its deviation."""
    mean = means_by(trial, value, trial.max() + 1)
    sd = np.sqrt(means_by(trial, (value - mean[trial]) ** 2, len(mean)))
    distinct = np.bincount(trial[first_of(crossed(trial, np.unique(value, return_inverse=True)[1]))])
    return (sd < _STEADY_CV * mean) & (distinct >= _FEWEST_VALUES), mean, sd
