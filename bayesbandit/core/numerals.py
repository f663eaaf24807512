"""Numbers as people write them: with a decimal point or comma, and thousands grouped or not."""

import math
import re
from collections.abc import Iterable, Sequence

MARKS = ".,"


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’\u00a0\u202f]\d{{3}})+)"
    return re.compile(rf"[+\-−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+\-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN_CHARACTERS = re.compile(r"[0-9.eE+\-]*")
_GROUPING = dict.fromkeys(" '’\u00a0\u202f")
_TO_PYTHON = {
    ".": str.maketrans({**_GROUPING, ",": None, "−": "-"}),
    ",": str.maketrans({**_GROUPING, ".": None, ",": ".", "−": "-"}),
}


def parse(text: str, mark: str) -> float | None:
    """The number, where `mark` is the decimal mark, or None if it is not one."""
    return float(text.translate(_TO_PYTHON[mark])) if _PATTERNS[mark].fullmatch(text) else None


def parse_plain(texts: Sequence[str]) -> list[float] | None:
    """A whole column at once, with NaN for blanks, or None unless all are written as programs write them."""
    if not _PLAIN_CHARACTERS.fullmatch("".join(texts)):
        return None
    try:
        values = [float(text or "nan") for text in texts]
    except ValueError:
        return None
    return None if math.inf in values or -math.inf in values else values


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def marks_shown(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove to be in use. "1,5" proves a comma, and "1,500" nothing."""
    shown = set()
    for text in texts:
        if "." in text or "," in text:
            fitting = [mark for mark in MARKS if _PATTERNS[mark].fullmatch(text)]
            if len(fitting) == 1:
                shown.add(fitting[0])
    return shown
