"""The fixed-size hash index behind every table: buckets of eight ways, one cache line each.

A way holds a tag and a rank. A new key takes the way with the lowest rank, so nothing is ever deleted.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int32, int64, types, uint32, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from vedette_contracts.kernels import inlined

WAYS = 8
TAG, RANK = 0, 1
CACHE_LINE = 64


def table(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeroed memory that starts on a cache line. The system commits its pages as they are touched."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def new_index(slots: int) -> np.ndarray:
    return table((slots // WAYS, 2, WAYS), np.uint32)


@intrinsic
def prefetch(_: Any, array: Any, position: Any, offset: Any) -> Any:
    """Start loading the cache line `offset` bytes into `array[position]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        struct = context.make_array(array)(context, builder, arguments[0])
        skip = builder.mul(arguments[1], builder.extract_value(struct.strides, 0))
        line = cgutils.pointer_add(builder, struct.data, builder.add(skip, arguments[2]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [line, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), generate


@inlined
def mix(key: int, value: int) -> int:
    product = uint64(key ^ value) * uint64(0x9E3779B97F4A7C15)
    return int64(product ^ product >> uint64(32))


@inlined
def bucket_of(keys: int, key: int) -> int:
    """`keys` is the number of buckets that the key may fall in: a power of two."""
    return key >> 36 & (keys - 1)


@inlined
def tag_of(key: int) -> int:
    return uint32(key | 1)  # zero marks an empty way


@inlined
def find(index: np.ndarray, bucket: int, key: int) -> int:
    """The way that holds the key, or -1."""
    found = 0
    for way in range(WAYS):
        found |= (index[uint64(bucket), TAG, way] == tag_of(key)) * (way + 1)
    return found - 1


@inlined
def weakest(index: np.ndarray, bucket: int, now: int) -> int:
    """The way to give to a new key. Ranks are compared as distances from `now`, so they may wrap."""
    best = -(1 << 62)
    for way in range(WAYS):
        age = int64(int32(now - index[uint64(bucket), RANK, way]))
        best = max(best, (age if index[uint64(bucket), TAG, way] else 1 << 32) * WAYS + way)
    return best & (WAYS - 1)
