"""Steps over link layers and tunnel headers.

Each step returns the next layer, as an EtherType, and where it starts. A negative layer is a skip reason.
"""

import numpy as np

from vedette_contracts.records import UDP
from vedette_runtime.kernels import Record, inlined
from vedette_sensor.decode.octets import big16, byte, little16, little32
from vedette_sensor.decode.packets import CUT_INSIDE_HEADERS, ENCRYPTED_LINK, MALFORMED, NOT_IP, UNSUPPORTED_LINK_TYPE

IPV4, IPV6, ETHERNET, PPP, MPLS, PPPOE = 0x0800, 0x86DD, 0x6558, 0x880B, 0x8847, 0x8864
VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
ERSPAN_II, ERSPAN_III = 0x88BE, 0x22EB
# Layers with no EtherType get numbers beyond 16 bits.
ANY_IP, SNAP, WIFI = 0x10000, 0x10001, 0x10002
CUT, OTHER = -CUT_INSIDE_HEADERS, -NOT_IP

Step = tuple[int, int]


@inlined
def first_layer(data: np.ndarray, at: int, end: int, link_type: int) -> Step:
    """Link types are those of tcpdump.org/linktypes.html."""
    if link_type == 1:
        return ETHERNET, at
    if link_type in (101, 12, 14, 228, 229):  # raw IP
        return ANY_IP, at
    if link_type in (0, 108):  # BSD loopback, whose family numbers differ by system
        return ANY_IP, at + 4
    if link_type == 113:  # Linux cooked
        return (big16(data, at + 14) if at + 16 <= end else CUT), at + 16
    if link_type == 276:  # Linux cooked, version 2
        return (big16(data, at) if at + 20 <= end else CUT), at + 20
    if link_type in (9, 50):
        return PPP, at
    if link_type == 51:
        return PPPOE, at
    if link_type == 104:  # Cisco HDLC
        return (big16(data, at + 2) if at + 4 <= end else CUT), at + 4
    if link_type == 105:
        return WIFI, at
    if link_type == 127:
        return radiotap(data, at, end)
    if link_type == 239:
        return nflog(data, at, end)
    return -UNSUPPORTED_LINK_TYPE, at


@inlined
def radiotap(data: np.ndarray, at: int, end: int) -> Step:
    return (WIFI, at + little16(data, at + 2)) if at + 4 <= end else (CUT, at)


@inlined
def nflog(data: np.ndarray, at: int, end: int) -> Step:
    at += 4
    while at + 4 <= end:
        # Attributes are in the writer's byte order. Their types are small, which shows it.
        word = little32(data, at)
        swapped = word >> 16 & 0xFF == 0
        length, kind = (big16(data, at), word >> 24) if swapped else (word & 0xFFFF, word >> 16)
        if kind == 9:
            return ANY_IP, at + 4
        if length < 4:
            return -MALFORMED, at
        at += (length + 3) & ~3
    return OTHER, at


@inlined
def wifi(data: np.ndarray, at: int, end: int) -> Step:
    if at + 2 > end:
        return CUT, at
    kind, flags = byte(data, at), byte(data, at + 1)
    if kind & 0x4C != 0x08:  # not a data frame, or one with no body
        return OTHER, at
    if flags & 0x40:
        return -ENCRYPTED_LINK, at
    length = 30 if flags & 3 == 3 else 24
    if kind & 0x80:  # QoS, perhaps with HT control
        length += 6 if flags & 0x80 else 2
    if length & 2 and at + length + 2 <= end and big16(data, at + length) != 0xAAAA:
        length += 2  # some drivers pad the header to four bytes
    return SNAP, at + length


@inlined
def ppp(data: np.ndarray, at: int, end: int) -> Step:
    if at + 4 > end:
        return CUT, at
    if big16(data, at) == 0xFF03:
        at += 2
    width = 1 if byte(data, at) & 1 else 2
    protocol = byte(data, at) if width == 1 else big16(data, at)
    if protocol in (0x21, 0x57):
        return ANY_IP, at + width
    return (MPLS if protocol in (0x281, 0x283) else OTHER), at + width


@inlined
def next_layer(data: np.ndarray, at: int, end: int, layer: int) -> Step:
    if layer == ETHERNET:
        return (big16(data, at + 12) if at + 14 <= end else CUT), at + 14
    if layer in VLAN_TAGS:
        return (big16(data, at + 2) if at + 4 <= end else CUT), at + 4
    if layer == ANY_IP:
        if at >= end:
            return CUT, at
        version = byte(data, at) >> 4
        return (IPV4 if version == 4 else IPV6 if version == 6 else OTHER), at
    if layer in (MPLS, MPLS + 1):
        if at + 5 > end:
            return CUT, at
        if not byte(data, at + 2) & 1:
            return MPLS, at + 4
        # A pseudowire's control word starts with a zero nibble.
        return (ETHERNET, at + 8) if byte(data, at + 4) >> 4 == 0 else (ANY_IP, at + 4)
    if layer == PPPOE:
        return PPP, at + 6
    if layer == PPP:
        return ppp(data, at, end)
    if layer == WIFI:
        return wifi(data, at, end)
    if layer == SNAP or layer <= 1500:  # an 802.3 length stands in place of an EtherType
        return (big16(data, at + 6) if at + 8 <= end and big16(data, at) == 0xAAAA else OTHER), at + 8
    return OTHER, at


@inlined
def gre(data: np.ndarray, at: int, end: int) -> Step:
    if at + 4 > end:
        return CUT, at
    flags, layer = big16(data, at), big16(data, at + 2)
    sequenced = flags >> 12 & 1
    at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + sequenced + (flags >> 7 & 1))
    if layer == ERSPAN_II:  # type I has neither a sequence number nor a header
        return ETHERNET, at + 8 * sequenced
    if layer == ERSPAN_III:
        return (ETHERNET, at + 12 + 8 * (byte(data, at + 11) & 1)) if at + 12 <= end else (CUT, at)
    return layer, at


@inlined
def gtp(data: np.ndarray, at: int, end: int) -> Step:
    flags = byte(data, at)
    if flags >> 4 != 3 or byte(data, at + 1) != 255:
        return OTHER, at
    at += 12 if flags & 7 else 8
    while flags & 4 and at < end and byte(data, at - 1) and byte(data, at):
        at += 4 * byte(data, at)
    return ANY_IP, at


@inlined
def tunnelled(data: np.ndarray, at: int, end: int, packet: Record) -> Step:
    """What the packet carries, given where its transport header starts."""
    if packet.protocol == UDP and at + 16 <= end:
        at += 8
        if packet.destination_port in (4789, 8472) and byte(data, at) & 8:  # VXLAN
            return ETHERNET, at + 8
        if packet.destination_port == 6081 and byte(data, at) >> 6 == 0:  # Geneve
            return big16(data, at + 2), at + 8 + 4 * (byte(data, at) & 63)
        if packet.destination_port == 2152 or packet.source_port == 2152:
            return gtp(data, at, end)
    elif packet.protocol in (4, 41):
        return ANY_IP, at
    elif packet.protocol == 47:
        return gre(data, at, end)
    return OTHER, at
