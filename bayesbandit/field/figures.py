"""Results as plain columns, which become data frames, JSON or sheets. The command line never waits for pandas."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

type Figures = dict[str, Any]
"""Columns of equal length. The first names the rows."""


def records(figures: Figures) -> Iterator[dict[str, Any]]:
    columns = (np.asarray(column).tolist() for column in figures.values())
    return (dict(zip(figures, row, strict=True)) for row in zip(*columns, strict=True))


def keyed(figures: Figures) -> dict[str, dict[str, Any]]:
    """Rows by their first column, as JSON holds them."""
    key = next(iter(figures))
    return {row.pop(key): row for row in records(figures)}


def as_frame(figures: Figures) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(figures).set_index(next(iter(figures)))


def as_sheet(figures: Figures) -> list[Sequence[Any]]:
    return [list(figures), *zip(*figures.values(), strict=True)]


def refuse_existing(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path} already exists. Choose another name, or pass overwrite=True.")
