"""From a CSV or xlsx file to rows of text, with the header found."""

import codecs
import csv
import datetime
import io
import itertools
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bayesbandit.core.errors import DataError, listed

type NumberedRows = list[tuple[int, list[str]]]

MOST_BYTES = 500_000_000
_ROWS_SEARCHED_FOR_HEADER = 50
_SEPARATORS = ",;\t|"


class PlainCells(NamedTuple):
    """A header and rows with nothing to tidy, end to end."""

    cells: list[str]
    width: int


class StoredNumber(str):
    """A number that a workbook held as one. Its point is a decimal point, whatever was typed elsewhere."""


def fold(text: str) -> str:
    """The form in which names are compared: letter case and stray spaces do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def fold_header(text: str) -> str:
    return fold(text.replace("_", " "))


def read_text(path: Path) -> str:
    """A text file as UTF-8, UTF-16 or Windows wrote it."""
    from bs4.dammit import UnicodeDammit

    if not (content := _read_bytes(path)).removeprefix(codecs.BOM_UTF8):
        return ""
    if content.startswith(b"PK\x03\x04"):
        raise DataError(f"{path} is a workbook or an archive, not text.")
    # The order is strict. A statistical guess now and then takes UTF-8 for Windows-1252.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or "\0" in text:
        raise DataError(f"{path} is not text that can be read. Save it as UTF-8.")
    return text


def read_rows(
    path: Path, wanted: Sequence[str], sheet: str | None
) -> tuple[NumberedRows | PlainCells, str | None]:
    """The rows from the header on, and the separator if the file has one."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(path, wanted, sheet), None
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise DataError(f"{path} is in a format that cannot be read. Save it as xlsx or CSV.")
    text = read_text(path)

    def header(separator: str) -> tuple[tuple[int, int], int]:
        top = itertools.islice(
            _parse(text[:1_000_000], separator, path, strict=False), _ROWS_SEARCHED_FOR_HEADER
        )
        return _find_header(list(top), wanted)

    separator = max(_SEPARATORS, key=lambda candidate: header(candidate)[0])
    if header(separator)[1] == 0 and (plain := _plain_cells(text, separator)):
        return plain, separator
    rows = list(_parse(text, separator, path, strict=True))
    return rows[_find_header(rows, wanted)[1] :], separator


def cell_text(value: Any) -> str:
    """A spreadsheet's or data frame's value, as it would be typed."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(float(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise DataError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None


def _plain_cells(text: str, separator: str) -> PlainCells | None:
    """Splits a file as programs write them, several times quicker. None if anything in it needs a closer look."""
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    joined, gaps = separator.join(lines), lines[0].count(separator)
    padded = " " in joined and any(
        s in f"{separator}{joined}{separator}" for s in (f" {separator}", f"{separator} ")
    )
    if padded or '"' in joined or "'" in joined or not joined.isprintable():
        return None
    even = set(map(str.count, lines, itertools.repeat(separator))) == {gaps}
    if not even or separator * gaps in lines or lines.count(lines[0]) > 1:
        return None
    return PlainCells(joined.split(separator), gaps + 1)


def _parse(text: str, separator: str, path: Path, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise DataError(f"{path}, row {line}: {error}. Check the quotation marks there.") from None


def _find_header(rows: NumberedRows, wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How well the best candidate fits, and its position: the first row with the most wanted names."""
    names = {fold_header(name) for name in wanted}
    top = [cells for _, cells in rows[:_ROWS_SEARCHED_FOR_HEADER]]
    found = [len(names & {fold_header(cell) for cell in cells}) for cells in top]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in top]
    if not any(found):
        # A title fills a cell or two. A header may leave one blank, above a column of row numbers.
        enough = max(max(filled, default=0) - 1, min(max(filled, default=0), 2))
        position = next((index for index, count in enumerate(filled) if count >= enough), 0)
    else:
        position = found.index(max(found))
    return ((found[position], filled[position]) if top else (0, 0)), position


def _read_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> NumberedRows:
    sheets = _load_sheets(path)
    if sheet is not None:
        if not (named := {name: rows for name, rows in sheets.items() if fold(name) == fold(sheet)}):
            raise DataError(f"{path} has no sheet {sheet!r}. It has {listed(sheets)}.")
        sheets = named
    headers = {name: _find_header(rows, wanted) for name, rows in sheets.items() if rows}
    most = max((found for (found, _), _ in headers.values()), default=0)
    best = [name for name, ((found, _), _) in headers.items() if found == most]
    if len(best) > 1 and most == len(set(wanted)):
        raise DataError(
            f"{path} has data on several sheets: {listed(best)}. Name the sheet, or keep only one."
        )
    return sheets[best[0]][headers[best[0]][1] :] if best else []


def _load_sheets(path: Path) -> dict[str, NumberedRows]:
    import openpyxl

    content = _read_bytes(path)
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MOST_BYTES:
            raise DataError(f"{path} unpacks to more than the limit of {MOST_BYTES // 10**6} MB.")
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=only)
            for only in (True, False)
        )
        return {sheet.title: _sheet_rows(sheet, formulas[sheet.title]) for sheet in values.worksheets}
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise DataError(f"{path} is not a readable xlsx workbook ({error}).") from None


def _sheet_rows(values: Any, formulas: Any) -> NumberedRows:
    # Some programs state a wrong size for the sheet, which would cut rows off.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows = []
    for number, pair in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), start=1):
        cells = [_shown(cell, formula) for cell, formula in zip(*pair, strict=True)]
        if "".join(cells).strip():
            rows.append((number, cells))
    return rows


def _shown(cell: Any, formula: Any) -> str:
    if cell.value is None:
        # A formula that was never calculated must not pass for a missing value.
        return str(formula.value) if formula.data_type == "f" and cell.data_type != "str" else ""
    text = cell_text(cell.value)
    if isinstance(cell.value, float) and "." in text:
        return StoredNumber(text)
    # An id such as 007 is often the number 7 in the format 000.
    return (
        text.zfill(len(cell.number_format)) if set(cell.number_format) == {"0"} and text.isdigit() else text
    )
