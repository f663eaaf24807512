"""Entries' and sites' names: which spellings are one name, and finding a name that the user gives."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from bayesbandit.core import numerals
from bayesbandit.core.errors import InputError, listed, suggest
from bayesbandit.core.table import label_key

_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def name_key(name: object) -> str:
    """DK 697 and dk697 are one name, as are 007 and the 7 that a spreadsheet makes of it. 1 23 is not 12 3."""
    key = _IDLE_SPACE.sub("", unicodedata.normalize("NFC", label_key(name)))
    return _LEADING_ZEROS.sub("", key) if key.isdigit() else key


def positions(names: Iterable[object], known: Sequence[str], what: str) -> list[int]:
    """Where each distinct name stands among the known ones. Commas may separate several."""
    index = {name_key(name): position for position, name in enumerate(known)}
    found = {}
    for given in names:
        for name in [given] if name_key(given) in index else str(given).split(","):
            if name_key(name) not in index:
                raise InputError(f"{str(name).strip()!r} is not {what}. {suggest(name, known)}")
            found[index[name_key(name)]] = name
    return list(found)


def misspelt(name: str, known: Iterable[str]) -> str | None:
    """The known name with the same numbers and nearly the same letters: Line 08 for Lien 8, but not for Line 09."""

    def parts(text: str) -> tuple[list[str], str]:
        return _numbers_in(text), "".join(filter(str.isalpha, text.casefold()))

    numbers, letters = parts(name)
    alike = {own[1]: other for other in known if (own := parts(other))[0] == numbers}
    return next((alike[close] for close in difflib.get_close_matches(letters, alike, 1, 0.75)), None)


def natural_order(keys: Iterable[str], years: bool = False) -> list[str]:
    """Sorted with 10 after 9. Years from 98 to 03 keep their order, and "Spring 2024" counts as 2024."""
    numbers = {key: numerals.parse(key, ".") for key in keys}
    for key, number in numbers.items():
        if years and number is None and (year := _YEAR.search(key)):
            numbers[key] = float(year[0])
    short = [number for number in numbers.values() if number is not None and 0 <= number < 100]
    wraps = years and len(short) == len(numbers) and not any(40 < number < 70 for number in short)

    def place(key: str) -> tuple[float, list[str]]:
        number = numbers[key]
        parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", key)]
        return (float("-inf") if number is None else number + 100 * (wraps and number <= 40)), parts

    return sorted(numbers, key=place)


def spelling_notes(spellings: Iterable[str], role: str) -> list[str]:
    """Point out names that were read as one, and those that were kept apart but look alike."""
    merged: dict[str, list[str]] = {}
    for spelling in spellings:
        merged.setdefault(name_key(spelling), []).append(spelling)
    alike: dict[str, list[str]] = {}
    for key, group in merged.items():
        alike.setdefault(re.sub(r"[ _\-]", "", _LEADING_ZEROS.sub("", key)), []).append(group[0])
    notes = []
    if same := [" = ".join(group) for group in merged.values() if len(group) > 1]:
        notes.append(
            f"Names that differ only by case, spaces or leading zeros were read as one {role}: {listed(same)}."
        )
    if apart := [" ≠ ".join(group) for group in alike.values() if len(group) > 1 and not _numbered(group)]:
        notes.append(f"Some {role} names look alike, but were kept apart: {listed(apart)}.")
    return notes


def _numbers_in(name: str) -> list[str]:
    return re.findall(r"\d+", _LEADING_ZEROS.sub("", name))


def _numbered(names: Sequence[str]) -> bool:
    """Whether they are like the sister lines 1-23 and 12-3, which no one would take for a slip."""
    return len({tuple(_numbers_in(name)) for name in names}) == len(names)
