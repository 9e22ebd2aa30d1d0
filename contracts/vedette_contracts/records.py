"""A row is one report on one flow: whose it is, what it added, and its features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

import numpy as np

from vedette_contracts.features import COLUMN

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
    """What is new since the flow's last row. A thinned row has the amounts and times of all that it stands for."""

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


class Totals(NamedTuple):
    """All that a service or a pair has had in its present spell."""

    flows: int
    answered: int
    requests: int
    ports: int
    source_packets: int
    destination_packets: int
    source_bytes: int
    destination_bytes: int


# Where `Added` has each of the totals.
TOTALLED = tuple(place for place, name in enumerate(Added._fields) if name not in ("rows", "pairs"))
SIDES_SWAPPED = [place ^ (place >= Added._fields.index("client_packets")) for place in range(len(Added._fields))]
# What a thinned row may not share with the rows that it stands for.
OTHER_SOURCES, OTHER_DESTINATIONS, OTHER_PORTS = 1, 2, 4

ROW = np.dtype(
    [
        # The sensor's own time, which never runs backwards. Deadlines use it; people read start and end.
        ("clock", "i8"),
        ("flow", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        # When the present spells of the service and the pair began.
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
        # The fields from here on are 0 in rows that were stored before they were added.
        ("offset", "i8"),  # the sensor's time minus the stamps'
        # The last packet that the totals hold, or 0 if there are none.
        ("service_until", "i8"),
        ("pair_until", "i8"),
        ("service_totals", "i8", len(Totals._fields)),
        ("pair_totals", "i8", len(Totals._fields)),
        ("mixed", "u1"),
    ],
    align=True,
)
# NumPy copies records field by field, which takes ten times as long as copying their bytes.
OPAQUE = np.dtype(f"V{ROW.itemsize}")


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
        return Batch(self.rows.view(OPAQUE)[chosen].view(ROW), self.features[chosen], self.clock)


def concatenated(parts: Sequence[Batch]) -> Batch:
    rows = np.concatenate([one.rows.view(OPAQUE) for one in parts]).view(ROW)
    features = np.concatenate([one.features for one in parts])
    return Batch(rows, features, max(one.clock for one in parts))


def in_order(parts: list[Batch]) -> Batch | None:
    """All their rows as one batch, by the sensor's clock."""
    if not any(len(part.rows) for part in parts):
        return None
    whole = concatenated(parts)
    return whole.only(np.argsort(whole.rows["clock"], kind="stable"))


def from_attackers_side(batch: Batch) -> np.ndarray:
    """Its rows, with whoever acted in the client's place. Replies that nobody asked for are their sender's doing."""
    if not len(unasked := np.flatnonzero(batch.features[:, COLUMN["unsolicited"]])):
        return batch.rows
    rows = batch.rows.view(OPAQUE).copy().view(ROW)
    for part in ("high", "low", "port"):
        client, server = rows[f"client_{part}"], rows[f"server_{part}"]
        client[unasked], server[unasked] = server[unasked], client[unasked]
    rows["added"][unasked] = rows["added"][unasked][:, SIDES_SWAPPED]
    return rows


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
