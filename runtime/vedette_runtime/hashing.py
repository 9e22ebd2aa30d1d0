"""The hash behind every table in a kernel."""

from numba import int64, uint64

from vedette_runtime.kernels import inlined


@inlined
def mix(key: int, value: int) -> int:
    product = uint64(key ^ value) * uint64(0x9E3779B97F4A7C15)
    return int64(product ^ product >> uint64(32))
