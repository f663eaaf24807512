"""How Numba compiles this package's kernels."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from bayesbandit\.([\w.]+) import (\w+)", re.MULTILINE)
_ALWAYS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Reordering sums lets loops use SIMD. Infinities and NaN keep their meaning.
_SIMD = {"reassoc", "contract", "nsz", "arcp"}
_UNCOUNTED: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}}


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return _kept(function, nogil=True)


def simd_kernel[F: Callable[..., object]](function: F) -> F:
    """A kernel whose floating-point sums may be reordered."""
    return _kept(function, nogil=True, fastmath=_SIMD)


def inlined[F: Callable[..., object]](function: F) -> F:
    """A few lines that are pasted into the kernels that call them."""
    return cast(F, numba.njit(function, forceinline=True, fastmath={"contract"}, **_ALWAYS))


def leaf[F: Callable[..., object]](function: F) -> F:
    """A kernel that allocates nothing. Counting references to its arrays would cost more than its arithmetic."""
    return _kept(function, nogil=True, **_UNCOUNTED)


def pasted_leaf[F: Callable[..., object]](function: F) -> F:
    """A leaf that is merged into its callers, because passing its arrays would cost more than its arithmetic."""
    return _kept(function, forceinline=True, **_UNCOUNTED)


def leaf_part[F: Callable[..., object]](function: F) -> F:
    """Part of one leaf, compiled only with it. Each level of calls compiles everything below it again."""
    return cast(F, numba.njit(function, inline="always", **_UNCOUNTED, **_ALWAYS))


def _kept[F: Callable[..., object]](function: F, **options: Any) -> F:
    compiled = numba.njit(function, cache=True, **options, **_ALWAYS)
    # Numba watches only the kernel's own file. After an upgrade, a kernel would go on calling the old version
    # of one from another file.
    compiled._cache._cache_file._source_stamp = source_digest(Path(function.__code__.co_filename))
    return cast(F, compiled)


@functools.cache
def source_digest(file: Path) -> str:
    """Of a file, and of all that it imports from this package at its top level."""
    source = file.read_bytes()
    digest = hashlib.sha256(source)
    for module, name in _IMPORT.findall(source):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        imported = (path / name.decode() if path.is_dir() else path).with_suffix(".py")
        digest.update(source_digest(imported).encode() if imported.is_file() else b"")
    return digest.hexdigest()


class _Announcement(event.Listener):  # type: ignore[misc]
    """Tells someone at a terminal why the first run is slow."""

    made = False

    def on_start(self, compiling: Any) -> None:
        ours = str(compiling.data["dispatcher"].py_func.__module__).startswith("bayesbandit.")
        if ours and not self.made and sys.stderr and sys.stderr.isatty():
            self.made = True
            print("Compiling (once after installing; up to a minute)...", file=sys.stderr, flush=True)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcement())
