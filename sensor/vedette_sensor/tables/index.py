"""The fixed-size hash index behind every table: buckets of eight ways, one cache line each.

A way holds a tag and a rank. A new key takes the way with the lowest rank, so nothing is ever deleted.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int32, int64, types, uint32, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from vedette_runtime.kernels import inlined
from vedette_sensor.tables.memory import table

WAYS = 8
TAG, RANK = 0, 1
CACHE_LINE = 64


def new_index(slots: int) -> np.ndarray:
    return table((slots // WAYS, 2, WAYS), np.uint32)


def item(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    """The address of `array[position]`, in LLVM's terms."""
    struct = context.make_array(kind)(context, builder, array)
    return cgutils.pointer_add(builder, struct.data, builder.mul(position, builder.extract_value(struct.strides, 0)))


@intrinsic
def first_equal(_: Any, index: Any, bucket: Any, tag: Any) -> Any:
    """Compare all of a bucket's tags at once. Return the first way that matches, or WAYS."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(cgutils.int32_t, WAYS)
        tags = builder.bitcast(item(context, builder, index, *arguments[:2]), vector.as_pointer())
        wanted = builder.insert_element(vector(None), arguments[2], cgutils.int32_t(0))
        equal = builder.icmp_unsigned(
            "==", builder.load(tags, align=4), builder.shuffle_vector(wanted, wanted, vector([0] * WAYS))
        )
        return builder.zext(builder.cttz(builder.bitcast(equal, ir.IntType(WAYS)), cgutils.false_bit), ir.IntType(64))

    return types.int64(index, types.int64, types.uint32), generate


@intrinsic
def prefetch(_: Any, array: Any, position: Any, offset: Any) -> Any:
    """Start loading the cache line `offset` bytes into `array[position]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = cgutils.pointer_add(
            builder, item(context, builder, array, *arguments[:2]), arguments[2], cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [line, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), generate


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
    way = first_equal(index, bucket, tag_of(key))
    return way if way < WAYS else -1


@inlined
def weakest(index: np.ndarray, bucket: int, now: int) -> int:
    """The way to give to a new key. Ranks are compared as distances from `now`, so they may wrap."""
    best = -(1 << 62)
    for way in range(WAYS):
        age = int64(int32(now - index[uint64(bucket), RANK, way]))
        best = max(best, (age if index[uint64(bucket), TAG, way] else 1 << 32) * WAYS + way)
    return best & (WAYS - 1)
