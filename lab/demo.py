"""Lays recordings that no model trained on side by side, as a few minutes of two small sites."""

import gzip
import io
from pathlib import Path

from lab import containers, effects, traces
from lab.network import CLIENTS, SERVERS
from lab.record import RECORDINGS
from vedette_contracts.records import SECOND

START = 1_798_880_400 * SECOND
# Recording, second at which it starts, stretch, and the hosts that play its client and its server.
OFFICE = [
    ("benign/browsing-0", 0, 20, 10, 100),
    ("benign/dns-lookups-0", 1, 60, 10, 52),
    ("benign/keep-alive-0", 3, 24, 11, 30),
    ("benign/health-check-0", 2, 22, 1, 40),
    ("benign/file-share-0", 20, 1, 12, 19),
    ("benign/ssh-typing-0", 140, 2, 13, 4),
    ("benign/pgbench-0", 200, 4, 14, 5),
    ("bot/beacon-reconnecting-0", 8, 16, 22, 199),
    ("port-scan/nmap-version-0", 65, 1, 65, 4),
    ("brute-force/ssh-loop-0", 150, 4, 65, 4),
    ("ddos/crowd-tcp-0", 260, 1, 0, 79),
]
# Its attacks come early, so that the lab's dashboards have something to show at once.
BRANCH = [
    ("benign/browsing-0", 0, 8, 30, 120),
    ("benign/dns-lookups-0", 1, 24, 30, 52),
    ("benign/health-check-0", 2, 9, 2, 41),
    ("benign/ssh-typing-0", 70, 2, 33, 8),
    ("port-scan/nmap-range-0", 2, 4, 87, 20),
    ("web-attack/gobuster-0", 8, 3, 89, 22),
    ("dos/hping-tcp-0", 16, 2, 90, 21),
    ("brute-force/hydra-ftp-0", 24, 1, 91, 8),
]
# For each file: its parts, and the seconds that it lasts.
EXAMPLES = {"demo.pcap.gz": (OFFICE, 300), "branch.pcap.gz": (BRANCH, 120)}


def write_demo(path: Path) -> None:
    parts, (layout, seconds) = [], EXAMPLES[path.name]
    for name, start, stretch, client, server in layout:
        trace = effects.stretched(traces.read(RECORDINGS / f"{name}.pcap.gz"), stretch)
        trace["time"] += START + start * SECOND - trace["time"][0]
        for side, host in ((CLIENTS, client), (SERVERS, server)):
            for ipv6 in (False, True):
                traces.rename(trace, side.address(0, ipv6), side.address(host, ipv6))
        parts.append(trace[trace["time"] < START + seconds * SECOND])
    records = io.BytesIO()
    containers.stream([traces.merged(*parts)], records)
    path.write_bytes(gzip.compress(records.getvalue(), mtime=0))
