"""Memory for the tables. It starts in small pages, so that a quiet link touches little of it."""

import math
import mmap
import sys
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


def use_large_pages(tables: tuple[Any, ...]) -> None:
    """Busy tables are read at random, and small pages then overflow the processor's TLB. This is only a hint."""
    for part in tables:
        if isinstance(part, tuple):
            use_large_pages(part)
        elif sys.platform == "linux" and isinstance(part.base, mmap.mmap):
            with suppress(OSError):
                part.base.madvise(mmap.MADV_HUGEPAGE)
                part.base.madvise(MADV_COLLAPSE)
