"""The one table reader: CSV as people save it, xlsx, and data frames."""

import gc
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bayesbandit.core import numerals
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import DataError, suggest
from bayesbandit.core.spreadsheets import unguarded
from bayesbandit.core.table_files import (
    NumberedRows,
    PlainCells,
    StoredNumber,
    cell_text,
    fold,
    fold_header,
    read_rows,
)

if TYPE_CHECKING:
    import pandas as pd

type TableSource = "str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Table"

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "."})
# In a row with a blank cell too many, this may be an unquoted decimal comma that pushed the rest along.
_SPLIT_NUMBER = re.compile(r"(?:^|,)[+-]?\d+,\d+(?:,|$)")


def label_key(label: object) -> str:
    """Labels with the same key are one label: "Low " and "low", or 1 and "1.0"."""
    key = fold(cell_text(label))
    whole, mark, zeros = key.replace(",", ".").partition(".")
    return whole if mark and zeros in ("0", "00") and whole.removeprefix("-").isdecimal() else key


@dataclass(frozen=True)
class Table:
    """Cells as text. Columns are found whatever their letter case, and errors name the row and column."""

    source: str
    names: tuple[str, ...]
    cells: tuple[Sequence[str], ...]
    """By column."""
    row_numbers: Sequence[int]
    """As a spreadsheet shows them."""
    separator: str | None = None
    decimal: str | None = None
    stored: frozenset[str] = frozenset()
    """Cells that a workbook or data frame held as numbers, to which no decimal mark applies."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, column: str) -> bool:
        return fold_header(column) in map(fold_header, self.names)

    def text(self, column: str) -> Sequence[str]:
        """Cells as typed, without the spaces around them."""
        found = [index for index, name in enumerate(self.names) if name == column]
        found = found or [i for i, name in enumerate(self.names) if fold_header(name) == fold_header(column)]
        if not found:
            raise DataError(
                f"{self.source} has no column {column!r}. {suggest(column, filter(None, self.names))}"
            )
        if len(found) > 1:
            raise DataError(f"{self.source} has {len(found)} columns named {column!r}. Keep one of them.")
        return self.cells[found[0]]

    def labels(self, column: str, missing: Iterable[object] = ()) -> tuple[Ints, tuple[str, ...]]:
        """Codes, −1 where missing, and the labels as first spelled, in order of appearance."""
        texts, absent = self.text(column), MISSING | {label_key(label) for label in missing}
        spellings: dict[str, tuple[int, str]] = {}
        codes = {}
        for text in dict.fromkeys(texts):
            key = label_key(text)
            codes[text] = -1 if key in absent else spellings.setdefault(key, (len(spellings), text))[0]
        return np.fromiter(map(codes.get, texts), np.int64, len(texts)), tuple(
            t for _, t in spellings.values()
        )

    def numbers(self, column: str, missing: Iterable[object] = ()) -> Floats:
        """Numbers, and NaN where missing."""
        texts, absent = self.text(column), {label_key(label) for label in missing}
        points = self.decimal == "." or (self.decimal is None and self.separator in (None, ","))
        if points and not absent and (plain := numerals.parse_plain(texts)) is not None:
            return np.array(plain)
        values = dict.fromkeys(texts, np.nan)
        given = [t for t in values if t.lower() not in MISSING and not (absent and label_key(t) in absent)]
        mark = self._decimal_mark(column, [text for text in given if text not in self.stored])
        # An export may pad a code such as -99 to -99.000.
        codes = {numerals.parse(key, ".") for key in absent}
        for text in given:
            value = float(text) if text in self.stored else numerals.parse(text, mark)
            if value is None or not np.isfinite(value):
                mixed = " The column mixes decimal points and commas." if value is None else ""
                problem = f"{text!r} is not a number." + (mixed if numerals.is_number(text) else "")
                self.refuse(texts.index(text), column, problem)
            values[text] = np.nan if value in codes else value
        return np.fromiter(map(values.get, texts), float, len(texts))

    def is_numeric(self, column: str) -> bool:
        """Whether most filled cells are numbers, so that one typo does not turn a column into labels."""
        counts = {text: n for text, n in Counter(self.text(column)).items() if text.lower() not in MISSING}
        return 2 * sum(n for text, n in counts.items() if numerals.is_number(text)) > sum(counts.values())

    def select(self, keep: Mask) -> "Table":
        rows = np.flatnonzero(keep).tolist()
        cells = tuple([column[row] for row in rows] for column in self.cells)
        return replace(self, cells=cells, row_numbers=[self.row_numbers[row] for row in rows])

    def refuse(self, row: int, column: str, problem: str) -> NoReturn:
        """Raise an error about the cell at this position among the rows."""
        raise DataError(f"{self.source}, row {self.row_numbers[row]}, column {column!r}: {problem}")

    @cached_property
    def _marks_in_file(self) -> set[str]:
        typed = (text for column in self.cells for text in column[:2000] if text not in self.stored)
        return numerals.marks_shown(typed)

    def _decimal_mark(self, column: str, texts: list[str]) -> str:
        if self.decimal:
            return self.decimal
        marked = [text for text in texts if "," in text or "." in text]
        if shown := next(filter(None, (numerals.marks_shown([text]) for text in marked)), None):
            return shown.pop()
        doubtful = [text for text in marked if numerals.is_number(text)]
        if self.separator in (None, ",") and not any("," in text for text in doubtful):
            return "."
        if doubtful and len(self._marks_in_file) != 1:
            self.refuse(
                self.text(column).index(doubtful[0]),
                column,
                f"{doubtful[0]!r} could have decimals or grouped thousands. "
                'Save the numbers ungrouped with another count of decimals, or set decimal to "." or ",".',
            )
        return min(self._marks_in_file) if doubtful else "."


def read_table(
    source: TableSource, wanted: Sequence[str] = (), *, sheet: str | None = None, decimal: str | None = None
) -> Table:
    """Read a file, data frame or dict of columns. The `wanted` columns locate the header, and must exist."""
    if decimal not in (None, ".", ","):
        raise DataError(f'The decimal mark must be "." or ",", not {decimal!r}.')
    if isinstance(source, Table):
        table = source
    elif isinstance(source, str | os.PathLike):
        with _collector_paused():
            table = replace(_from_rows(str(source), *read_rows(Path(source), wanted, sheet)), decimal=decimal)
    else:
        table = replace(_from_frame(source), decimal=decimal)
    for column in wanted:
        table.text(column)
    return table


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching millions of them again and again would double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _from_rows(source: str, rows: NumberedRows | PlainCells, separator: str | None) -> Table:
    if isinstance(rows, PlainCells):
        cells, width = rows
        by_column = tuple(cells[width + index :: width] for index in range(width))
        return Table(source, tuple(cells[:width]), by_column, range(2, len(cells) // width + 1), separator)
    if not rows:
        raise DataError(f"{source} is empty.")
    stored = () if separator else (c for _, cells in rows for c in cells if isinstance(c, StoredNumber))
    header = [name.strip() for name in rows[0][1]]
    width = len(header)
    # Files that were joined end to end repeat their header.
    body = [row for row in rows[1:] if row[1] != rows[0][1]]
    ragged = len({len(cells) for _, cells in body}) > 1
    for number, cells in body:
        if len(cells) > width and (
            "".join(cells[width:]).strip()
            or (ragged and separator == "," and _SPLIT_NUMBER.search(",".join(cells)))
        ):
            raise DataError(
                f"{source}, row {number} has {len(cells)} cells under a header of {width}. "
                "Put quotation marks around a value that holds the separator, such as a decimal comma."
            )
        if len(cells) < width:
            cells.extend([""] * (width - len(cells)))
    columns = []
    for index in range(width):
        column = [cells[index].strip() for _, cells in body]
        columns.append(list(map(unguarded, column)) if "'" in "".join(column) else column)
    numbers = [number for number, _ in body]
    return Table(source, tuple(header), tuple(columns), numbers, separator, stored=frozenset(stored))


def _from_frame(source: "pd.DataFrame | Mapping[str, Any]") -> Table:
    import pandas as pd

    try:
        frame = pd.DataFrame(source)
    except (ValueError, TypeError) as error:
        raise DataError(
            f"The data must be a file's path, a DataFrame or a dict of columns: {error}"
        ) from None
    columns, stored = [], set[str]()
    for _, values in frame.items():
        codes, found = pd.factorize(values)
        distinct = found.tolist()
        texts = [cell_text(value).strip() for value in distinct]
        stored.update(text for text, value in zip(texts, distinct, strict=True) if isinstance(value, float))
        columns.append(np.array([*texts, ""], object)[codes].tolist())
    names, numbers = tuple(map(str, frame.columns)), range(1, len(frame) + 1)
    return Table("The data", names, tuple(columns), numbers, stored=frozenset(stored))
