"""Writing tables that open safely in a spreadsheet."""

import csv
import io
import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from bayesbandit.core import numerals
from bayesbandit.core.errors import InputError
from bayesbandit.core.files import replacing

type Sheet = Iterable[Sequence[Any]]
"""A header, then rows."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_MEASURED = 1000


def write_sheets(path: str | os.PathLike[str], sheets: Mapping[str, Sheet], private: bool = False) -> None:
    """Write an xlsx workbook, or one sheet as CSV. Text that looks like a formula stays text."""
    suffix = Path(path).suffix.lower()
    if suffix != ".xlsx" and (suffix != ".csv" or len(sheets) != 1):
        raise InputError(f"{path} must end in {'.csv or ' if len(sheets) == 1 else ''}.xlsx.")
    with replacing(path, private) as file:
        if suffix == ".xlsx":
            _write_workbook(file, sheets)
        else:
            text = io.StringIO()
            for rows in sheets.values():
                csv.writer(text).writerows([_guarded(_plain(value)) for value in row] for row in rows)
            # Excel needs the byte-order mark to read UTF-8.
            file.write(text.getvalue().encode("utf-8-sig"))


def unguarded(text: str) -> str:
    """A cell without the apostrophe that `write_sheets` puts before a would-be formula."""
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS) else text


def _plain(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _guarded(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip("'").startswith(FORMULA_STARTS)
    return f"'{value}" if risky and not numerals.is_number(value) else value


def _write_workbook(file: BinaryIO, sheets: Mapping[str, Sheet]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"
        return text

    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        rest = iter(rows)
        top = list(itertools.islice(rest, _ROWS_MEASURED))
        sheet.freeze_panes = "A2"
        for number, column in enumerate(itertools.zip_longest(*top), 1):
            longest = max((len(value) for value in column if isinstance(value, str)), default=0)
            sheet.column_dimensions[get_column_letter(number)].width = min(max(longest + 2, 10), 40)
        for row in itertools.chain(top, rest):
            sheet.append([cell(sheet, _plain(value)) for value in row])
    book.save(file)
