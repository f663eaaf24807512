"""Bayesian bandits and adaptive trials.

Each folder lists its public names in its `__init__.pyi`, and all of them are available here. They load on
first use, because PyMC, JAX and pandas take seconds to import.
"""

from bayesbandit import (
    bandit,
    conduct,
    conjugate,
    core,
    evaluation,
    field,
    fitting,
    neural,
    policies,
    report,
    sampled,
    trial,
)

_FOLDERS = (
    core,
    conjugate,
    sampled,
    neural,
    fitting,
    policies,
    bandit,
    trial,
    evaluation,
    conduct,
    field,
    report,
)
_HOMES = {name: folder for folder in _FOLDERS for name in folder.__all__}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bayesbandit' has no attribute {name!r}")
    globals()[name] = getattr(_HOMES[name], name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
