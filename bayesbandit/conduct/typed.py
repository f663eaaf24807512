"""What a coordinator types: ids, reasons and single values."""

import math
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NoReturn

from bayesbandit.core.errors import DataError, InputError
from bayesbandit.core.table import Table
from bayesbandit.core.table_files import cell_text

LONGEST_LABEL = 200
_LONGEST_REASON = 10_000


def typed_id(given: object) -> str:
    """An id as typed, without the spaces around it."""
    if isinstance(given, Collection) and not isinstance(given, str):
        raise InputError(f"An id is one text or number, not a {type(given).__name__}.")
    text = "" if isinstance(given, float) and math.isnan(given) else cell_text(given).strip()
    if not text or len(text) > LONGEST_LABEL or not "".join(text.split()).isprintable():
        raise InputError(f"An id must have 1 to {LONGEST_LABEL} printable characters, unlike {text[:40]!r}.")
    return text


def id_key(text: str) -> str:
    """Letter case and the encoding of accents do not tell ids apart. Leading zeros do."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def typed_reason(reason: object) -> str:
    if not isinstance(reason, str) or not 0 < len(reason.strip()) <= _LONGEST_REASON:
        raise InputError(
            f"Give the reason, in at most {_LONGEST_REASON:,} characters: it goes in the ledger."
        )
    return reason.strip()


@dataclass(frozen=True)
class TypedRow(Table):
    """Values given one by one, read by the same code as a file's row."""

    @classmethod
    def of(cls, participant: str, values: Mapping[str, object], decimal: str | None = None) -> "TypedRow":
        # A number that Python gives has a decimal point, whatever the user's files have.
        cells = tuple(
            [cell_text(v).replace(".", decimal or ".") if isinstance(v, float) else cell_text(v).strip()]
            for v in values.values()
        )
        return cls(f"Participant {participant!r}", tuple(values), cells, [1], decimal=decimal)

    def refuse(self, row: int, column: str, problem: str) -> NoReturn:
        raise DataError(f"{self.source}, {column}: {problem}")
