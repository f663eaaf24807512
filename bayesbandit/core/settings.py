"""Settings files, such as designs: TOML checked by pydantic, with errors that name the place and the mend."""

import os
import re
import tomllib
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin

import pydantic
from pydantic_core import ErrorDetails

from bayesbandit.core.errors import DesignError, suggest
from bayesbandit.core.table_files import cell_text, read_text

_MOST_CHARACTERS = 5_000_000
_SPELLINGS = {"randomized": "randomised", "non_inferiority": "noninferiority"}
# What a value should have been, in the words of TOML instead of Python.
_SHAPES = {
    "tuple_type": "a list in square brackets",
    "dict_type": "a table by name, { NAME = … }",
    "model_type": "a table",
    "float_type": "a number",
    "float_parsing": "a number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
}


def _as_label(value: Any) -> Any:
    return cell_text(value).strip() if isinstance(value, str | int | float) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _as_keyword(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


Label = Annotated[str, pydantic.BeforeValidator(_as_label)]
Labels = Annotated[tuple[Label, ...], pydantic.BeforeValidator(_as_list)]
Number = Annotated[float, pydantic.BeforeValidator(_not_boolean)]
Whole = Annotated[int, pydantic.BeforeValidator(_not_boolean)]
Positive = Annotated[Number, pydantic.Field(gt=0)]
Probability = Annotated[Number, pydantic.Field(ge=0, le=1)]
KEYWORD = pydantic.BeforeValidator(_as_keyword)
"""Annotates a Literal so that "Bayes_UCB" is "bayes-ucb"."""


def key_name(key: object) -> str:
    """Keys are read whatever their letter case, and with hyphens or spaces for underscores."""
    name = re.sub(r"[ -]", "_", str(key).strip().lower())
    return _SPELLINGS.get(name, name)


def tidied(text: str) -> str:
    """Text pasted from a document or a mail brings no-break spaces along."""
    return re.sub(r"\r\n?", "\n", text).replace("\u00a0", " ")


class Settings(pydantic.BaseModel):
    """A table of settings. Unknown keys are refused."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        folded: dict[Any, Any] = {}
        for key, value in values.items():
            if (name := key_name(key)) in folded:
                raise ValueError(f"{name} is given twice")
            folded[name if name in cls.model_fields else key] = value
        return folded

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise DesignError(_explain(type(self), error.errors())) from None

    # Without this, pydantic would call __init__ for nested tables too, and errors would lose their place.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not (text := read_text(Path(path))).strip():
        raise DesignError(f"{path} is empty.")
    return parse_toml(text, str(path))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    if len(text) > _MOST_CHARACTERS:
        raise DesignError(f"{source} is longer than the limit of {_MOST_CHARACTERS:,} characters.")
    text = tidied(text)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DesignError(f"{source} is not valid TOML: {error}.{_syntax_hint(text, str(error))}") from None


def _syntax_hint(text: str, error: str) -> str:
    place = re.search(r"line (\d+), column (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else text
    if set(line.partition("#")[0] if place else line) & set("“”‘’"):
        return ' Use straight quotation marks (").'
    if not place:
        return ""
    before, after = line[: int(place[2]) - 1], line[int(place[2]) - 1 :]
    if "\\" in before:
        return " Write a path with / instead of \\."
    if before[-1:].isdigit() and re.match(r",?\d|%", after):
        return " Write numbers as 0.05 or 1000, with no comma or % sign."
    return " Words need quotation marks." if error.startswith("Invalid value") and after[:1].isalpha() else ""


def _explain(root: type[Settings], errors: list[ErrorDetails]) -> str:
    problems: dict[str, tuple[int, str]] = {}
    shapes: dict[str, dict[str, None]] = {}
    for error in errors:
        keys, table = _locate(root, error["loc"])
        place = ".".join(keys).replace(".[", "[")
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if error["type"] in _SHAPES:
            shapes.setdefault(place, {})[_SHAPES[error["type"]]] = None
            problem = f"should be {', or '.join(shapes[place])}"
        if error["type"] == "extra_forbidden":
            problem = f"unknown key. {_home_of(keys[-1], root) or suggest(keys[-1], table.model_fields)}"
        elif error["type"] == "missing":
            problem = f"is required. {table.model_fields[keys[-1]].description or ''}".strip()
        elif error["type"] != "value_error" and not isinstance(error["input"], Mapping | list | tuple):
            problem += f", not {error['input']!r}"
        # Of the alternatives of a union, report the one that the value was meant as.
        wrong_type = error["type"].endswith(("_type", "_parsing"))
        if place not in problems or problems[place][0]:
            problems[place] = wrong_type, problem
    lines = [
        (f"{place}: " if place else "") + problem + ("" if problem.endswith((".", "?")) else ".")
        for place, (wrong_type, problem) in problems.items()
        if not any(other.startswith((f"{place}.", f"{place}[")) for other in problems if place)
    ]
    return "\n".join(lines[:10])


def _home_of(key: str, root: type[Settings]) -> str:
    """Where a key belongs that stands under the wrong heading."""
    homes = [
        f"under [{name}]"
        for name, field in root.model_fields.items()
        if key in getattr(field.annotation, "model_fields", ())
    ]
    homes = ["at the top, above every [table]"] * (key in root.model_fields) + homes
    return f"It belongs {' or '.join(homes)}." if homes else ""


def _locate(root: type[Settings], location: tuple[int | str, ...]) -> tuple[list[str], type[Settings]]:
    """The keys that the user wrote, without pydantic's names for alternatives, and the table that holds the last."""
    keys, table = [], root
    options: list[Any] = [root]
    for step in location:
        if len(options) > 1:
            shape = dict if "dict[" in str(step) else tuple if "tuple[" in str(step) else None
            named = [
                o
                for o in options
                if isinstance(o, type) and issubclass(o, Settings) and o.__name__ in str(step)
            ]
            options = ([o for o in options if shape and get_origin(o) is shape] or named or [None])[:1]
            continue
        keys.append(f"[{step + 1}]" if isinstance(step, int) else step)
        kind = options[0]
        if isinstance(kind, type) and issubclass(kind, Settings):
            table, field = kind, kind.model_fields.get(str(step))
            options = list(_alternatives(field.annotation if field else Any))
        else:
            arguments = get_args(kind) or (Any, Any)
            options = list(_alternatives(arguments[get_origin(kind) is dict]))
    return keys, table


def _alternatives(annotation: Any) -> Iterator[Any]:
    if isinstance(annotation, TypeAliasType):
        yield from _alternatives(annotation.__value__)
    elif get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, types.UnionType):
        for option in get_args(annotation):
            if option is not type(None):
                yield from _alternatives(option)
    else:
        yield annotation
