"""The flow table: a ring in order of first packet, so that flows also expire in that order."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from vedette_contracts.records import ICMP, ICMP6, SECOND, TCP
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import Record, inlined
from vedette_sensor.decode.packets import ACK, ICMP_REPLY, RST, SYN
from vedette_sensor.flows.conversation import CLIENT, FLOW, NOBODY, SERVER, finished, is_opening
from vedette_sensor.flows.services import CLIENTNESS, EPHEMERAL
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

CUT = 120 * SECOND
# A flow is reported at these ages, in ticks, if it has something new. The last is past the cut.
AGES = (1, 4, 8, 16, 32, 64, 128, 256, 481)
LAST_AGE = len(AGES) - 1
FLOW_BYTES = FLOW.itemsize
NEVER = 1 << 62
RING = np.dtype(
    [
        ("head", "i8"),  # the number of flows so far
        ("floor", "i8"),  # flows below this number are due whatever their age
        ("cursors", "i8", len(AGES)),  # the first flow that has not reached each age
        ("evicted", "i8"),
    ]
)


class FlowTable(NamedTuple):
    flows: np.ndarray
    buckets: np.ndarray
    # Kept apart from the flows, so that looking for what is due touches little memory.
    born: np.ndarray
    fresh: np.ndarray
    ring: np.ndarray


def new_flow_table(size: int) -> FlowTable:
    return FlowTable(table(size, FLOW), new_index(4 * size), table(size, np.int64), table(size, bool), table(1, RING))


@inlined
def host_key(seed: int, high: int, low: int) -> int:
    return mix(mix(seed, high), low)


@inlined
def pair_key(source: int, destination: int) -> int:
    return mix(mix(source, 1), destination)


@inlined
def service_key(pair: int, protocol: int, port: int) -> int:
    return mix(pair, protocol << 16 | port)


@inlined
def flow_key(seed: int, packet: Record) -> int:
    """The same in both directions."""
    source = host_key(seed + (int64(packet.source_port) << 24), packet.source_high, packet.source_low)
    destination = host_key(
        seed + (int64(packet.destination_port) << 24), packet.destination_high, packet.destination_low
    )
    return mix(source ^ destination, packet.protocol)


@inlined
def is_sender(flow: Record, packet: Record, side: int) -> bool:
    address = (flow.low[side] ^ packet.source_low) | (flow.high[side] ^ packet.source_high)
    return address | (flow.port[side] ^ packet.source_port) == 0


@inlined
def sent_by(flow: Record, packet: Record, side: int) -> bool:
    other = 1 - side
    address = (flow.low[other] ^ packet.destination_low) | (flow.high[other] ^ packet.destination_high)
    service = (flow.port[other] ^ packet.destination_port) | (flow.protocol ^ packet.protocol)
    return is_sender(flow, packet, side) & (address | service == 0)


@inlined
def first_sender(packet: Record) -> int:
    """Which side a flow's first packet came from."""
    if packet.protocol == ICMP or packet.protocol == ICMP6:
        announces = packet.destination_high >> 56 == -1  # a neighbour's advertisement to a group answers nobody
        return SERVER if packet.flags == ICMP_REPLY and not announces else CLIENT
    source, destination = CLIENTNESS[packet.source_port], CLIENTNESS[packet.destination_port]
    if packet.protocol == TCP:
        if not packet.flags & (ACK | RST):
            return CLIENT
        return SERVER if packet.flags & SYN or source < destination else CLIENT
    # Peers and media send datagrams from any high port, so only a known one marks a server.
    return SERVER if source < destination and source < EPHEMERAL - 1 else CLIENT


@inlined
def append(flows: FlowTable, bucket: int, way: int, key: int, tick: int) -> int:
    ring = flows.ring[0]
    slot = ring.head & (len(flows.flows) - 1)
    flows.buckets[bucket, TAG, way] = tag_of(key)
    flows.buckets[bucket, RANK, way] = ring.head
    flows.born[slot] = tick
    ring.head += 1
    for offset in range(0, FLOW_BYTES, CACHE_LINE):
        prefetch(flows.flows, (slot + 4) & (len(flows.flows) - 1), offset)
    return slot


@inlined
def clear_counts(flow: Record, time: int) -> None:
    flow.first = flow.last = time
    flow.requests = flow.stalled = 0
    for side in range(2):
        flow.packets[side] = flow.payload[side] = flow.new_packets[side] = flow.new_bytes[side] = 0
        flow.first_turn[side] = 0
    flow.reported = flow.fragmented = False


