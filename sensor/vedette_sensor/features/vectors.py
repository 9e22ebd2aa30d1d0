"""Arithmetic on whole rows of counts. Numba leaves such short loops scalar, since their arrays might overlap."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vedette_sensor.tables.index import item

FLOAT = ir.FloatType()


def floats(context: Any, builder: Any, kind: Any, array: Any, position: Any, lanes: int) -> Any:
    """The address of `lanes` floats from `array[position]` on."""
    position = ir.IntType(64)(position) if isinstance(position, int) else position
    return builder.bitcast(item(context, builder, kind, array, position), ir.VectorType(FLOAT, lanes).as_pointer())


def shuffled(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(lanes))(list(lanes)))


def fading_sum(width: int, negligible: float) -> Any:
    """Make a function that fades the two halves of `counts[slot]`, each by its own factor, and adds `delta`."""

    @intrinsic
    def fade_and_add(_: Any, counts: Any, slot: Any, short: Any, long: Any, delta: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            row = floats(context, builder, counts, arguments[0], arguments[1], 2 * width)
            added = builder.load(floats(context, builder, delta, arguments[4], 0, 2 * width), align=4)
            pair, vector = ir.VectorType(FLOAT, 2)(None), added.type
            for place in range(2):
                pair = builder.insert_element(pair, arguments[2 + place], cgutils.int32_t(place))
            factors = shuffled(builder, pair, pair, [0] * width + [1] * width)
            total = builder.fadd(builder.fmul(builder.load(row, align=4), factors), added)
            counts_at_all = builder.fcmp_ordered(">", total, vector([negligible] * 2 * width))
            builder.store(builder.select(counts_at_all, total, vector(None)), row, align=4)
            return context.get_dummy_value()

        return types.void(counts, types.int64, types.float32, types.float32, delta), generate

    return fade_and_add


def ratios(width: int, recipes: Sequence[tuple[int, int]], column: int) -> Any:
    """Make a function that writes, from `out[column]` on, one lane of `counts[slot]` over another.

    A divisor is at least 1, and lane -1 is always 1.
    """

    @intrinsic
    def write_ratios(_: Any, counts: Any, slot: Any, out: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            row = builder.load(floats(context, builder, counts, arguments[0], arguments[1], width), align=4)
            ones = row.type([1.0] * width)
            divisors = builder.select(builder.fcmp_ordered(">", row, ones), row, ones)
            above = shuffled(builder, row, ones, [lane for lane, _ in recipes])
            below = shuffled(builder, divisors, ones, [width if lane < 0 else lane for _, lane in recipes])
            place = floats(context, builder, out, arguments[2], column, len(recipes))
            builder.store(builder.fdiv(above, below), place, align=4)
            return context.get_dummy_value()

        return types.void(counts, types.int64, out), generate

    return write_ratios
