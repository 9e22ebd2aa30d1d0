"""Drives packets through the tables, on ticks of the packets' own time, and hands out batches of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import uint64

from vedette_contracts.kernels import Record, inlined, kernel, stage
from vedette_contracts.rows import SECOND, TICK, Batch
from vedette_contracts.timeline import Timeline
from vedette_sensor import flows as f
from vedette_sensor.conversation import count_packet
from vedette_sensor.describe import Output, new_output, write_rows
from vedette_sensor.index import bucket_of, prefetch, table
from vedette_sensor.packets import PACKET
from vedette_sensor.reports import SLICE, Reports, count_reports, new_reports
from vedette_sensor.rhythm import Events, Rhythms, absorb, new_events, new_rhythms
from vedette_sensor.thinning import thin
from vedette_sensor.windows import Windows, new_windows

BATCH_ROWS = 4 * SLICE
# A packet may be this late and merely count as reordered. Past that, the capture's clock was set back.
REORDERING = 10 * SECOND
# No table remembers this long, so a longer silence need not be lived through.
LONGEST_SILENCE = 4 * 3600 * SECOND
LOOK_AHEAD = 16
NO_PACKETS = np.empty(0, PACKET)
# A packet tells at most two turns, and a report three.
QUEUED_EVENTS = SLICE
EVENT_ROOM = QUEUED_EVENTS + 3 * SLICE + 2

STATE = np.dtype(
    [
        *[(name, "i8") for name in ("seed", "clock", "offset", "tick", "earliest", "latest")],
        *[(name, "i8") for name in ("clock_steps", "thinned")],
        ("thinning", "?"),
        ("started", "?"),
    ],
    align=True,
)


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
    state, reports = tables.state[0], tables.reports
    while True:
        if tables.output.length[0] + SLICE > len(tables.output.rows):
            return False
        count = f.collect_due(tables.flows, state.tick, reports.due)
        if count:
            count_reports(reports, count, tables.flows, tables.windows, tables.events, state.seed, state.tick)
            absorb(tables.rhythms, tables.events)
            for position in range(count):
                reports.items[position].kept = True
            if state.thinning:
                state.thinned += thin(reports.items, count, tables.windows, state.tick)
            write_rows(reports, count, tables.flows, tables.windows, tables.rhythms, state.tick, tables.output)
        elif state.tick < until:
            state.tick = min(f.next_due(tables.flows), until)
        else:
            return True


@inlined
def read_clock(state: Record, stamp: int) -> int:
    """The sensor's time for a timestamp. It follows the capture's, but steps over its jumps."""
    if not state.started:
        state.started, state.clock, state.tick = True, stamp, stamp // TICK
        state.earliest = state.latest = stamp
    time = stamp + state.offset
    if time < state.clock - REORDERING:
        state.clock_steps += 1
        time = state.clock
    time = min(time, state.clock + LONGEST_SILENCE)
    state.offset, state.clock = time - stamp, max(state.clock, time)
    state.earliest, state.latest = min(state.earliest, stamp), max(state.latest, stamp)
    return time


@kernel
def meter_packets(tables: Tables, packets: np.ndarray, start: int, ending: bool) -> tuple[int, bool]:
    """Return the first packet not yet counted, and whether all is done. If not, the output is full."""
    state, flows, keys = tables.state[0], tables.flows, tables.keys
    # A call that stopped for a full output may have left its tick half reported.
    if not report_until(tables, state.clock // TICK):
        return start, False
    for ahead in range(start, len(packets) + LOOK_AHEAD):
        position = ahead - LOOK_AHEAD
        key = keys[ahead & (LOOK_AHEAD - 1)]
        if ahead < len(packets):
            keys[ahead & (LOOK_AHEAD - 1)] = coming = f.flow_key(state.seed, packets[uint64(ahead)])
            prefetch(flows.buckets, bucket_of(len(flows.buckets), coming), 0)
        if position < start:
            continue
        packet = packets[uint64(position)]
        time = read_clock(state, packet.time)
        if time >= (state.tick + 1) * TICK and not report_until(tables, time // TICK):
            return position, False
        if f.is_full(flows):
            f.evict_oldest(flows)
            if not report_until(tables, state.tick):
                return position, False
        slot, side = f.flow_of(flows, packet, key, state.seed, time, state.tick)
        flow = flows.flows[uint64(slot)]
        flow.offset, flows.fresh[uint64(slot)] = state.offset, True
        count_packet(flow, packet, side & 1, time, tables.events)
        if tables.events.length[0] >= QUEUED_EVENTS:
            absorb(tables.rhythms, tables.events)
    if ending and flows.ring[0].floor < flows.ring[0].head:
        flows.ring[0].floor = flows.ring[0].head
        state.tick += 1
        return len(packets), report_until(tables, state.tick)
    return len(packets), True


class Meter:
    """Each batch is valid until the next one is asked for. Where batches end does not change the rows."""

    def __init__(self, *, thinning: bool = True, sizes: Sizes = Sizes(), seed: int = 0x5EED) -> None:
        self.sizes = sizes
        self.traffic: Timeline | None = None  # counts the packets over time, if set
        self._tables = Tables(
            table(1, STATE),
            f.new_flow_table(sizes.flows),
            new_windows(sizes.neighbourhoods),
            new_rhythms(sizes.rhythms),
            new_events(EVENT_ROOM),
            new_reports(sizes.flows),
            new_output(BATCH_ROWS),
            table(LOOK_AHEAD, np.int64),
        )
        self._state = self._tables.state[0]
        self._ring = self._tables.flows.ring[0]
        self._state["seed"], self._state["thinning"] = seed, thinning

    def feed(self, packets: np.ndarray) -> Iterator[Batch]:
        if self.traffic:
            self.traffic.count(packets["time"])
        yield from self._run(packets, ending=False)

    def advance(self, stamp: int) -> Iterator[Batch]:
        """Let time pass with no packet. No later packet may be much older than `stamp`."""
        state = self._state
        if not state["started"]:
            state["started"], state["tick"], state["earliest"] = True, stamp // TICK, stamp
        state["clock"] = max(state["clock"], stamp + state["offset"])
        yield from self._run(NO_PACKETS, ending=False)

    def finish(self) -> Iterator[Batch]:
        yield from self._run(NO_PACKETS, ending=True)
        yield self.take()

    def _run(self, packets: np.ndarray, *, ending: bool) -> Iterator[Batch]:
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
        return int(self._state["tick"])

    @property
    def flows(self) -> int:
        return int(self._ring["head"])

    @property
    def ended_flows(self) -> int:
        """Flows numbered below this have had their last row."""
        return int(self._ring["cursors"][f.LAST_AGE])

    @property
    def span(self) -> tuple[int, int]:
        return int(self._state["earliest"]), int(self._state["latest"])

    @property
    def counters(self) -> dict[str, int]:
        return {
            "flows evicted": int(self._ring["evicted"]),
            "neighbourhoods evicted": int(self._tables.windows.evicted[0]),
            "rhythms evicted": int(self._tables.rhythms.evicted[0]),
            "rows thinned": int(self._state["thinned"]),
            "clock steps backwards": int(self._state["clock_steps"]),
        }
