"""Turns one frame into one packet. Checksums are ignored and payload is never read."""

import numpy as np

from vedette_contracts.records import FRAGMENT, ICMP, ICMP6, ICMP_REPLIES, IPV4_PREFIX, SCTP, TCP, UDP
from vedette_runtime.hashing import mix
from vedette_runtime.kernels import Record, inlined
from vedette_sensor.decode.links import IPV4, IPV6, first_layer, next_layer, tunnelled
from vedette_sensor.decode.octets import big16, big32, big64, byte
from vedette_sensor.decode.packets import (
    CUT_INSIDE_HEADERS,
    DECODED,
    ICMP_ERROR,
    ICMP_REPLY,
    MALFORMED,
    NESTED_TOO_DEEP,
)

MOST_LAYERS = 32
AUTHENTICATION_HEADER = 51
EXTENSION_HEADERS = (0, 43, FRAGMENT, AUTHENTICATION_HEADER, 60)
# Only a datagram's first fragment has ports. They are remembered here for the rest.
FIRST_FRAGMENT = np.dtype(
    [("key", "i8"), ("source_port", "u2"), ("destination_port", "u2"), ("protocol", "u1"), ("flags", "u1")],
    align=True,
)
FIRST_FRAGMENTS = 4096


def icmp_types() -> np.ndarray:
    """For each version and type: the partner type, or -1, and the message's role."""
    table = np.zeros((2, 256, 2), np.int16)
    table[..., 0] = -1
    for version, protocol in enumerate((ICMP, ICMP6)):
        for request, reply in ICMP_REPLIES[protocol].items():
            table[version, request] = reply, 0
            table[version, reply] = request, ICMP_REPLY
    table[0, [3, 4, 5, 11, 12], 1] = ICMP_ERROR
    table[1, 1:5, 1] = ICMP_ERROR
    return table


ICMP_TYPES = icmp_types()


@inlined
def transport(data: np.ndarray, at: int, end: int, size: int, protocol: int, more: bool, packet: Record) -> int:
    """Fill in the transport fields, or leave the packet untouched and say why."""
    ports = flags = header = 0
    if protocol == TCP and not (more and size < 20):  # scanners split the header across fragments
        if at + 14 > end:
            return CUT_INSIDE_HEADERS
        ports, header, flags = big32(data, at), byte(data, at + 12) >> 4 << 2, byte(data, at + 13)
        if header < 20 or size < 20:
            return MALFORMED
        packet.sequence = big32(data, at + 4)
        packet.acknowledged = big32(data, at + 8)
    elif protocol in (UDP, TCP, SCTP, ICMP, ICMP6):
        if at + 4 > end:
            return CUT_INSIDE_HEADERS
        if size < 4:
            return MALFORMED
        ports, header = big32(data, at), 8 if protocol != TCP else size
        if protocol in (ICMP, ICMP6):
            kind, version = byte(data, at), int(protocol == ICMP6)
            partner, flags = ICMP_TYPES[version, kind, 0], ICMP_TYPES[version, kind, 1]
            ports = kind << 16 | (partner if partner >= 0 else byte(data, at + 1))
    packet.source_port = ports >> 16
    packet.destination_port = ports & 0xFFFF
    packet.protocol = protocol
    packet.flags = flags
    packet.payload = max(size - header, 0)
    return DECODED


@inlined
def follow_fragments(packet: Record, identity: int, first_fragments: np.ndarray) -> None:
    key = mix(mix(mix(identity, packet.source_high), packet.source_low), packet.destination_low)
    first = first_fragments[key & (FIRST_FRAGMENTS - 1)]
    if not packet.later_fragment:
        first.key, first.protocol, first.flags = key, packet.protocol, packet.flags
        first.source_port, first.destination_port = packet.source_port, packet.destination_port
    elif first.key == key:
        packet.protocol, packet.flags = first.protocol, first.flags
        packet.source_port, packet.destination_port = first.source_port, first.destination_port


# Where the transport starts, its protocol, the datagram's stated length or 0, and for a fragment:
# its identity, its offset, and whether more follow.
Header = tuple[int, int, int, int, int, int]


@inlined
def ipv4_header(data: np.ndarray, ip: int) -> Header:
    at, protocol, fragment = ip + (byte(data, ip) & 15) * 4, byte(data, ip + 9), big16(data, ip + 6)
    return at, protocol, big16(data, ip + 2), protocol << 16 | big16(data, ip + 4), fragment & 0x1FFF, fragment & 0x2000


@inlined
def ipv6_header(data: np.ndarray, ip: int, end: int) -> Header:
    at, protocol, stated = ip + 40, byte(data, ip + 6), big16(data, ip + 4)
    fragment = identity = 0
    while protocol in EXTENSION_HEADERS and fragment < 8 and at + 8 <= end:
        size = 8 + byte(data, at + 1) * (4 if protocol == AUTHENTICATION_HEADER else 8)
        if protocol == FRAGMENT:
            size, fragment, identity = 8, big16(data, at + 2), big32(data, at + 4)
        protocol = byte(data, at)
        at += size
    return at, protocol, stated + 40 if stated else 0, identity, fragment >> 3, fragment & 1


@inlined
def internet(
    data: np.ndarray, ip: int, end: int, wire_end: int, six: bool, packet: Record, first_fragments: np.ndarray
) -> int:
    """Decode an IP header and its transport. Return where that starts, or a negative skip reason."""
    if ip + (40 if six else 20) > end:
        return -CUT_INSIDE_HEADERS
    if byte(data, ip) >> 4 != (6 if six else 4):
        return -MALFORMED
    at, protocol, stated, identity, offset, more = ipv6_header(data, ip, end) if six else ipv4_header(data, ip)
    if six and protocol in EXTENSION_HEADERS and not offset:
        return -CUT_INSIDE_HEADERS
    stop = ip + stated if stated else wire_end  # segmentation offload and jumbograms state no length
    if at < ip + 20 or stop < at:
        return -MALFORMED
    skip = transport(data, at, end, stop - at, FRAGMENT if offset else protocol, more != 0, packet)
    if skip:
        return -skip
    if six:
        packet.source_high, packet.source_low = big64(data, ip + 8), big64(data, ip + 16)
        packet.destination_high, packet.destination_low = big64(data, ip + 24), big64(data, ip + 32)
    else:
        packet.source_high, packet.source_low = 0, IPV4_PREFIX | big32(data, ip + 12)
        packet.destination_high, packet.destination_low = 0, IPV4_PREFIX | big32(data, ip + 16)
    packet.later_fragment = offset != 0
    if offset or more:
        follow_fragments(packet, identity, first_fragments)
    return at


@inlined
def decode(
    data: np.ndarray, at: int, stored: int, length: int, link_type: int, packet: Record, first_fragments: np.ndarray
) -> int:
    """The innermost IP packet that decodes is the result, so a tunnel that we cannot open is still a flow."""
    end, wire_end = at + stored, at + max(stored, length)
    packet.length = max(stored, length)
    layer, at = first_layer(data, at, end, link_type)
    found = False
    for _ in range(MOST_LAYERS):
        if layer in (IPV4, IPV6):
            at = internet(data, at, end, wire_end, layer == IPV6, packet, first_fragments)
            if at < 0:
                return DECODED if found else -at
            if packet.protocol == TCP or packet.later_fragment:
                return DECODED
            found = True
            layer, at = tunnelled(data, at, end, packet)
        elif layer < 0:
            return DECODED if found else -layer
        else:
            layer, at = next_layer(data, at, end, layer)
    return NESTED_TOO_DEEP
