"""A digest that changes whenever a job's figures could."""

import hashlib
import io
import marshal
import pickle
import sys
import types
import uuid
from importlib import metadata
from typing import Any

import numpy as np


def fingerprint(job: object) -> str:
    """Of the job's settings and data, the code of its functions, the files that it names and our version.

    An object names files of code by having a method `code_files`.
    """
    return hashlib.sha256(_Digester().dumps((metadata.version("bayesbandit"), job))).hexdigest()[:32]


class _Digester:
    def __init__(self) -> None:
        self._seen: set[int] = set()

    def dumps(self, value: Any) -> bytes:
        pickler = _Pickler(content := io.BytesIO())
        # Without a memo, equal values give equal bytes whether or not they are one object.
        pickler.fast, pickler.stand_in = True, self._stand_in
        pickler.dump(value)
        return content.getvalue()

    def _stand_in(self, value: Any) -> Any:
        """What to digest in the value's place, or None for the value itself."""
        if isinstance(value, set | frozenset):
            return sorted(map(self.dumps, value))
        if isinstance(value, uuid.UUID):
            # It tells objects apart within a process, and says nothing of what they compute.
            return "uuid"
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, np.ndarray) and value.dtype != object:
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, types.FunctionType | type):
            return (
                f"{value.__module__}:{value.__qualname__}"
                if _is_installed(value)
                else self._users_code(value)
            )
        if hasattr(value, "code_files"):
            return [path.read_bytes() for path in value.code_files() if path.is_file()], value.__getstate__()
        return None

    def _users_code(self, value: types.FunctionType | type) -> Any:
        """Pickle knows a function by its name alone, which stays the same when the user edits it."""
        if id(value) in self._seen:
            return value.__qualname__
        self._seen.add(id(value))
        if isinstance(value, type):
            return value.__qualname__, [v for v in vars(value).values() if isinstance(v, types.FunctionType)]
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return marshal.dumps(value.__code__, 2), value.__defaults__, value.__kwdefaults__, enclosed, used


class _Pickler(pickle.Pickler):
    stand_in: Any

    def persistent_id(self, value: Any) -> Any:
        return self.stand_in(value)


def _is_installed(value: types.FunctionType | type) -> bool:
    package = (value.__module__ or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return (
        package in ("bayesbandit", *sys.stdlib_module_names)
        or "site-packages" in file
        or "dist-packages" in file
    )


def _names(code: types.CodeType) -> list[str]:
    inner = (
        name
        for constant in code.co_consts
        if isinstance(constant, types.CodeType)
        for name in _names(constant)
    )
    return sorted({*code.co_names, *inner})
