"""From harvest files and filled-in field books to plots."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import DataError, listed
from bayesbandit.core.table import MISSING, Table, TableSource, label_key, read_table
from bayesbandit.field import slips
from bayesbandit.field.columns import FILLER, PLOT_ID, ROLE, SWAP, USUAL_NAMES, FieldColumns
from bayesbandit.field.harvest import Harvest, crossed, first_of
from bayesbandit.field.names import name_key, natural_order, spelling_notes

type HarvestSource = "TableSource | Sequence[TableSource]"

MOST_PLOTS = 1_000_000
MOST_ENTRIES = 50_000
_BOOK_ID = re.compile(r"\w*_\d{6}_\d{2,}_\d{4,}")
_ALWAYS = ("entry", "site", "year")


def read_harvest(
    data: HarvestSource,
    columns: FieldColumns,
    spatial: bool = False,
    covariates: Mapping[str, bool] | None = None,
) -> Harvest:
    """Read one table or several. A zero is a yield; a blank, "." or NA is a lost plot.

    `covariates` are further columns to read, each with whether its numbers are labels.
    """
    sources: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise DataError("There is no harvest file to read.")
    # One of several files may lack a column, as old records lack a field book's incomplete blocks.
    wanted = [
        columns.trait,
        *(name for role, name in columns.named.items() if len(sources) == 1 or role == "entry"),
    ]
    tables = [_read(source, wanted, columns) for source in sources]
    found = [columns.found_in(table, spatial) for table in tables]
    used = {role: name for names in reversed(found) for role, name in names.items()}
    for role in columns.named.keys() - used.keys():
        tables[0].text(columns.named[role])
    if sum(map(len, tables)) > MOST_PLOTS:
        raise DataError(f"There are {sum(map(len, tables)):,} plots, and the limit is {MOST_PLOTS:,}.")
    origin = np.array(
        [(number, row) for number, table in enumerate(tables) for row in table.row_numbers], np.int64
    ).reshape(-1, 2)
    names = tuple(
        f"{t.source} ({n})" if t.source == "The data" and len(tables) > 1 else t.source
        for n, t in enumerate(tables, 1)
    )
    _refuse_repeated_ids(tables)

    roles = [role for role in USUAL_NAMES if role in used or role in _ALWAYS]
    texts = {role: _texts(role, tables, found, names) for role in roles}
    value = np.concatenate([table.numbers(columns.trait, columns.missing) for table in tables])
    fillers = {text for text in set(texts["entry"]) if name_key(text) == FILLER}
    sown = np.array([text not in fillers for text in texts["entry"]], bool)
    kept = sown & ~np.isnan(value)
    if not kept.any():
        raise DataError(f"No plot in {listed(names)} has a value under {columns.trait!r}.")

    codes: dict[str, Ints] = {}
    labels: dict[str, tuple[str, ...]] = {}
    notes = slips.check_swaps(tables, found)
    for role in roles:
        if role not in used:
            codes[role], labels[role] = np.zeros(len(value), np.int64), ("",)
            continue
        codes[role], labels[role], spellings = _code(texts[role], kept, role)
        notes += spelling_notes(spellings, role) if role in ("entry", "site") else []
    if len(labels["entry"]) > MOST_ENTRIES:
        raise DataError(f"There are {len(labels['entry']):,} entries, and the limit is {MOST_ENTRIES:,}.")
    unharvested = {texts["entry"][plot] for plot in np.flatnonzero(sown & (codes["entry"] < 0))}
    if unharvested := {text for text in unharvested if label_key(text) not in MISSING}:
        notes.append(f"Entries with no harvested plot are left out: {listed(sorted(unharvested))}.")
    place = crossed(codes["site"], codes["year"])
    bare = np.flatnonzero(sown & (np.bincount(place, kept)[place] == 0)).tolist()
    trials = (
        " ".join(texts[role][plot] for role in ("site", "year") if role in used).strip() for plot in bare
    )
    if empty := dict.fromkeys(filter(None, trials)):
        notes.append(f"Trials with nothing under {columns.trait!r} are left out: {listed(empty)}.")
    for role in ("site", "year"):
        if role in used and (without := [n for n, has in zip(names, found, strict=True) if role not in has]):
            notes.append(
                f"With no {role} column, each of these counts as a {role} of its own: {listed(without)}."
            )

    harvest = Harvest(
        value[kept],
        {role: code[kept] for role, code in codes.items()},
        labels,
        {"trait": columns.trait} | {role: used[role] for role in roles if role in used},
        origin[kept],
        names,
        {role: code[sown & ~kept] for role, code in codes.items()},
        (),
        {name: _covariate(name, as_labels, tables, kept) for name, as_labels in (covariates or {}).items()},
        tuple(np.setdiff1d(codes["entry"][kept], codes["entry"][kept & ~_filling(tables)]).tolist()),
    )
    _refuse_blank_labels(harvest, [role for role in roles if spatial or role not in ("row", "col")])
    _refuse_repeated_trials(harvest)
    slips.refuse_impossible_values(harvest)
    notes += slips.check_units(harvest) + slips.check_unused_columns(harvest, columns, tables, kept)
    return replace(harvest, notes=tuple(notes))


def _read(source: TableSource, wanted: list[str], columns: FieldColumns) -> Table:
    try:
        return read_table(source, wanted, sheet=columns.sheet, decimal=columns.decimal)
    except DataError as error:
        if "trait" in columns.model_fields_set or f"no column {columns.trait!r}" not in str(error):
            raise
        raise DataError(f"{error} Name the trait's column with --trait.") from None


def _filling(tables: list[Table]) -> Mask:
    """The plots that a field book planned as fillers."""
    roles = (table.text(ROLE) if ROLE in table else [""] * len(table) for table in tables)
    return np.array([role == FILLER for own in roles for role in own], bool)


def _texts(role: str, tables: list[Table], found: list[dict[str, str]], sources: Sequence[str]) -> list[str]:
    texts: list[str] = []
    for table, names, source in zip(tables, found, sources, strict=True):
        if role not in names:
            texts += [Path(source).stem if role in _ALWAYS else ""] * len(table)
        elif role == "entry" and SWAP in table:
            pairs = zip(table.text(names[role]), table.text(SWAP), strict=True)
            texts += [planned if label_key(swap) in MISSING else swap for planned, swap in pairs]
        else:
            texts += table.text(names[role])
    return texts


def _code(texts: list[str], kept: Mask, role: str) -> tuple[Ints, tuple[str, ...], list[str]]:
    """Codes, −1 for a name in no kept plot; each name as most often spelled; and all the spellings."""
    keys = {text: name_key(text) for text in set(texts) if label_key(text) not in MISSING}
    counted = Counter(texts[plot] for plot in np.flatnonzero(kept).tolist())
    spellings = [text for text, _ in counted.most_common() if text in keys]
    usual = {keys[text]: text for text in reversed(spellings)}
    index = {key: code for code, key in enumerate(natural_order(usual, years=role == "year"))}
    code = {text: index.get(key, -1) for text, key in keys.items()}
    codes = np.fromiter((code.get(text, -1) for text in texts), np.int64, len(texts))
    return codes, tuple(usual[key] for key in index), spellings


def _covariate(
    name: str, as_labels: bool, tables: list[Table], kept: Mask
) -> tuple[Floats | Ints, tuple[str, ...] | None]:
    values: Floats | Ints
    if as_labels or not all(table.is_numeric(name) for table in tables):
        values, labels, _ = _code([text for table in tables for text in table.text(name)], kept, name)
        blank = values < 0
    else:
        values, labels = np.concatenate([table.numbers(name) for table in tables]), None
        blank = np.isnan(values)
    for table, rows in zip(tables, np.split(blank & kept, np.cumsum(list(map(len, tables)))), strict=False):
        if rows.any():
            table.refuse(int(rows.argmax()), name, "the model needs this for every harvested plot.")
    return values[kept], labels


def _refuse_repeated_ids(tables: list[Table]) -> None:
    """A field book's ids are unique. Other plot ids may restart in each field."""
    seen: dict[str, str] = {}
    for table in (table for table in tables if PLOT_ID in table):
        for row, plot in enumerate(table.text(PLOT_ID)):
            if plot in seen:
                table.refuse(row, PLOT_ID, f"plot {plot!r} is also in {seen[plot]}, and would count twice.")
            if _BOOK_ID.fullmatch(plot):
                seen[plot] = f"{table.source}, row {table.row_numbers[row]}"


