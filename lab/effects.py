"""Ways in which the same traffic looks different on another network. Each returns a new trace."""

from ipaddress import ip_network

import numba
import numpy as np

from lab.traces import ENDS, merged, streams
from vedette_contracts.records import SECOND, TCP, UDP, halves
from vedette_sensor.decode.packets import ACK, RST, SYN

PAUSE = SECOND // 10
LONGEST_GAP = 3600 * SECOND


def gaps(trace: np.ndarray) -> np.ndarray:
    """A device that sets its clock in mid-capture leaves a jump of years, which is no pause."""
    return np.asarray(np.diff(trace["time"], prepend=trace["time"][:1]).clip(0, LONGEST_GAP))


def with_gaps(trace: np.ndarray, new_gaps: np.ndarray) -> np.ndarray:
    trace = trace.copy()
    trace["time"] = trace["time"][0] + new_gaps.cumsum().astype(np.int64)
    return trace


def slowed(trace: np.ndarray, factor: float) -> np.ndarray:
    return with_gaps(trace, gaps(trace) * factor)


def stretched(trace: np.ndarray, factor: float) -> np.ndarray:
    """Lengthen the pauses and the time between conversations, and leave each exchange as quick as it was."""
    waits = (gaps(trace) >= PAUSE) | ~repeats(trace)
    return with_gaps(trace, gaps(trace) * np.where(waits, factor, 1))


def delayed(trace: np.ndarray, round_trip: float, rng: np.random.Generator) -> np.ndarray:
    """Each time that the word passes to the other end, the rest of the conversation comes later."""
    numbers, forward = streams(trace)
    order = np.argsort(numbers, kind="stable")
    numbers, forward, trace = numbers[order], forward[order], trace[order]
    first = np.diff(numbers, prepend=-1) != 0
    speaks = first | (trace["payload"] > 0) | (trace["flags"] & SYN > 0)
    speaker = forward[np.maximum.accumulate(np.arange(len(trace)) * speaks)]
    passes = (speaker != np.roll(speaker, 1)) & ~first
    delay = (passes * round_trip / 2 * SECOND * rng.lognormal(0, 0.25, len(trace))).cumsum()
    trace["time"] += (delay - delay[first][numbers]).astype(np.int64)
    return merged(trace)


def in_turn(trace: np.ndarray, round_trip: float) -> np.ndarray:
    """A client that waits for one connection before it makes the next is slowed by the path, not spread over it."""
    numbers = streams(trace)[0]
    firsts = np.unique(numbers, return_index=True)[1]
    lasts = len(trace) - 1 - np.unique(numbers[::-1], return_index=True)[1]
    at_once = (trace["time"][lasts] - trace["time"][firsts]).sum() / max(np.ptp(trace["time"]), 1)
    waits = np.zeros(len(trace))
    waits[firsts[firsts > 0]] = 2 * round_trip * SECOND / max(at_once, 1)
    return with_gaps(trace, gaps(trace) + waits)


def without_resets(trace: np.ndarray) -> np.ndarray:
    """The lab owns its forged addresses, so it resets the victim's answers. A real forger's do not."""
    return trace[~(streams(trace)[1] & (trace["protocol"] == TCP) & (trace["flags"] == RST) & repeats(trace))]


def repeats(trace: np.ndarray) -> np.ndarray:
    """Every packet but the first of each conversation."""
    later = np.ones(len(trace), bool)
    later[np.unique(streams(trace)[0], return_index=True)[1]] = False
    return later


