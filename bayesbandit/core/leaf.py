"""Kernels that run once for every step of an agent."""

from collections.abc import Callable
from typing import cast

import numba


def leaf[F: Callable[..., object]](function: F) -> F:
    """A kernel that allocates nothing. Counting references to its arrays would cost more than its arithmetic."""
    options = {"_nrt": False, "no_cfunc_wrapper": True, "fastmath": {"contract"}}
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy", **options))