@inlined
def begin(flow: Record, packet: Record, side: int, seed: int) -> None:
    other = 1 - side
    flow.high[side], flow.low[side], flow.port[side] = packet.source_high, packet.source_low, packet.source_port
    flow.high[other], flow.low[other] = packet.destination_high, packet.destination_low
    flow.port[other], flow.protocol = packet.destination_port, packet.protocol
    client = host_key(seed, flow.high[CLIENT], flow.low[CLIENT])
    server = host_key(seed, flow.high[SERVER], flow.low[SERVER])
    flow.service = service_key(pair_key(client, server), flow.protocol, flow.port[SERVER])
    flow.speaker, flow.run = NOBODY, 0
    flow.flags[CLIENT] = flow.flags[SERVER] = 0
    flow.synced[CLIENT] = flow.synced[SERVER] = False
    flow.answered = flow.solicited = flow.server_first = flow.continued = False
    flow.counted_open = flow.sizes_told = flow.run_told = False


@inlined
def fetch_flow(flows: FlowTable, key: int) -> None:
    """Start loading the key's flow. With no match it loads slot 0, which costs less than a branch."""
    bucket = bucket_of(len(flows.buckets), key)
    way = find(flows.buckets, bucket, key)
    slot = flows.buckets[uint64(bucket), RANK, way & (WAYS - 1)] & (len(flows.flows) - 1) & ~(way >> 63)
    for offset in range(0, FLOW_BYTES, CACHE_LINE):
        prefetch(flows.flows, slot, offset)


@inlined
def flow_of(flows: FlowTable, packet: Record, key: int, seed: int, time: int, tick: int) -> tuple[int, int]:
    """The slot of the packet's flow, which is begun if need be, and the side that sent the packet."""
    ring, size = flows.ring[0], len(flows.flows)
    bucket = bucket_of(len(flows.buckets), key)
    way = find(flows.buckets, bucket, key)
    known = way >= 0
    if not known:
        way = weakest(flows.buckets, bucket, ring.head)
    behind = (ring.head - flows.buckets[uint64(bucket), RANK, uint64(way)]) & 0xFFFFFFFF
    slot = (ring.head - behind) & (size - 1)
    live = ring.head - behind >= ring.cursors[LAST_AGE]
    flow, side = flows.flows[uint64(slot)], NOBODY
    if known and behind < size:
        # Only one side can have sent it. Working that out needs no branch, which would be a coin toss.
        side = int(not is_sender(flow, packet, CLIENT))
        side = side if sent_by(flow, packet, side) else NOBODY
    elif live and flows.buckets[bucket, TAG, way] and not finished(flow):
        ring.evicted += 1

    continues = False
    if side != NOBODY:
        if live and time - flow.first <= CUT and not (is_opening(packet) and finished(flow)):
            return slot, side
        recent = packet.protocol == TCP or time - flow.last <= CUT
        continues = recent and not is_opening(packet) and not finished(flow)

    new_slot = append(flows, bucket, way, key, tick)
    if continues:
        flows.flows[new_slot] = flow
        flows.flows[new_slot].continued = flow.run_told = True
    else:
        side = first_sender(packet)
        begin(flows.flows[new_slot], packet, side, seed)
    clear_counts(flows.flows[new_slot], time)
    return new_slot, side


@inlined
def is_full(flows: FlowTable) -> bool:
    ring = flows.ring[0]
    return ring.head - ring.cursors[LAST_AGE] >= len(flows.flows)


@inlined
def evict_oldest(flows: FlowTable) -> None:
    """Make the oldest flows due. One that had finished loses nothing by it, so it is not counted."""
    ring, size = flows.ring[0], len(flows.flows)
    if ring.floor <= ring.cursors[LAST_AGE]:
        ring.floor = ring.cursors[LAST_AGE] + size // 64
        for number in range(ring.cursors[LAST_AGE], ring.floor):
            ring.evicted += not finished(flows.flows[number & (size - 1)])


@inlined
def next_due(flows: FlowTable) -> int:
    """The first tick at which some flow reaches one of the ages."""
    ring, tick = flows.ring[0], NEVER
    for level in range(len(AGES)):
        if ring.cursors[level] < ring.head:
            tick = min(tick, flows.born[ring.cursors[level] & (len(flows.flows) - 1)] + AGES[level])
    return tick


@inlined
def collect_due(flows: FlowTable, tick: int, due: np.ndarray) -> int:
    """Fill `due` with the numbers of flows to report, and return how many. Younger ages go first."""
    ring, count = flows.ring[0], 0
    for level in range(len(AGES)):
        number, latest = ring.cursors[level], tick - AGES[level]
        while number < ring.head and count < len(due):
            slot = uint64(number & (len(flows.flows) - 1))
            if flows.born[slot] > latest and number >= ring.floor:
                break
            due[count] = number
            count += flows.fresh[slot]
            flows.fresh[slot] = False
            number += 1
        ring.cursors[level] = number
    return count
