"""Runs the whole service for an hour, and compares each process's memory late in the run with early in it.

It is `make lab`, with a third sensor that replays the mixed capture at five times its pace, a page that is kept
open, and a verdict each minute.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks import mixed_capture
from benchmarks.measure import verdict
from lab.cluster import DIRECT, Cluster, wait_for

SAMPLE_SECONDS = 2
MOST_GROWTH, NOISE_MEGABYTES = 0.05, 5


def megabytes(pid: int) -> float:
    """What is its own, and not the cache of mapped files."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def ask(link: str, path: str, body: object = None) -> bytes:
    base, token = link.split("#token=")
    data = json.dumps(body).encode() if body else None
    return DIRECT.open(urllib.request.Request(f"{base}api/{path}", data, {"Authorization": f"Bearer {token}"})).read()


def use_the_page(link: str, number: int) -> None:
    ask(link, "state")
    if incidents := json.loads(ask(link, "incidents"))["incidents"]:
        chosen = incidents[number % len(incidents)]["id"]
        ask(link, f"incidents/{chosen}")
        if number % (60 // SAMPLE_SECONDS) == 0:
            ask(link, "verdicts", {"incidents": [chosen], "verdict": "confirm"})


def watch(lab: dict[str, Any], pids: dict[str, int], minutes: float, faster: float) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in pids}
    deadline = time.monotonic() + 60 * minutes / faster
    while time.monotonic() < deadline:
        use_the_page(lab["Triage page"], len(samples["kafka"]))
        for name, pid in pids.items():
            samples[name].append(megabytes(pid))  # fails if the process has ended
        time.sleep(SAMPLE_SECONDS / faster)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--faster", type=float, default=1, help="the same load and verdicts in that much less time")
    options, capture = parser.parse_args(), mixed_capture.built() / "mixed.pcap"
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
        launcher = cluster.start([sys.executable, "-m", "infra.local", "--free-ports", "--folder", f"{folder}/lab"])
        try:
            wait_for(lambda: "The lab is up" in launcher.output, "the lab", 600)
            lab = json.loads(Path(folder, "lab/running.json").read_text())
            pace = "--loop", "--speed", 5 * options.faster
            busy = cluster.vedette("sensor", "--replay", capture, *pace, "--brokers", lab["Kafka"])
            pids = {name: one["pid"] for name, one in lab["processes"].items()} | {"busy sensor": busy.pid}
            samples = watch(lab, pids, options.minutes, options.faster)
            incidents = json.loads(ask(lab["Triage page"], "incidents"))["total"]
            print(f"{busy.metric('vedette_sensor_packets_total'):,.0f} packets and {incidents} incidents")
            print(Path(folder, "lab/trainer.log").read_text().count("vedette: promoted"), "bundles promoted")
            restarts = sum(log.read_text().count("starting again") for log in Path(folder).glob("lab/*.log"))
        finally:
            launcher.stop()
    print("Median MB in each sixth of the run:")
    targets = {f"{restarts} workers started again": not restarts}
    for name, sizes in samples.items():
        sixths = [statistics.median(sizes[at * len(sizes) // 6 : (at + 1) * len(sizes) // 6]) for at in range(6)]
        print(f"{name:14}", *(f"{size:6.0f}" for size in sixths))
        growth = sixths[-1] - sixths[1]
        targets[f"{name} grew {growth:.1f} MB after the second"] = growth <= max(
            MOST_GROWTH * sixths[1], NOISE_MEGABYTES
        )
    verdict(targets)


if __name__ == "__main__":
    main()
