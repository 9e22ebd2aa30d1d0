"""Writes a trace as a capture file. Its frames are built anew from what the sensor reads of each packet."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from lab.traces import ENDS, is_ipv4
from vedette_contracts.records import FRAGMENT, ICMP_REPLIES, SECOND, TCP, UDP

PACKETS_PER_WRITE = 20_000
ETHERNET, TRANSPORT, GRE = 14, 20, 47
IPV4 = np.dtype(
    [("version", ">u2"), ("length", ">u2"), ("id", ">u2"), ("fragment", ">u2"), ("hops", "u1"), ("protocol", "u1"),
     ("checksum", ">u2"), ("source", ">u4"), ("destination", ">u4")]
)  # fmt: skip
IPV6 = np.dtype(
    [("version", ">u4"), ("length", ">u2"), ("protocol", "u1"), ("hops", "u1"), ("source", ">i8", 2),
     ("destination", ">i8", 2)]
)  # fmt: skip


class Form(NamedTuple):
    """By default a pcap of headers alone."""

    pcapng: bool = False
    payload: bool = False  # zeros
    tunnel: bool = False  # GRE, between two routers

    @property
    def file_header(self) -> bytes:
        """Little-endian, microseconds and Ethernet."""
        snap_length = 65_535 if self.payload else 128
        section, interface = [0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 2**32 - 1, 2**32 - 1, 28], [1, 20, 1, snap_length, 20]
        return np.array(
            section + interface if self.pcapng else [0xA1B2C3D4, 0x40002, 0, 0, snap_length, 1], "<u4"
        ).tobytes()


HEADERS = Form()


def transport_headers(trace: np.ndarray) -> np.ndarray:
    protocol, source, destination = trace["protocol"], trace["source_port"], trace["destination_port"]
    words = np.zeros((len(trace), TRANSPORT // 4), ">u4")
    words[:, 0] = source.astype(np.uint32) << 16 | destination
    for number, replies in ICMP_REPLIES.items():
        icmp = np.flatnonzero(protocol == number)
        code = np.where(np.isin(source[icmp], [*replies, *replies.values()]), 0, destination[icmp])
        words[icmp, 0] = (source[icmp].astype(np.uint32) << 8 | code) << 16
    tcp = protocol == TCP
    words[:, 1] = np.where(tcp, trace["sequence"], (protocol == UDP) * (trace["payload"] + 8) << 16)
    words[:, 2] = trace["acknowledged"]
    words[:, 3] = 0x5000FFFF | trace["flags"].astype(np.uint32) << 16
    return words.view(np.uint8)


def ip_headers(trace: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    later, protocol = trace["later_fragment"], trace["protocol"]
    ipv4 = np.zeros(len(trace), IPV4)
    ipv4["version"], ipv4["length"], ipv4["hops"] = 0x4500, size + IPV4.itemsize, 64
    ipv4["protocol"] = np.where(protocol == FRAGMENT, UDP, protocol)
    ipv4["id"] = trace["source_port"] * 31 + trace["destination_port"]
    ipv4["fragment"] = np.where(later, 185, 0x2000 * (protocol != TCP) * np.roll(later, -1))
    ipv6 = np.zeros(len(trace), IPV6)
    ipv6["version"], ipv6["length"], ipv6["protocol"], ipv6["hops"] = 6 << 28, size, protocol, 64
    for end in ENDS:
        ipv4[end] = trace[f"{end}_low"] & 0xFFFFFFFF
        ipv6[end][:, 0], ipv6[end][:, 1] = trace[f"{end}_high"], trace[f"{end}_low"]
    return ipv4[:, None], ipv6[:, None]


def write_packets(trace: np.ndarray, file: BinaryIO, form: Form = HEADERS) -> None:
    trace = trace[is_ipv4(trace) | ~trace["later_fragment"]]
    four, number = is_ipv4(trace), len(trace)
    header = np.where(trace["later_fragment"], 0, np.where(trace["protocol"] == TCP, TRANSPORT, 8))
    size = np.minimum(header + trace["payload"], 65_000)
    ip, kind = np.where(four, IPV4.itemsize, IPV6.itemsize), np.where(four, 0x0800, 0x86DD)

    ethernet = np.zeros((number, ETHERNET // 2), ">u2")
    ethernet[:, [0, 2, 3, 5]], ethernet[:, 6] = (0x200, 1, 0x200, 2), 0x0800 if form.tunnel else kind
    tunnel = np.tile(
        np.array([0x4500, 0, 0, 0, 64 << 8 | GRE, 0, 0xC000, 0x201, 0xC000, 0x202, 0, 0], ">u2"), (number, 1)
    )
    tunnel[:, 1], tunnel[:, -1] = 24 + ip + size, kind
    link = ETHERNET + 24 * form.tunnel + ip
    stored, microseconds = link + (size if form.payload else header), trace["time"] // 1000
    padding, block = -stored % 4 * form.pcapng, 32 + stored + -stored % 4
    if form.pcapng:
        words = [6 + 0 * block, block, 0 * block, microseconds >> 32, microseconds]
    else:
        words = [trace["time"] // SECOND, microseconds % 10**6]
    zeros, (ipv4, ipv6) = stored - link - header + padding, ip_headers(trace, size)
    # Every record is laid out with all the parts, and the bytes that it does not use are then dropped.
    parts = [
        (np.stack([*words, stored, link + size], axis=1).astype("<u4"), 4 * len(words) + 8),
        (ethernet, ETHERNET),
        (tunnel, 24 * form.tunnel),
        (ipv4, ip * four),
        (ipv6, ip * ~four),
        (transport_headers(trace), header),
        (np.zeros((number, zeros.max(initial=0)), np.uint8), zeros),
        (block.astype("<u4")[:, None], 4 * form.pcapng),
    ]
    columns = [(part.view(np.uint8), np.broadcast_to(used, number)) for part, used in parts if np.any(used)]
    if number:
        used = np.concatenate([np.arange(part.shape[1]) < length[:, None] for part, length in columns], axis=1)
        file.write(np.concatenate([part for part, _ in columns], axis=1)[used].data)


def stream(traces: Iterable[np.ndarray], file: BinaryIO, form: Form = HEADERS) -> None:
    file.write(form.file_header)
    for trace in traces:
        for start in range(0, len(trace), PACKETS_PER_WRITE):
            write_packets(trace[start : start + PACKETS_PER_WRITE], file, form)


def write(trace: np.ndarray, path: Path, form: Form = HEADERS) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        stream([trace], file, form)
