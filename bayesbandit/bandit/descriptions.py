"""Models and policies as the JSON in an agent's file, and back."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bayesbandit import conjugate, neural, policies
from bayesbandit.bandit.learners import Refitted
from bayesbandit.core.errors import ModelError


def _public_class(name: str) -> Any:
    home = next((folder for folder in (conjugate, policies, neural) if name in folder.__all__), None)
    found = Refitted if name == "Refitted" else getattr(home, name) if home else None
    return found if isinstance(found, type) and dataclasses.is_dataclass(found) else None


def as_json(value: Any) -> Any:
    """Settings as JSON. Anything but this package's own models and policies leaves a gap with its name."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    if _public_class(type(value).__name__) is type(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {
            "class": type(value).__name__,
            "fields": {name: as_json(getattr(value, name)) for name in names},
        }
    if isinstance(value, Mapping):
        return {"items": [[as_json(key), as_json(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | range) or (isinstance(value, Iterable) and hasattr(value, "tolist")):
        return [as_json(item) for item in value]
    return {"gap": getattr(value, "__name__", type(value).__name__)}


def has_gap(described: Any) -> bool:
    return '{"gap": ' in json.dumps(described)


def from_json(described: Any, given: Any, role: str) -> Any:
    """The reverse of `as_json`. What the caller gave fills a gap, or stands for the class that holds one."""
    if isinstance(described, list):
        return tuple(from_json(item, given, role) for item in described)
    if not isinstance(described, dict):
        return described
    if "items" in described:
        return {key: from_json(item, given, role) for key, item in described["items"]}
    if "gap" in described:
        if given is None:
            raise ModelError(
                f"This agent's {role} uses your own {described['gap']!r}, and files hold no code. "
                f"Pass it again: Agent.load(path, {role}=…)."
            )
        return given
    kind = _public_class(described["class"])
    if type(given) is kind and has_gap(described):
        return given
    return kind(**{name: from_json(item, given, role) for name, item in described["fields"].items()})


def agrees(saved: Any, found: Any) -> bool:
    """Whether two descriptions differ only in what fills the saved one's gaps."""
    if isinstance(saved, dict) and "gap" in saved:
        return not (isinstance(found, dict) and "class" in found)
    if isinstance(saved, dict) and isinstance(found, dict):
        return all(key in found and agrees(item, found[key]) for key, item in saved.items())
    if isinstance(saved, list) and isinstance(found, list):
        return len(saved) == len(found) and all(map(agrees, saved, found))
    return bool(saved == found)
