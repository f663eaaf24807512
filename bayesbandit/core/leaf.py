"""Kernels that run once for every step of an agent."""

from collections.abc import Callable
from typing import Any, cast

import numba

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
}


def leaf[F: Callable[..., object]](function: F) -> F:
    """A kernel that allocates nothing. Counting references to its arrays would cost more than its arithmetic."""
    return cast(F, numba.njit(function, cache=True, nogil=True, **_OPTIONS))


def pasted_leaf[F: Callable[..., object]](function: F) -> F:
    """A leaf that is merged into its callers, because passing its arrays would cost more than its arithmetic."""
    return cast(F, numba.njit(function, cache=True, forceinline=True, **_OPTIONS))


def leaf_part[F: Callable[..., object]](function: F) -> F:
    """Part of one leaf, compiled only with it. Each level of calls compiles everything below it again."""
    return cast(F, numba.njit(function, inline="always", **_OPTIONS))
