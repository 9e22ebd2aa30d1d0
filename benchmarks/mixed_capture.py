"""Builds an hour of a busy site from lab recordings that no model trained on, with attacks planted in it."""

from ipaddress import ip_network
from pathlib import Path

import numpy as np

from lab import containers, traces
from lab.augment import lab_originals, on_another_network
from lab.network import CLIENTS, SERVERS
from lab.record import write_manifest
from vedette_contracts.classes import BENIGN
from vedette_contracts.records import SECOND

START = 1_767_225_600 * SECOND
HOUR = 3600 * SECOND
PACKETS = 20_000_000
VARIANTS = 12
NETWORKS = 1900
PLANTED = ("nmap-range", "port-sweep", "hping-tcp", "slowhttptest", "crowd-tcp", "reflected-udp", "ssh-loop",
           "hydra-ftp", "gobuster", "sqlmap", "beacon-reconnecting", "beacon-kept-alive")  # fmt: skip


def placed(trace: np.ndarray, network: int, rng: np.random.Generator) -> np.ndarray:
    trace = trace.copy()
    trace["time"] += START - trace["time"][0] + rng.integers(max(HOUR - np.ptp(trace["time"]), 1))
    traces.relocate(trace, network)
    return trace


def moved(addresses: str, network: int) -> str:
    lab = ip_network(addresses)
    return f"{lab[0] + (20 * network << 16 if lab.version == 4 else network << 64)}/{lab.prefixlen}"


def build(folder: Path, packets: int, flows: int, seed: int = 0) -> None:
    """Write `mixed.pcap`, with at least that many packets and flows, and a manifest of what is planted."""
    rng = np.random.default_rng(seed)
    originals = lab_originals("evaluate")
    whole = [on_another_network(one, rng) for one in originals if one.label == BENIGN for _ in range(VARIANTS)]
    sessions = [trace[trace["time"] < trace["time"][0] + HOUR] for trace in whole]
    sizes = np.array([(len(trace), traces.streams(trace)[0].max() + 1) for trace in sessions])
    many_flows = np.flatnonzero(sizes[:, 1] / sizes[:, 0] > flows / packets)

    parts: list[np.ndarray] = []
    totals = np.zeros(2)
    while totals[0] < packets or totals[1] < flows:
        short_of_flows = totals[1] / flows < totals[0] / packets
        chosen = rng.choice(many_flows) if short_of_flows else rng.integers(len(sessions))
        parts.append(placed(sessions[chosen], 1 + len(parts) % NETWORKS, rng))
        totals += sizes[chosen]

    rows = []
    for network, one in enumerate(originals, NETWORKS + 1):
        if one.recording and one.recording.scenario in PLANTED:
            trace = on_another_network(one, rng)
            parts.append(placed(trace[trace["time"] < trace["time"][0] + HOUR], network, rng))
            source, destination = (moved(side.range(one.recording.ipv6), network) for side in (CLIENTS, SERVERS))
            rows.append({"label": one.label, "source": source, "destination": destination, "what": one.recording.what})
    containers.write(traces.merged(*parts), folder / "mixed.pcap")
    rows = [row | {"file": "mixed.pcap"} for row in (*rows, {"label": BENIGN})]
    write_manifest(folder, rows, ["file", "label", "source", "destination", "what"])


def built(packets: int = PACKETS, seed: int = 0) -> Path:
    """The folder of a capture with a flow for every ten packets. It is built once."""
    folder = Path(f"build/benchmark/{packets}-{seed}")
    if not (folder / "manifest.csv").exists():
        print(f"Building {folder}", flush=True)
        build(folder, packets, packets // 10, seed)
    return folder
