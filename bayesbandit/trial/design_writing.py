"""Writing a design to a file, with the comments and layout of the file that it came from."""

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from bayesbandit.core.errors import DesignError, InputError
from bayesbandit.core.files import replacing
from bayesbandit.core.functions import source_file
from bayesbandit.core.settings import key_name, parse_toml, tidied
from bayesbandit.trial.design import Design

# Marks the lines that say how a design was calibrated, so that the next calibration replaces them.
STAMP = "#: "


def check_unused(path: str | os.PathLike[str], overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass overwrite=True.")


def write_design(design: Design, path: str | os.PathLike[str], original: str = "", stamp: str = "") -> None:
    """`original` is the text of a design file, of which only the values that differ are changed."""
    text = design_text(design, Path(path).resolve().parent, original, stamp)
    with replacing(path) as file:
        file.write(text.encode())


def design_text(design: Design, directory: Path, original: str = "", stamp: str = "") -> str:
    """The design as a file in this folder would hold it."""
    wanted = _with_paths_from(design.to_dict(), design.directory, directory)
    before = (
        Design(**parse_toml(original, "The design"), directory=design.directory).to_dict() if original else {}
    )
    lines = tidied(original).splitlines(keepends=True)
    while lines and lines[0].startswith(STAMP):
        del lines[0]
    try:
        document = tomlkit.parse("".join(lines))
        _update(document, before, wanted)
    except TOMLKitError:
        raise DesignError(
            'The design holds a Python object, which a file cannot. Name it as "file.py:function".'
        ) from None
    head = "".join(f"{STAMP}{line}\n" for line in stamp.splitlines())
    body = tomlkit.dumps(document).lstrip("\n")
    text = f"{head}\n{body}" if head else body
    if Design(**parse_toml(text, "The new design"), directory=directory).to_dict() != wanted:
        raise DesignError(
            "The new values could not be put into this file's layout. Give each table a [heading]."
        )
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def _update(
    table: MutableMapping[str, Any],
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    path: tuple[str, ...] = (),
) -> None:
    as_typed = {key_name(key): key for key in table} | {key: key for key in table}
    for key in before.keys() - after.keys():
        del table[as_typed[key]]
    for key, value in after.items():
        if key in before and value == before[key]:
            continue
        typed = as_typed.get(key, key) if key in before else key
        if isinstance(value, Mapping) and isinstance(table.get(typed), MutableMapping):
            _update(table[typed], before[key], value, (*path, key))
        elif isinstance(value, Mapping) and path in ((), ("scenarios",)):
            table[key] = tomlkit.table(is_super_table=(*path, key) == ("scenarios",))
            _update(table[key], {}, value, (*path, key))
        else:
            table[typed] = _inline(value)


def _inline(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _with_paths_from(settings: dict[str, Any], old: Path, new: Path) -> dict[str, Any]:
    """Relative paths start at the design file's folder, so they change when it does."""
    if old.resolve() == new.resolve():
        return settings

    def moved(path: str) -> str:
        if Path(path).is_absolute():
            return path
        try:
            return Path(os.path.relpath((old / path).resolve(), new.resolve())).as_posix()
        except ValueError:  # On Windows, no relative path leads to another drive.
            return (old / path).resolve().as_posix()

    tables = [settings.get(name, {}) for name in ("model", "allocation", "stopping")]
    for table in (*tables, *settings.get("scenarios", {}).values()):
        if source_file(table.get("source"), old):
            file, _, name = table["source"].rpartition(":")
            table["source"] = f"{moved(file)}:{name}"
        if "data" in table:
            table["data"] = moved(table["data"])
    return settings
