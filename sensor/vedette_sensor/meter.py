"""Drives packets through the tables, on ticks of the packets' own time, and hands out batches of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numba import uint64

from vedette_contracts.records import TICK, Batch
from vedette_runtime.kernels import kernel, stage
from vedette_sensor.decode.packets import PACKET, STEPPED
from vedette_sensor.features.describe import Output, new_output, write_rows
from vedette_sensor.features.reports import SLICE, Reports, count_reports, new_reports
from vedette_sensor.features.rhythm import Events, Rhythms, absorb, new_events, new_rhythms
from vedette_sensor.features.thinning import thin
from vedette_sensor.features.windows import Windows, new_windows
from vedette_sensor.flows import clock as c
from vedette_sensor.flows import table as f
from vedette_sensor.flows.conversation import count_packet
from vedette_sensor.tables.index import bucket_of, prefetch
from vedette_sensor.tables.memory import table, touch, use_large_pages
from vedette_sensor.timeline import Timeline

BATCH_ROWS = 4 * SLICE
# Keys are found for this many packets at a time. Buckets, and then flows, are fetched ahead of use.
KEYED, LOOK_AHEAD = 512, 12
BUSY_FLOWS = 2048
NO_PACKETS = np.empty(0, PACKET)
# A packet tells at most two turns, and a report three.
QUEUED_EVENTS = SLICE
EVENT_ROOM = QUEUED_EVENTS + 3 * SLICE + 2

STATE = np.dtype([("seed", "i8"), ("thinned", "i8"), ("thinning", "?")], align=True)


@dataclass(frozen=True)
class Sizes:
    """Entries in each table. Each is a power of two, 64 or more."""

    flows: int = 1 << 18
    neighbourhoods: int = 1 << 17
    rhythms: int = 1 << 16

    @classmethod
    def holding(cls, flows: int | None) -> "Sizes":
        size = 1 << ((flows or cls.flows) - 1).bit_length()
        return cls(size, size // 2, size // 4)


class Tables(NamedTuple):
    state: np.ndarray
    clock: np.ndarray
    flows: f.FlowTable
    windows: Windows
    rhythms: Rhythms
    events: Events
    reports: Reports
    output: Output
    keys: np.ndarray


@stage
def report_until(tables: Tables, until: int) -> bool:
    """Report all that is due up to a tick. Return False if the output filled up first."""
    state, clock, reports = tables.state[0], tables.clock[0], tables.reports
    while True:
        if tables.output.length[0] + SLICE > len(tables.output.rows):
            return False
        count = f.collect_due(tables.flows, clock.tick, reports.due)
        if count:
            count_reports(reports, count, tables.flows, tables.windows, tables.events, state.seed, clock.tick)
            absorb(tables.rhythms, tables.events)
            for position in range(count):
                reports.items[position].kept = True
            if state.thinning:
                state.thinned += thin(reports.items, count, tables.windows, clock.tick)
            write_rows(reports, count, tables.flows, tables.windows, tables.rhythms, clock.tick, tables.output)
        elif clock.tick < until:
            clock.tick = min(f.next_due(tables.flows), until)
        else:
            return True


@stage
def find_keys(packets: np.ndarray, start: int, seed: int, keys: np.ndarray) -> None:
    for place in range(min(len(keys), len(packets) - start)):
        keys[place] = f.flow_key(seed, packets[uint64(start + place)])


@kernel
def meter_packets(tables: Tables, packets: np.ndarray, start: int, ending: bool) -> tuple[int, bool]:
    """Return the first packet not yet counted, and whether all is done. If not, the output is full."""
    state, clock, flows, keys = tables.state[0], tables.clock[0], tables.flows, tables.keys
    # A call that stopped for a full output may have left its tick half reported.
    if not report_until(tables, clock.now // TICK):
        return start, False
    for position in range(start, len(packets)):
        place = (position - start) & (KEYED - 1)
        if not place:
            find_keys(packets, position, state.seed, keys)
        prefetch(flows.buckets, bucket_of(len(flows.buckets), keys[place + 2 * LOOK_AHEAD]), 0)
        f.fetch_flow(flows, keys[place + LOOK_AHEAD])
        packet, key = packets[uint64(position)], keys[place]
        time = c.read(clock, packet.time, packet.stamp == STEPPED)
        if time >= (clock.tick + 1) * TICK and not report_until(tables, time // TICK):
            return position, False
        if f.is_full(flows):
            f.evict_oldest(flows)
            if not report_until(tables, clock.tick):
                return position, False
        slot, side = f.flow_of(flows, packet, key, state.seed, time, clock.tick)
        flow = flows.flows[uint64(slot)]
        flow.offset, flows.fresh[uint64(slot)] = clock.offset, True
        count_packet(flow, packet, side & 1, time, tables.events)
        if tables.events.length[0] >= QUEUED_EVENTS:
            absorb(tables.rhythms, tables.events)
    if ending and flows.ring[0].floor < flows.ring[0].head:
        flows.ring[0].floor = flows.ring[0].head
        clock.tick += 1
        return len(packets), report_until(tables, clock.tick)
    return len(packets), True


class Meter:
    """Each batch is valid until the next one is asked for. Where batches end does not change the rows."""

    def __init__(self, *, thinning: bool = True, sizes: Sizes = Sizes(), seed: int = 0x5EED) -> None:
        self.sizes, self._busy = sizes, False
        self.traffic: Timeline | None = None  # counts the packets over time, if set
        self._tables = Tables(
            table(1, STATE),
            table(1, c.CLOCK),
            f.new_flow_table(sizes.flows),
            new_windows(sizes.neighbourhoods),
            new_rhythms(sizes.rhythms),
            new_events(EVENT_ROOM),
            new_reports(sizes.flows, sizes.neighbourhoods),
            new_output(BATCH_ROWS),
            table(KEYED + 2 * LOOK_AHEAD, np.int64),
        )
        self._state, self._clock = self._tables.state[0], self._tables.clock[0]
        self._ring = self._tables.flows.ring[0]
        self._state["seed"], self._state["thinning"] = seed, thinning

    def reserved(self) -> Self:
        """A service takes all its memory at the start: it then never grows, nor stalls just as a flood begins."""
        self._busy = True
        use_large_pages(self._tables)
        touch(self._tables)
        return self

    def feed(self, packets: np.ndarray) -> Iterator[Batch]:
        if self.traffic:
            self.traffic.count(packets["time"])
        yield from self._run(packets, ending=False)

    def advance(self, stamp: int) -> Iterator[Batch]:
        """Let time pass with no packet. No later packet may be much older than `stamp`."""
        clock = self._clock
        if not clock["started"]:
            clock["started"], clock["tick"], clock["earliest"] = True, stamp // TICK, stamp
        clock["now"] = max(clock["now"], stamp + clock["offset"])
        yield from self._run(NO_PACKETS, ending=False)

    def clock_was_set(self, by: int) -> None:
        clock = self._clock
        if clock["started"]:
            clock["earlier_offset"], clock["stepped_at"] = clock["offset"], clock["now"]
            clock["offset"] -= by
            clock["steps"] += 1

    def finish(self) -> Iterator[Batch]:
        yield from self._run(NO_PACKETS, ending=True)
        yield self.take()

    def _run(self, packets: np.ndarray, *, ending: bool) -> Iterator[Batch]:
        if not self._busy and self.flows > BUSY_FLOWS:
            self._busy = True
            use_large_pages(self._tables)
        position, done = meter_packets(self._tables, packets, 0, ending)
        while not done:
            yield self.take()
            position, done = meter_packets(self._tables, packets, position, ending)

    def take(self) -> Batch:
        output = self._tables.output
        length, output.length[0] = output.length[0], 0
        return Batch(output.rows[:length], output.features[:length], self.tick * TICK)

    @property
    def tick(self) -> int:
        return int(self._clock["tick"])

    @property
    def flows(self) -> int:
        return int(self._ring["head"])

    @property
    def ended_flows(self) -> int:
        """Flows numbered below this have had their last row."""
        return int(self._ring["cursors"][f.LAST_AGE])

    @property
    def span(self) -> tuple[int, int]:
        return int(self._clock["earliest"]), int(self._clock["latest"])

    @property
    def counters(self) -> dict[str, int]:
        return {
            "flows evicted": int(self._ring["evicted"]),
            "neighbourhoods evicted": int(self._tables.windows.evicted[0]),
            "rhythms evicted": int(self._tables.rhythms.evicted[0]),
            "rows thinned": int(self._state["thinned"]),
            "clock steps": int(self._clock["steps"]),
        }
