"""A trace is a whole capture as an array of the sensor's packets. This reads, joins and moves them."""

from ipaddress import ip_address
from pathlib import Path

import numpy as np

from vedette_contracts.records import IPV4_PREFIX, halves
from vedette_sensor.decode.packets import PACKET
from vedette_sensor.inputs.capture import Capture

ENDS = ("source", "destination")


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
