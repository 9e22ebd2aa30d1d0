"""Walks the packet records of pcap and pcapng, and decodes them."""

import numpy as np
from numba import uint64

from vedette_contracts.records import LATEST_TIME, SECOND
from vedette_runtime.kernels import Record, inlined, kernel
from vedette_sensor.decode.frames import decode
from vedette_sensor.decode.octets import big16, big32, little16, little32
from vedette_sensor.decode.packets import DECODED, UNSUPPORTED_LINK_TYPE

LARGEST_PACKET = 1 << 20
LARGEST_BLOCK = 16 << 20
# The last second that pcap can express, in 2106.
LATEST_STAMP = SECOND << 32

# For each magic number: time units in a second, and the size of a record's header.
PCAP_MAGICS = {0xA1B2C3D4: (10**6, 16), 0xA1B23C4D: (10**9, 16), 0xA1B2CD34: (10**6, 24)}
MAGICS = (*PCAP_MAGICS, *(int.from_bytes(magic.to_bytes(4), "little") for magic in PCAP_MAGICS))
# Version 2.4, as a word, in each pairing of byte orders.
VERSIONS = (0x40002, 0x20004, 0x4000200, 0x2000400)
SECTION_BLOCK, INTERFACE_BLOCK, OLD_PACKET_BLOCK, SIMPLE_BLOCK, PACKET_BLOCK = 0x0A0D0D0A, 1, 2, 3, 6

INTERFACE = np.dtype(
    [("link_type", "i8"), ("snap_length", "i8"), ("unit", "f8"), ("whole_unit", "i8"), ("epoch", "i8")]
)
WALK = np.dtype(
    [
        ("at", "i8"),
        ("end", "i8"),
        ("record_header", "i8"),  # zero in pcapng
        ("time", "i8"),
        ("unsupported_link_type", "i8"),
        ("big_endian", "?"),
    ],
    align=True,
)


def new_interface(link_type: int, snap_length: int, units: int, epoch: int = 0) -> np.ndarray:
    """`units` of its timestamps make a second."""
    return np.array([(link_type, snap_length, SECOND / units, SECOND // units, epoch)], INTERFACE)


# Why a walk stopped
PACKETS_FULL, NEEDS_BYTES, AT_HEADER, DAMAGED, LONG_PACKET, LONG_BLOCK = range(6)
LIMITS = {LONG_PACKET: f"{LARGEST_PACKET >> 20} MB for a packet", LONG_BLOCK: f"{LARGEST_BLOCK >> 20} MB for a block"}


@inlined
def word(data: np.ndarray, at: int, walk: Record) -> int:
    return big32(data, at) if walk.big_endian else little32(data, at)


@inlined
def nanoseconds(count: int, interface: Record) -> int:
    estimate = count * interface.unit
    if not 0 <= estimate < LATEST_TIME:
        return 0
    return count * interface.whole_unit if interface.whole_unit == interface.unit else int(estimate)


@kernel
def walk_records(
    data: np.ndarray,
    walks: np.ndarray,
    interfaces: np.ndarray,
    packets: np.ndarray,
    count: int,
    outcomes: np.ndarray,
    first_fragments: np.ndarray,
) -> tuple[int, int]:
    """Fill `packets` from `count` on. Return the new count and why the walk stopped. `outcomes` counts skips."""
    walk = walks[0]
    while count < len(packets):
        at = walk.at
        if at + 12 > walk.end:
            return count, NEEDS_BYTES
        first, second = word(data, at, walk), word(data, at + 4, walk)
        if first == SECTION_BLOCK or (second in VERSIONS and first in MAGICS):
            return count, AT_HEADER  # files joined with cat have one in the middle
        if walk.record_header:
            stored = word(data, at + 8, walk)
            frame, size = at + walk.record_header, walk.record_header + stored
            if stored > LARGEST_PACKET:
                return count, LONG_PACKET
            if at + size > walk.end:
                return count, NEEDS_BYTES
            interface, length = interfaces[0], word(data, at + 12, walk)
            if not length and not stored:
                return count, DAMAGED  # zeros, as a crash leaves them
            walk.time = first * SECOND + second * interface.whole_unit
        else:
            size = second
            if size < 12 or size % 4:
                return count, DAMAGED
            if size > LARGEST_BLOCK:
                return count, LONG_BLOCK
            if at + size > walk.end:
                return count, NEEDS_BYTES
            if word(data, at + size - 4, walk) != size:
                return count, DAMAGED
            if first == INTERFACE_BLOCK:
                return count, AT_HEADER
            if first in (PACKET_BLOCK, OLD_PACKET_BLOCK):
                number = word(data, at + 8, walk)
                if first == OLD_PACKET_BLOCK:
                    number = big16(data, at + 8) if walk.big_endian else little16(data, at + 8)
                if size < 32 or number >= len(interfaces) or word(data, at + 20, walk) > size - 32:
                    return count, DAMAGED
                interface, frame = interfaces[number], at + 28
                stored, length = word(data, at + 20, walk), word(data, at + 24, walk)
                stamp = word(data, at + 12, walk) << 32 | word(data, at + 16, walk)
                walk.time = min(max(nanoseconds(stamp, interface) + interface.epoch, 0), LATEST_STAMP)
            elif first == SIMPLE_BLOCK:  # it has no time, and takes the last one seen
                if size < 16 or not len(interfaces):
                    return count, DAMAGED
                interface, frame, length = interfaces[0], at + 12, word(data, at + 8, walk)
                stored = min(length, size - 16, interface.snap_length or length)
            else:
                walk.at = at + size
                continue
        packet = packets[uint64(count)]
        packet.time = walk.time
        outcome = decode(data, frame, stored, length, interface.link_type, packet, first_fragments)
        if outcome == UNSUPPORTED_LINK_TYPE:
            walk.unsupported_link_type = interface.link_type
        outcomes[uint64(outcome)] += 1
        count += outcome == DECODED
        walk.at = at + size
    return count, PACKETS_FULL