@numba.njit(nogil=True)
def renumber(trace: np.ndarray, stream: np.ndarray, factors: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """`old` and `new` hold the next sequence number of each stream, before and after resizing."""
    for position in range(len(trace)):
        packet, own, other = trace[position], stream[position], stream[position] ^ 1
        size = max(round(packet.payload * factors[own & 1]), min(np.int64(packet.payload), 1))
        if packet.protocol == TCP and not packet.later_fragment:
            if old[own] < 0 or packet.flags & SYN:
                old[own] = new[own] = packet.sequence + (packet.flags & SYN != 0)
            ahead = np.int32(packet.sequence - old[own])
            sequence = new[own] + (ahead if ahead >= -1 else round(ahead * factors[own & 1]))
            if ahead >= 0 and packet.payload:
                old[own], new[own] = packet.sequence + np.int64(packet.payload), sequence + size
            packet.sequence = sequence
            if packet.flags & ACK and old[other] >= 0:
                ahead = np.int32(packet.acknowledged - old[other])
                packet.acknowledged = new[other] + (ahead if ahead >= -1 else round(ahead * factors[other & 1]))
        packet.payload = size


def resized(trace: np.ndarray, requests: float, replies: float) -> np.ndarray:
    trace = trace.copy()
    numbers, forward = streams(trace)
    unknown = np.full(2 * len(trace), -1)
    renumber(trace, 2 * numbers + forward, np.array([replies, requests]), unknown, unknown.copy())
    return trace


def on_port(trace: np.ndarray, old: int, new: int) -> np.ndarray:
    trace = trace.copy()
    for end in ENDS:
        trace[f"{end}_port"][(trace[f"{end}_port"] == old) & np.isin(trace["protocol"], (TCP, UDP))] = new
    return trace


def sprayed(trace: np.ndarray, share: float, ports: int, rng: np.random.Generator) -> np.ndarray:
    """Aim a share of an attack's conversations at other ports of its victim."""
    trace, (numbers, forward) = trace.copy(), streams(trace)
    moved = (rng.random(numbers.max() + 1) < share)[numbers] & np.isin(trace["protocol"], (TCP, UDP))
    targets = rng.choice(rng.integers(1, 10_000, ports), numbers.max() + 1)[numbers]
    for end, chosen in zip(ENDS, (moved & ~forward, moved & forward), strict=True):
        trace[f"{end}_port"][chosen] = targets[chosen]
    return trace


def scattered(trace: np.ndarray, network: str, salt: int) -> np.ndarray:
    """The lab numbers its hosts in a row. On the internet they are anywhere, here anywhere in their /16."""
    trace, prefix = trace.copy(), halves(ip_network(network)[0])[1] >> 16
    for end in ENDS:
        low = trace[f"{end}_low"]
        chosen = (
            (low >> 16 == prefix) & (low & 0xFFFF != 1) & (trace[f"{end}_high"] == halves(ip_network(network)[0])[0])
        )
        spread = ((low[chosen] & 0xFFFF) * (502 * salt + 1)) % (256 * 251)
        low[chosen] = prefix << 16 | spread // 251 << 8 | spread % 251 + 2
    return trace


def repeated(trace: np.ndarray, times: int, rng: np.random.Generator) -> np.ndarray:
    """Play it again and again, from new client ports, so that the long windows fill as they would in use."""
    forward = streams(trace)[1]
    spacing = gaps(trace)
    typical = np.median(spacing[spacing >= spacing.max() / 3]) if spacing.max() >= PAUSE else spacing.mean()
    copies = [trace.copy() for _ in range(times)]
    for number, copy in enumerate(copies[1:], 1):
        copy["time"] += number * int(spacing.sum() + typical)
        shift = rng.integers(1, 28_000)
        for end, clients in zip(ENDS, (forward, ~forward), strict=True):
            chosen = clients & (copy[f"{end}_port"] >= 32_768)
            copy[f"{end}_port"][chosen] = 32_768 + (copy[f"{end}_port"][chosen].astype(int) + shift) % 32_768
    return merged(*copies)


def lossy(trace: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return trace[rng.random(len(trace)) >= share]


def one_way(trace: np.ndarray, *, forward: bool) -> np.ndarray:
    return trace[streams(trace)[1] == forward]


def payload_only(trace: np.ndarray) -> np.ndarray:
    """As a display filter such as `http` leaves it: no handshakes and no bare acknowledgements."""
    return trace[trace["payload"] > 0]


def late_start(trace: np.ndarray, share: float) -> np.ndarray:
    return trace[int(share * len(trace)) :]