def _refuse_blank_labels(harvest: Harvest, roles: list[str]) -> None:
    """A whole trial may lack replicates or blocks, but a single plot may not."""
    for role in roles:
        codes = harvest.codes[role]
        blank = codes < 0
        if role not in _ALWAYS:
            within = (
                crossed(harvest.codes["year"], harvest.codes["site"]) if role == "trial" else harvest.trial
            )
            blank &= np.bincount(within, codes >= 0)[within] > 0
        if blank.any():
            raise DataError(
                f"{harvest.where(int(np.argmax(blank)))}, column {harvest.columns[role]!r}: the {role} is "
                "missing from a harvested plot. Fill it in, or delete the row if it is not a plot."
            )


def _refuse_repeated_trials(harvest: Harvest) -> None:
    """A season that is in two files would count twice, and halve the plot error."""
    if harvest.origin is None or len(harvest.sources) == 1:
        return
    file = harvest.origin[:, 0]
    same = crossed(
        *(harvest.codes[role] for role in _ALWAYS), np.unique(harvest.value, return_inverse=True)[1]
    )
    repeated = file != file[first_of(same)][same]
    part = crossed(file, harvest.trial)
    copied = (np.bincount(part, repeated) > 0.8 * np.bincount(part))[part] & repeated
    if copied.any():
        plot = int(np.argmax(copied))
        raise DataError(
            f"{harvest.where(plot)} repeats {harvest.where(first_of(same)[same[plot]])}, as do the other plots "
            f"of {harvest.trial_names[harvest.trial[plot]]}. Give each trial once."
        )
