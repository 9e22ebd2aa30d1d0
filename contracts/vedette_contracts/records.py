"""A row is one report on one flow: whose it is, what it added, and its features."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

import numpy as np

SECOND = 1_000_000_000
TICK = SECOND // 4
LATEST_TIME = 1 << 62

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132
PROTOCOL_NAMES: dict[int | None, str] = {ICMP: "icmp", TCP: "tcp", UDP: "udp", ICMP6: "ipv6-icmp", SCTP: "sctp"}
# Stands for the protocol of fragments whose first part, and so whose ports, were not seen.
FRAGMENT = 44
# An ICMP request and its reply carry each other's type as ports, as in a Community ID.
ICMP_REPLIES = {
    ICMP: {8: 0, 10: 9, 13: 14, 15: 16, 17: 18},
    ICMP6: {128: 129, 130: 131, 133: 134, 135: 136, 139: 140, 144: 145},
}

# An address is two 64-bit halves. IPv4 is mapped into ::ffff:0:0/96.
IPV4_PREFIX = 0xFFFF << 32
Address = IPv4Address | IPv6Address
# Both halves as one number.
Host = int


class Added(NamedTuple):
    """What is new since the flow's last row. A thinned row also carries what the rows it stands for added."""

    rows: int
    flows: int
    answered: int
    requests: int
    ports: int
    pairs: int
    client_packets: int
    server_packets: int
    client_bytes: int
    server_bytes: int


ROW = np.dtype(
    [
        # The sensor's own time, which never runs backwards. Deadlines use it; people read start and end.
        ("clock", "i8"),
        ("flow", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        # When the service and the pair last woke from a minute's silence.
        ("service_since", "i8"),
        ("pair_since", "i8"),
        ("client_high", "i8"),
        ("client_low", "i8"),
        ("server_high", "i8"),
        ("server_low", "i8"),
        ("client_port", "u2"),
        ("server_port", "u2"),
        ("protocol", "u1"),
        ("added", "i8", len(Added._fields)),
        # The sensor's time minus the stamps'. It is 0 until a clock is set, and in what release 0.1 stored.
        ("offset", "i8"),
    ],
    align=True,
)


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray
    features: np.ndarray
    clock: int  # every row up to this time is in this batch or an earlier one

    def parts(self, size: int) -> Iterator["Batch"]:
        for start in range(0, len(self.rows), size):
            rows, last = self.rows[start : start + size], start + size >= len(self.rows)
            yield Batch(rows, self.features[start : start + size], self.clock if last else int(rows["clock"][-1]))

    def only(self, chosen: np.ndarray | slice) -> "Batch":
        return Batch(self.rows[chosen], self.features[chosen], self.clock)


def concatenated(parts: list[Batch]) -> Batch:
    rows, features = np.concatenate([one.rows for one in parts]), np.concatenate([one.features for one in parts])
    return Batch(rows, features, max(one.clock for one in parts))


def in_order(parts: list[Batch]) -> Batch | None:
    """All their rows as one batch, by the sensor's clock."""
    if not any(len(part.rows) for part in parts):
        return None
    whole = concatenated(parts)
    return whole.only(np.argsort(whole.rows["clock"], kind="stable"))


def joined(high: int, low: int) -> Host:
    return (high % 2**64) << 64 | low % 2**64


def host_address(host: Host) -> Address:
    whole = IPv6Address(host)
    return whole.ipv4_mapped or whole


def address(high: int, low: int) -> Address:
    return host_address(joined(high, low))


def host_number(ip: Address) -> Host:
    return joined(*halves(ip))


def halves(ip: Address) -> tuple[int, int]:
    if ip.version == 4:
        return 0, IPV4_PREFIX | int(ip)
    return int.from_bytes(ip.packed[:8], signed=True), int.from_bytes(ip.packed[8:], signed=True)
