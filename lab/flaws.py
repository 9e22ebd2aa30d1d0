"""What mirror ports, network cards and clocks do to a capture. Each returns a new trace."""

from collections.abc import Callable, Iterable

import numpy as np

from lab.effects import with_gaps
from lab.traces import merged, streams
from vedette_contracts.incident import Incident
from vedette_contracts.records import SECOND, TCP
from vedette_sensor.decode.packets import ACK

HOUR, YEAR = 3600, 365 * 86_400
Flaw = Callable[[np.ndarray], np.ndarray]


def mirrored(trace: np.ndarray) -> np.ndarray:
    """A switch that mirrors both a packet's way in and its way out shows it twice."""
    again = trace.copy()
    again["time"] += 3000
    return merged(trace, again)


def offloaded(trace: np.ndarray) -> np.ndarray:
    """Join the segments that follow each other within a millisecond, as a network card does."""
    trace = trace[np.argsort(streams(trace)[0], kind="stable")]
    before, after = trace[:-1], trace[1:]
    follows = (after["sequence"] == before["sequence"] + before["payload"]) & (after["time"] - before["time"] < 10**6)
    follows &= (after["source_port"] == before["source_port"]) & (after["protocol"] == TCP) & (before["flags"] == ACK)
    firsts = np.flatnonzero(np.append(True, ~(follows & (before["payload"] > 0) & (after["payload"] > 0))))
    joined = trace[firsts]
    joined["payload"] = np.add.reduceat(trace["payload"], firsts)
    joined["flags"] = np.bitwise_or.reduceat(trace["flags"], firsts)
    return merged(joined)


def with_clock_set(trace: np.ndarray, at: int, seconds: float, packets: int | None = None) -> np.ndarray:
    """From a packet on; or for a few, which are then strays."""
    trace = trace.copy()
    trace["time"][at : packets and at + packets] += round(seconds * SECOND)
    return trace


def half_way(seconds: float, packets: int | None = None) -> Flaw:
    return lambda trace: with_clock_set(trace, len(trace) // 2, seconds, packets)


def jittered(trace: np.ndarray) -> np.ndarray:
    return with_gaps(trace, np.diff(trace["time"], prepend=trace["time"][0]) + np.resize([2e6, -2e6], len(trace)))


def on_two_clocks(trace: np.ndarray) -> np.ndarray:
    """Two interfaces take turns in the file, and one is a day behind."""
    trace = trace.copy()
    trace["time"] -= np.arange(len(trace)) // 50 % 2 * 86_400 * SECOND
    return trace


EVIDENT: dict[str, Flaw] = {
    "Wrong checksums": np.copy,  # `containers` writes zeros
    "Every packet twice": mirrored,
    "Offloaded segments": offloaded,
    "Stamps out of order by 2 ms": jittered,
    "Clock set back 5 s": half_way(-5),
    "Clock set back an hour": half_way(-HOUR),
    "Clock set on an hour": half_way(HOUR),
    "Clock set on a year": half_way(YEAR),
    "One stamp an hour ahead": half_way(HOUR, 1),
    "Three stamps from 1970": half_way(-56 * YEAR, 3),
    "First stamp a year ahead": lambda trace: with_clock_set(trace, 0, YEAR, 1),
}
# Where no TCP exchange is under way, these look exactly like a pause.
AMBIGUOUS: dict[str, Flaw] = {"Clock set on a minute": half_way(60), "Clock set on 83 minutes": half_way(83 * 60)}


def verdicts(incidents: Iterable[Incident]) -> list[tuple[str, str, str]]:
    return sorted((one.attack, one.source or "", one.destination or "") for one in incidents)
