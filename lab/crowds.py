"""Very many scanners at once, with guessing and a beacon among them."""

import numpy as np

from lab import effects, synthetic, traces
from lab.network import CLIENTS, SERVERS
from lab.overload import guessing
from lab.record import RECORDINGS
from lab.synthetic import START
from vedette_contracts.classes import BOT, BRUTE_FORCE
from vedette_contracts.records import SECOND

AMONG_THEM = {(BRUTE_FORCE, "10.1.0.3"), (BRUTE_FORCE, "10.1.0.4"), (BOT, "10.1.0.5")}


def scanners(count: int, probes: int, seconds: int, seed: int = 0) -> np.ndarray:
    """Each tries its own host, at moments spread over the whole time."""
    rng, who = np.random.default_rng(seed), np.random.default_rng(seed).permutation(count * probes) % count
    sources, targets = synthetic.hosts("64.0.0.0", who * 7919), synthetic.hosts("10.64.0.0", who)
    packets = synthetic.openers(0, len(who), sources, targets, rng.integers(1, 1 << 16, len(who)), rng)
    packets["time"] = START + (packets["time"] - START) * seconds
    return packets


def lasting(trace: np.ndarray, seconds: float) -> np.ndarray:
    """With its pauses stretched, to begin a tenth into the scans."""
    trace = effects.stretched(trace, seconds * SECOND / np.ptp(trace["time"]))
    trace["time"] += START + int(seconds * SECOND / 8) - trace["time"][0]
    return trace


def traffic(count: int, probes: int, seconds: int) -> np.ndarray:
    beacon = traces.read(RECORDINGS / "bot/beacon-reconnecting-0.pcap.gz")
    traces.rename(beacon, CLIENTS.address(0), "10.1.0.5")
    traces.rename(beacon, SERVERS.address(0), "203.0.113.5")
    slow = [guessing("10.1.0.3", "10.2.0.3"), guessing("10.1.0.4", "10.2.0.4"), beacon]
    return traces.merged(scanners(count, probes, seconds), *(lasting(one, 0.8 * seconds) for one in slow))
