"""Memory for the tables. It starts in small pages, so that a quiet link touches little of it."""

import math
import mmap
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

# From linux/mman.h. It moves what is already in use to large pages, on Linux 6.1 and later.
MADV_COLLAPSE = 25


def table(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeroed, and aligned to a page."""
    size = math.prod([shape] if isinstance(shape, int) else shape) * np.dtype(dtype).itemsize
    try:
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    except OSError:
        raise MemoryError from None


def mappings(tables: tuple[Any, ...]) -> Iterator[mmap.mmap]:
    for part in tables:
        if isinstance(part, tuple):
            yield from mappings(part)
        elif isinstance(part.base, mmap.mmap):
            yield part.base


def use_large_pages(tables: tuple[Any, ...]) -> None:
    """Busy tables are read at random, and small pages then overflow the processor's TLB. This is only a hint."""
    for memory in mappings(tables) if sys.platform == "linux" else ():
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
            memory.madvise(MADV_COLLAPSE)


def touch(tables: tuple[Any, ...]) -> None:
    for memory in mappings(tables):
        np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] |= 0
