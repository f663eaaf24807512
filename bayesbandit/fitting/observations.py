"""From a user's table to participants' rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesbandit.core import numerals
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError, listed, suggest
from bayesbandit.core.support import Support
from bayesbandit.core.table import MISSING, Table, TableSource, label_key, read_table
from bayesbandit.core.table_files import fold_header
from bayesbandit.fitting.columns import Columns

LABEL_COLUMNS = ("arm", "site", "period")
_EVENTS = ("1", "yes", "y", "true")
_NON_EVENTS = ("0", "no", "n", "false")


def read_rows(
    source: TableSource,
    columns: Columns,
    support: Support,
    covariates: Sequence[str] = (),
    levels: Mapping[str, Sequence[str]] | None = None,
) -> Rows:
    """One replicate's rows, with NaN for missing outcomes.

    `levels` fixes the labels of `arm`, of an ordinal `outcome` and of covariates; others are found in the
    data and sorted. With `status` among the covariates, the outcome is a survival time.
    """
    levels = {name: tuple(labels) for name, labels in (levels or {}).items()}
    wanted = [*columns.arm, *(columns.id or ()), *outcome_columns(columns, "status" in covariates)]
    wanted += [columns.covariates.get(name, name) for name in covariates if name != "status"]
    table = selected_table(source, columns, wanted)
    read_ids(table, columns)
    arm, levels["arm"] = read_arms(table, columns, levels.get("arm"))
    outcome, status = read_outcomes(table, columns, support, levels.get("outcome"), "status" in covariates)
    values: dict[str, Floats | Ints] = {} if status is None else {"status": status[None]}
    for name in covariates:
        if name != "status":
            column, labels = read_covariate(table, columns, name, levels.get(name), ~np.isnan(outcome))
            values[name] = column[None]
            levels |= {} if labels is None else {name: labels}
    return Rows(arm[None], outcome[None], values, levels)


def outcome_columns(columns: Columns, survival: bool) -> list[str]:
    return [columns.time, columns.status] if survival else [columns.outcome]


def selected_table(source: TableSource, columns: Columns, wanted: Sequence[str]) -> Table:
    """The rows that `where` selects."""
    table = read_table(source, [*wanted, *columns.where], sheet=columns.sheet, decimal=columns.decimal)
    for column, labels in columns.where.items():
        keys, texts = {label_key(label) for label in labels}, table.text(column)
        matching = {text for text in set(texts) if label_key(text) in keys}
        if len(table) and not matching:
            found = listed(sorted(set(texts)))
            raise DataError(f"No row of {table.source} has {column} = {listed(labels)}. It has {found}.")
        table = table.select(np.array([text in matching for text in texts], bool))
    return table


def read_ids(table: Table, columns: Columns) -> list[str] | None:
    """Ids as typed, with several columns joined by "/", or None where the table has none."""
    names = columns.id or (("id",) if "id" in table else ())
    if not names:
        return None
    first_rows: dict[tuple[str, ...], int] = {}
    ids = list(zip(*(table.text(name) for name in names), strict=True))
    for row, parts in enumerate(ids):
        if not all(parts):
            table.refuse(row, names[parts.index("")], "the id is blank.")
        if (first := first_rows.setdefault(tuple(part.casefold() for part in parts), row)) != row:
            table.refuse(
                row,
                names[0],
                f"{'/'.join(parts)!r} is also in row {table.row_numbers[first]}, and each participant must have "
                "one row. Select rows with `where`, or give `id` all the columns that identify a participant.",
            )
    return ["/".join(parts) for parts in ids]


def read_arms(table: Table, columns: Columns, arms: Sequence[str] | None) -> tuple[Ints, tuple[str, ...]]:
    parts, recodes = [], {fold_header(column): labels for column, labels in columns.recode.items()}
    for column in columns.arm:
        recode = {label_key(old): new for old, new in recodes.get(fold_header(column), {}).items()}
        spelled = {text: recode.get(label_key(text), text) for text in set(table.text(column))}
        parts.append([spelled[text] for text in table.text(column)])
    texts = ["/".join(labels) if all(labels) else "" for labels in zip(*parts, strict=True)]
    codes, labels = _code(table, "/".join(columns.arm), texts, arms, "an arm")
    if (codes < 0).any():
        table.refuse(int(np.argmax(codes < 0)), "/".join(columns.arm), "the arm is missing.")
    return codes, labels


def read_outcomes(
    table: Table,
    columns: Columns,
    support: Support,
    levels: Sequence[str] | None = None,
    survival: bool = False,
) -> tuple[Floats, Floats | None]:
    """Outcomes, NaN where missing, and for survival times whether each ended in an event."""
    column = columns.time if survival else columns.outcome
    if levels is not None:
        codes, _ = _code(table, column, table.text(column), levels, "a level of the outcome", columns.missing)
        return np.where(codes < 0, np.nan, codes), None
    if not survival and (support is Support.BINARY or columns.event):
        return _read_events(table, column, columns), None
    outcome = table.numbers(column, () if survival else columns.missing)
    if (wrong := ~support.holds(outcome) & ~np.isnan(outcome)).any():
        row = int(np.argmax(wrong))
        table.refuse(row, column, f"the outcome must be {support.value}, not {table.text(column)[row]!r}.")
    if not survival:
        return outcome, None
    status = _read_events(table, columns.status, columns)
    return np.where(np.isnan(status), np.nan, outcome), np.nan_to_num(status)


def read_covariate(
    table: Table, columns: Columns, name: str, levels: Sequence[str] | None, needed: Mask
) -> tuple[Floats | Ints, tuple[str, ...] | None]:
    """Numbers, or codes and their labels. A blank is refused in the rows where the covariate is needed."""
    column = columns.covariates.get(name, name)
    values: Floats | Ints
    declared = levels is not None or name in LABEL_COLUMNS or name in columns.labels
    if declared or (len(table) and not table.is_numeric(column)):
        values, levels = _code(table, column, table.text(column), levels, f"a known label of {name}")
        blank = values < 0
    else:
        values = table.numbers(column)
        blank = np.isnan(values)
    if (blank & needed).any():
        problem = "the covariate is missing. Fill it in, or leave the row or the covariate out."
        table.refuse(int(np.argmax(blank & needed)), column, problem)
    return np.where(blank, 0, values), None if levels is None else tuple(levels)


def _read_events(table: Table, column: str, columns: Columns) -> Floats:
    texts = table.text(column)
    keys = {text: label_key(text) for text in dict.fromkeys(texts)}
    meaning = dict.fromkeys(MISSING, np.nan)
    for labels, value in (
        (columns.event or _EVENTS, 1),
        (columns.non_event if columns.event else _NON_EVENTS, 0),
    ):
        meaning |= dict.fromkeys(map(label_key, labels), value)
    meaning |= dict.fromkeys(map(label_key, columns.missing), np.nan)
    others = {key: text for text, key in reversed(keys.items()) if key not in meaning}
    if columns.event and not columns.non_event and len(others) == 1:
        key, text = others.popitem()
        if 1 not in map(meaning.get, keys.values()):
            problem = f"no row has the event {listed(columns.event)}. If that is right, add {text!r} to `non_event`."
            table.refuse(texts.index(text), column, problem)
        meaning[key] = 0
    if others:
        # The rarest is the likeliest slip.
        text = min(others.values(), key=texts.count)
        known = "the event or the only other value" if columns.event else "0/1, yes/no or true/false"
        known = "an event, a non-event or missing" if columns.non_event else known
        mend = f"The column holds {listed(sorted(keys))}. Say which are `event`, `non_event` and `missing`."
        table.refuse(texts.index(text), column, f"{text!r} is not {known}. {mend}")
    values = {text: meaning[key] for text, key in keys.items()}
    return np.fromiter(map(values.get, texts), float, len(texts))


def _code(
    table: Table,
    column: str,
    texts: Sequence[str],
    levels: Sequence[str] | None,
    what: str,
    missing: Sequence[str] = (),
) -> tuple[Ints, tuple[str, ...]]:
    """Codes into the levels, or into the sorted labels found, with −1 where missing."""
    keys = {text: label_key(text) for text in dict.fromkeys(texts)}
    code = dict.fromkeys(MISSING | set(map(label_key, missing)), -1)
    if levels is None:
        found = {key: text for text, key in reversed(keys.items()) if key not in code}
        levels = [found[key] for key in sorted(found, key=_natural_order)]
    code |= {label_key(label): index for index, label in enumerate(levels)}
    for text, key in keys.items():
        if key not in code:
            table.refuse(texts.index(text), column, f"{text!r} is not {what}. {suggest(text, levels)}")
    return np.fromiter((code[keys[text]] for text in texts), np.int64, len(texts)), tuple(levels)


def _natural_order(key: str) -> tuple[float, str]:
    """Period 10 comes after period 9."""
    number = numerals.parse(key, ".")
    return np.inf if number is None else number, key
