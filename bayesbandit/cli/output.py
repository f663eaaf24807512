"""Printing results as tables or JSON. Users' text is never read as markup or terminal codes."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesbandit.core.errors import InputError


def print_json(result: Any) -> None:
    """An undefined figure is null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def print_text(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else 110
    print(textwrap.fill(_printable(text), width, break_long_words=False, break_on_hyphens=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """The first column is aligned left and the rest right. Cells are never cut short."""
    from rich.cells import cell_len

    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print()
    if title:
        print_text(title)
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        right = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        print("  ".join([row[0] + gaps[0], *right]).rstrip())


def refuse_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Choose another name, or replace it with --force.")


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
