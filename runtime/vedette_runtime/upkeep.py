"""Keeps a service's memory near what it uses."""

import ctypes
import gc
import os
import platform
import threading
import time

TIDY_SECONDS = 30
# Objects made between two collections. More would let a service's garbage gather for hours.
SERVICE_GARBAGE = 10_000
M_ARENA_MAX = -8  # from malloc.h


def one_allocator() -> None:
    """Call before Arrow is imported. Its own allocator keeps megabytes for each thread."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def tidy_regularly() -> None:
    """Call before any thread starts. glibc would keep all that a burst, a rebalance or an old bundle once needed."""
    one_allocator()
    gc.set_threshold(SERVICE_GARBAGE)
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_ARENA_MAX, 1)  # the arenas of other threads cannot be trimmed whole

    def tidy() -> None:
        while True:
            time.sleep(TIDY_SECONDS)
            gc.collect()
            libc.malloc_trim(0)

    threading.Thread(target=tidy, daemon=True).start()
