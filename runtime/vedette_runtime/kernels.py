"""Compiles the hot paths with Numba, and caches them on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
# One element of a structured array. Kernels read its fields as attributes and get it by reference.
Record = Any

# Those that hold a kernel, or a constant that one is compiled with.
PACKAGES = ("vedette_contracts", "vedette_runtime", "vedette_sensor", "vedette_processor")
# Kernels never allocate, so they can do without reference counting, which costs more than they do.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def cache_folder() -> Path:
    """Numba notices a change to a kernel's own file, but not to the files it calls into."""
    digest = hashlib.sha256()
    for package in PACKAGES:
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(path.read_bytes())
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    return Path(numba.config.CACHE_DIR or user_cache_path("vedette")) / f"{digest.hexdigest()[:16]}{checked}"


class LeanCache(FunctionCache):
    """Before it loads a kernel, Numba imports its whole compiler: 70 MB and 0.2 s that only compiling needs."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # on a full disk, the next run compiles again
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    compiled = numba.njit(nogil=True, **OPTIONS)(function)
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    with suppress(RuntimeError):  # no folder can be written
        compiled._cache = LeanCache(function)
    numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A compiled function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


def stage(function: Function) -> Function:
    """Like `inlined`, for a loop over a batch: too large to be worth copying into its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))
