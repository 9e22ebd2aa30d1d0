"""The sizes and timing of each service's turns, kept for hours and across connections."""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint64

from vedette_contracts.features import BEATS, SIZE_SERIES
from vedette_contracts.records import SECOND, TICK
from vedette_runtime.kernels import Record, inlined, stage
from vedette_sensor.features.windows import NEGLIGIBLE
from vedette_sensor.tables.index import (
    CACHE_LINE,
    RANK,
    TAG,
    WAYS,
    bucket_of,
    find,
    new_index,
    prefetch,
    tag_of,
    weakest,
)
from vedette_sensor.tables.memory import table

REQUEST, REPLY, UPLOAD, DOWNLOAD = range(len(SIZE_SERIES))
SERIES = len(SIZE_SERIES)
PAUSES = tuple(BEATS.values())
RECENT = 8
MEMORY = 32
RECIPROCALS = (1 / np.maximum(np.arange(MEMORY + 1), 1)).astype(np.float32)  # dividing takes four times as long
FORGET = 2 * 3600 * SECOND
# In a full table, each pause that a service has come back from is worth this many ticks of recency.
STANDING = 600 * SECOND // TICK
LOOK_AHEAD = 8

# `measures` is laid out as the rhythm features are declared: four for each series, then four for each beat.
SIZE, SAME, REPEATS, STEP = range(4)
GAPS, GAP, JITTER, STEADY = range(4)
FIRST_BEAT = 4 * SERIES
A_FIFTH = 0.263  # in octaves
MEASURES = FIRST_BEAT + 4 * len(PAUSES)
RHYTHM = np.dtype(
    [
        ("measures", "f4", MEASURES),
        ("gaps", "f4", len(PAUSES)),
        ("seen", "u4", SERIES),
        ("last", "i8"),
        ("recent", "i4", SERIES * RECENT),
    ],
    align=True,
)
RHYTHM_BYTES = RHYTHM.itemsize
EVENT = np.dtype([("service", "i8"), ("time", "i8"), ("size", "i4"), ("series", "i4")])


class Events(NamedTuple):
    """Turns wait here, so that the table can be fetched ahead of use."""

    queue: np.ndarray
    length: np.ndarray


class Rhythms(NamedTuple):
    entries: np.ndarray
    buckets: np.ndarray
    evicted: np.ndarray


def new_events(size: int) -> Events:
    return Events(table(size, EVENT), table(1, np.int64))


def new_rhythms(size: int) -> Rhythms:
    return Rhythms(table(size, RHYTHM), new_index(size), table(1, np.int64))


@inlined
def tell(events: Events, service: int, series: int, size: int, time: int) -> None:
    event = events.queue[events.length[0]]
    event.service, event.series, event.size, event.time = service, series, min(size, 1 << 30), time
    events.length[0] += 1


@inlined
def slot_of(rhythms: Rhythms, service: int) -> int:
    """The service's entry, or -1."""
    bucket = bucket_of(len(rhythms.buckets), service)
    way = find(rhythms.buckets, bucket, service)
    return bucket * WAYS + way if way >= 0 else -1


@inlined
def octaves(value: float) -> float:
    """log2(1 + value) to four places, from the float's exponent and a polynomial: quicker than the library's."""
    bits = np.float32(1 + value).view(np.int32)
    x = float32(bits & 0x7FFFFF) * float32(2**-23)
    curve = float32(0.0439286) * x + float32(-0.1898324)
    for coefficient in (float32(0.4115615), float32(-0.7072534), float32(1.4415921)):
        curve = curve * x + coefficient
    return float32((bits >> 23) - 127) + curve * x


@inlined
def blend(entry: Record, measure: int, value: float, count: int) -> None:
    """A plain mean of the first values, and a fading one from then on."""
    mean = entry.measures[measure]
    mean += (float32(value) - mean) * RECIPROCALS[min(uint64(count), uint64(MEMORY))]
    entry.measures[measure] = mean if mean > NEGLIGIBLE else float32(0)


@inlined
def add_size(entry: Record, series: int, size: int) -> None:
    series &= SERIES - 1  # shows the compiler that no index is negative
    before, first = int64(entry.seen[series]), series * RECENT
    blend(entry, 4 * series + SIZE, octaves(size), before + 1)
    if before:
        nearest = 1 << 30
        for place in range(RECENT):
            nearest = min(nearest, abs(entry.recent[first + place] - size))
        blend(entry, 4 * series + SAME, entry.recent[first + ((before - 1) & (RECENT - 1))] == size, before)
        blend(entry, 4 * series + REPEATS, nearest == 0, before)
        blend(entry, 4 * series + STEP, octaves(nearest), before)
        entry.recent[first + (before & (RECENT - 1))] = size
    else:
        for place in range(RECENT):
            entry.recent[first + place] = size
    entry.seen[series] += 1


@inlined
def add_gap(entry: Record, milliseconds: float) -> None:
    gap = octaves(milliseconds)
    for beat in range(len(PAUSES)):
        if milliseconds >= PAUSES[beat]:
            first = FIRST_BEAT + 4 * beat
            before = int(entry.measures[first + GAPS])
            if before:
                blend(entry, first + JITTER, abs(gap - entry.measures[first + GAP]), before)
                blend(entry, first + STEADY, abs(gap - entry.gaps[beat]) < A_FIFTH, before)
            entry.gaps[beat] = gap
            blend(entry, first + GAP, gap, before + 1)
            entry.measures[first + GAPS] += 1


@stage
def absorb(rhythms: Rhythms, events: Events) -> None:
    count = events.length[0]
    for position in range(count):
        prefetch(rhythms.buckets, bucket_of(len(rhythms.buckets), events.queue[position].service), 0)
    for position in range(count):
        if position + LOOK_AHEAD < count:
            coming = max(slot_of(rhythms, events.queue[position + LOOK_AHEAD].service), 0)
            for offset in range(0, RHYTHM_BYTES, CACHE_LINE):
                prefetch(rhythms.entries, coming, offset)
        event = events.queue[position]
        tick = event.time // TICK
        slot = slot_of(rhythms, event.service)
        stale = slot < 0 or event.time - rhythms.entries[slot].last > FORGET
        if slot < 0:
            bucket = bucket_of(len(rhythms.buckets), event.service)
            way = weakest(rhythms.buckets, bucket, tick)
            slot = bucket * WAYS + way
            if rhythms.buckets[bucket, TAG, way] and event.time - rhythms.entries[slot].last <= FORGET:
                rhythms.evicted[0] += 1
            rhythms.buckets[bucket, TAG, way] = tag_of(event.service)
        entry = rhythms.entries[uint64(slot)]
        if stale:
            for measure in range(MEASURES):
                entry.measures[measure] = 0
            for series in range(SERIES):
                entry.seen[series] = 0
            entry.last = event.time
        if event.series == REQUEST:
            if entry.seen[REQUEST]:
                add_gap(entry, max(event.time - entry.last, 0) * 1e-6)
            entry.last = max(entry.last, event.time)
        add_size(entry, event.series, event.size)
        pauses = min(int(entry.measures[FIRST_BEAT + 4 + GAPS]), 6)
        rhythms.buckets[uint64(slot) >> uint64(3), RANK, slot & (WAYS - 1)] = tick + pauses * STANDING
    events.length[0] = 0
