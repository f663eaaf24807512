"""Loading the functions that a user names in a settings file, and calling them."""

import functools
import importlib
import inspect
import runpy
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bayesbandit.core.errors import BayesBanditError, ModelError, suggest

_LOADING = threading.Lock()


def source_file(source: object, directory: Path) -> Path | None:
    """The file that "file.py:name" points to, or None for any other source. Runs no code."""
    if isinstance(source, str) and (file := source.rpartition(":")[0]).endswith(".py"):
        return (directory / file).resolve()
    return None


def load_object(source: str, directory: Path) -> Any:
    """What "file.py:name", relative to the directory, or "import.path:name" stands for."""
    where, _, name = source.rpartition(":")
    if not where or not name:
        raise ModelError(f'{source!r} must be "file.py:function" or "import.path:function".')
    file = source_file(source, directory)
    if file and not file.is_file():
        raise ModelError(f"There is no file {file}.")
    try:
        with _LOADING:
            names = _run_file(file, file.stat().st_mtime_ns) if file else vars(importlib.import_module(where))
    except Exception as error:
        raise ModelError(f"{where} could not be loaded: {type(error).__name__}: {error}") from error
    if name not in names:
        functions = [key for key, value in names.items() if callable(value) and not key.startswith("_")]
        raise ModelError(f"{where} has no {name!r}. {suggest(name, functions)}")
    return names[name]


def load_function(source: str | Callable[..., Any], directory: Path, place: str) -> Callable[..., Any]:
    try:
        function = load_object(source, directory) if isinstance(source, str) else source
    except ModelError as error:
        raise ModelError(f"{place}: {error}") from error.__cause__
    if not callable(function):
        raise ModelError(f"{place}: {source!r} is not a function.")
    return function


def call_by_name(function: Callable[..., Any], offered: Mapping[str, Callable[[], Any]], place: str) -> Any:
    """Call with the arguments that the function's parameters name. Only those are computed."""
    arguments = {}
    for name, optional in _parameters(function):
        if name in offered:
            arguments[name] = offered[name]()
        elif not optional:
            raise ModelError(f"{place}: nothing is known as {name!r}. {suggest(name, offered)}")
    try:
        return function(**arguments)
    except BayesBanditError:
        raise
    except Exception as error:
        raise ModelError(f"{place}: the function raised {type(error).__name__}: {error}") from error


@functools.lru_cache(maxsize=64)
def _run_file(file: Path, _changed_at: int) -> dict[str, Any]:
    return runpy.run_path(str(file))


@functools.lru_cache(maxsize=64)
def _parameters(function: Callable[..., Any]) -> list[tuple[str, bool]]:
    parameters = inspect.signature(function).parameters.values()
    return [
        (p.name, p.default is not p.empty or p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)) for p in parameters
    ]
