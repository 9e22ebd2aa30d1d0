"""A trace is a whole capture as an array of the sensor's packets. This reads, joins and writes them."""

from ipaddress import ip_address
from pathlib import Path
from typing import BinaryIO

import numpy as np

from vedette_contracts.rows import FRAGMENT, ICMP_REPLIES, IPV4_PREFIX, SECOND, TCP, UDP, halves
from vedette_sensor.capture import Capture
from vedette_sensor.packets import PACKET

ENDS = ("source", "destination")
# Little-endian, microseconds, Ethernet, and a snap length of 128.
FILE_HEADER = np.array([0xA1B2C3D4, 0x40002, 0, 0, 128, 1], "<u4").tobytes()
PACKETS_PER_WRITE = 200_000
RECORD, ETHERNET, TRANSPORT = 16, 14, 20
IPV4 = np.dtype(
    [("version", ">u2"), ("length", ">u2"), ("id", ">u2"), ("fragment", ">u2"), ("hops", "u1"), ("protocol", "u1"),
     ("checksum", ">u2"), ("source", ">u4"), ("destination", ">u4")]
)  # fmt: skip
IPV6 = np.dtype(
    [("version", ">u4"), ("length", ">u2"), ("protocol", "u1"), ("hops", "u1"), ("source", ">i8", 2),
     ("destination", ">i8", 2)]
)  # fmt: skip


def read(path: Path) -> np.ndarray:
    return np.concatenate([np.empty(0, PACKET), *(packets.copy() for packets in Capture(path))], dtype=PACKET)


def merged(*traces: np.ndarray) -> np.ndarray:
    trace = np.concatenate(traces, dtype=PACKET)
    return trace[np.argsort(trace["time"], kind="stable")]


def is_ipv4(trace: np.ndarray) -> np.ndarray:
    return np.asarray((trace["source_high"] == 0) & (trace["source_low"] >> 32 == IPV4_PREFIX >> 32))


def streams(trace: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each packet's conversation, numbered from 0, and whether it goes the way that the first one went."""
    source, destination = ((trace[f"{end}_low"] * 65_537 + trace[f"{end}_port"]) * 0x2545F4914F6CDD1D for end in ENDS)
    keys = (source ^ source >> 29) + (destination ^ destination >> 29) + trace["protocol"]
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return numbers, source == source[first][numbers]


def rename(trace: np.ndarray, old: str, new: str) -> None:
    old_high, old_low = halves(ip_address(old))
    for end in ENDS:
        chosen = (trace[f"{end}_high"] == old_high) & (trace[f"{end}_low"] == old_low)
        trace[f"{end}_high"][chosen], trace[f"{end}_low"][chosen] = halves(ip_address(new))


def relocate(trace: np.ndarray, network: int, keep: str | None = None) -> None:
    """Move the lab's addresses, all but one, to the ranges numbered `network`: 1 to 2,000."""
    four, kept = is_ipv4(trace), halves(ip_address(keep or "::"))
    for end in ENDS:
        moves = (trace[f"{end}_high"] != kept[0]) | (trace[f"{end}_low"] != kept[1])
        trace[f"{end}_low"] += (moves & four) * (20 * network << 16)
        trace[f"{end}_high"] += (moves & ~four) * network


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


def write_packets(trace: np.ndarray, file: BinaryIO) -> None:
    """Header-only pcap records, built anew from what the sensor reads of each packet."""
    trace = trace[is_ipv4(trace) | ~trace["later_fragment"]]
    four, later, protocol = is_ipv4(trace), trace["later_fragment"], trace["protocol"]
    header = np.where(later, 0, np.where(protocol == TCP, TRANSPORT, 8))
    size = np.minimum(header + trace["payload"], 65_000)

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

    link = ETHERNET + np.where(four, IPV4.itemsize, IPV6.itemsize)
    record = np.stack([trace["time"] // SECOND, trace["time"] % SECOND // 1000, link + header, link + size], axis=1)
    ethernet = np.zeros((len(trace), ETHERNET // 2), ">u2")
    ethernet[:, [0, 2, 3, 5]], ethernet[:, 6] = (0x200, 1, 0x200, 2), np.where(four, 0x0800, 0x86DD)
    # Every record is laid out with both IP headers, and the bytes that it does not use are then dropped.
    parts = [record.astype("<u4"), ethernet, ipv4[:, None], ipv6[:, None], transport_headers(trace)]
    table = np.concatenate([part.view(np.uint8) for part in parts], axis=1)
    used = np.ones(table.shape, bool)
    at = RECORD + ETHERNET + IPV4.itemsize
    used[:, RECORD + ETHERNET : at], used[:, at : at + IPV6.itemsize] = four[:, None], ~four[:, None]
    used[:, -TRANSPORT:] = np.arange(TRANSPORT) < header[:, None]
    file.write(table[used].data)


def write(trace: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(FILE_HEADER)
        for start in range(0, len(trace), PACKETS_PER_WRITE):
            write_packets(trace[start : start + PACKETS_PER_WRITE], file)
