"""Reads integers from a byte buffer. The caller has checked that they lie inside it."""

import numpy as np
from numba import int64, uint64

from vedette_runtime.kernels import inlined


@inlined
def byte(data: np.ndarray, at: int) -> int:
    # An unsigned index spares the test for a negative one, and lets LLVM fuse neighbouring loads.
    return int64(data[uint64(at)])


@inlined
def big16(data: np.ndarray, at: int) -> int:
    return byte(data, at) << 8 | byte(data, at + 1)


@inlined
def big32(data: np.ndarray, at: int) -> int:
    return big16(data, at) << 16 | big16(data, at + 2)


@inlined
def big64(data: np.ndarray, at: int) -> int:
    return big32(data, at) << 32 | big32(data, at + 4)


@inlined
def little16(data: np.ndarray, at: int) -> int:
    return byte(data, at + 1) << 8 | byte(data, at)


@inlined
def little32(data: np.ndarray, at: int) -> int:
    return little16(data, at + 2) << 16 | little16(data, at)
