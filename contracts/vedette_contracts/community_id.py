"""Community ID version 1, the flow hash that Zeek, Suricata and Wireshark share."""

import base64
import hashlib
import struct

from vedette_contracts.records import ICMP_REPLIES, SCTP, TCP, UDP, Address


def community_id(protocol: int, source: Address, source_port: int, destination: Address, destination_port: int) -> str:
    """For ICMP the ports are the type, and the partner type or else the code."""
    ends = [(source.packed, source_port), (destination.packed, destination_port)]
    pairs = ICMP_REPLIES.get(protocol)
    if pairs is None or source_port in (*pairs, *pairs.values()):
        ends.sort()
    (first, first_port), (second, second_port) = ends
    hashed = b"\0\0" + first + second + bytes([protocol, 0])
    if pairs or protocol in (TCP, UDP, SCTP):
        hashed += struct.pack("!HH", first_port, second_port)
    return "1:" + base64.b64encode(hashlib.sha1(hashed, usedforsecurity=False).digest()).decode()
