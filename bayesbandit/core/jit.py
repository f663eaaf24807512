"""How Numba compiles this package's kernels."""

from collections.abc import Callable
from typing import cast

import numba

# Reordering sums lets loops use SIMD. Infinities and NaN keep their meaning.
_SIMD = {"reassoc", "contract", "nsz", "arcp"}


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def simd_kernel[F: Callable[..., object]](function: F) -> F:
    """A kernel whose floating-point sums may be reordered."""
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=_SIMD))


def inlined[F: Callable[..., object]](function: F) -> F:
    """A few lines that are pasted into the kernels that call them."""
    return cast(F, numba.njit(function, forceinline=True, error_model="numpy", fastmath={"contract"}))
