"""Fading counts for each neighbourhood. All four scopes and both ranges go through `add`.

A count fades by e every range. Distinct values fade too: a member adds back only what it has lost
since it was last seen, so the count is the sum of its members' freshness, with no sketch.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, uint64

from vedette_contracts.features import COUNTERS, RANGES, SCOPES
from vedette_contracts.records import SECOND, TICK
from vedette_runtime.kernels import inlined
from vedette_sensor.features.vectors import fading_sum
from vedette_sensor.tables.index import RANK, TAG, WAYS, bucket_of, find, new_index, tag_of, weakest
from vedette_sensor.tables.memory import table

SERVICE, PAIR, SOURCE, DESTINATION = range(len(SCOPES))
SHORT, LONG = range(len(RANGES))
(
    FLOWS,
    ANSWERED,
    REFUSED,
    TALKING,
    UNSOLICITED,
    CLOSED,
    LIFETIME,
    PACKETS,
    RETURNED,
    BYTES,
    RETURNED_BYTES,
    TURNS,
    STALLED,
    OPEN,
    PORTS,
    PEERS,
) = range(len(COUNTERS))
WIDTH = len(COUNTERS)
LONG_TICKS = RANGES["long"] * SECOND // TICK
# After this many ticks, everything has faded to nothing.
HORIZON = 12 * LONG_TICKS
# Fading values are cut off here. They would otherwise become denormal, which is very slow on some CPUs.
NEGLIGIBLE = np.float32(1e-4)
fade_and_add = fading_sum(WIDTH, float(NEGLIGIBLE))

# `aim` is a source's last new subnet, or a destination's last port; `steady` is how often that has repeated.
STATE = np.dtype(
    [("tick", "i8"), ("aim", "i4"), ("steady", "f4"), ("rows", "i4"), ("leaders", "i2", 2), ("has_ledger", "?")],
    align=True,
)


class Windows(NamedTuple):
    counts: np.ndarray  # slot, then range * WIDTH + counter
    states: np.ndarray  # one for each slot, and a last one for thinning rows that share none
    buckets: np.ndarray
    fading: np.ndarray  # age in ticks, then range
    evicted: np.ndarray


def new_windows(size: int) -> Windows:
    """Each scope gets `size` slots of its own."""
    slots = size * len(SCOPES)
    fading = np.exp(-np.arange(HORIZON + 1)[:, None] * (TICK / SECOND) / list(RANGES.values()))
    fading[fading < 1e-9] = fading[HORIZON] = 0
    counts = table((slots, len(RANGES) * WIDTH), np.float32)
    return Windows(counts, table(slots + 1, STATE), new_index(slots), fading.astype(np.float32), table(1, np.int64))


@inlined
def bucket_in(windows: Windows, scope: int, key: int) -> int:
    buckets = len(windows.buckets) >> 2
    return scope * buckets + bucket_of(buckets, key)


@inlined
def faded(windows: Windows, age: int, span: int) -> float:
    return windows.fading[min(uint64(age), uint64(HORIZON)), span]


@inlined
def claim(windows: Windows, scope: int, key: int, tick: int) -> tuple[int, bool]:
    """The key's slot, and whether it is newly taken. It then still holds another key's counts."""
    bucket = bucket_in(windows, scope, key)
    way = find(windows.buckets, bucket, key)
    if way >= 0:
        return bucket * WAYS + way, False
    way = weakest(windows.buckets, bucket, tick)
    if windows.buckets[bucket, TAG, way] and int32(tick - windows.buckets[bucket, RANK, way]) < LONG_TICKS:
        windows.evicted[0] += 1
    windows.buckets[bucket, TAG, way] = tag_of(key)
    windows.buckets[bucket, RANK, way] = tick
    return bucket * WAYS + way, True


@inlined
def add(windows: Windows, slot: int, new: bool, tick: int, delta: np.ndarray, discount: np.float32) -> int:
    """Fade the slot's counts to now and add `delta`. Return how many ticks ago it was last touched."""
    place = uint64(slot)
    state, counts = windows.states[place], windows.counts[place]
    age = HORIZON if new else tick - state.tick
    fade_and_add(windows.counts, slot, faded(windows, age, SHORT), faded(windows, age, LONG), delta)
    state.rows = 1 if age else state.rows + 1
    state.tick = tick
    # Busy neighbourhoods outrank fresh ones, and fresh ones those of a flood, so that it cannot wash them out.
    standing = min(max(counts[LONG * WIDTH + FLOWS] + counts[LONG * WIDTH + TURNS] - discount, float32(0)), float32(16))
    windows.buckets[place >> uint64(3), RANK, place & uint64(7)] = tick + int32(standing * float32(LONG_TICKS // 8))
    return age


@inlined
def peek(windows: Windows, scope: int, key: int, counter: int, tick: int) -> float:
    """One long count of a neighbourhood, which is left untouched."""
    bucket = bucket_in(windows, scope, key)
    way = find(windows.buckets, bucket, key)
    if way < 0:
        return float32(0)
    slot = bucket * WAYS + way
    return windows.counts[slot, LONG * WIDTH + counter] * faded(windows, tick - windows.states[slot].tick, LONG)
