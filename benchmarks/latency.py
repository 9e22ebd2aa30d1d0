"""Time from an attack's first packet to its alert at a consumer, and from a worker's death to the next alert."""

import json
import random
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, TopicPartition

from benchmarks.measure import verdict
from lab import cluster, traces
from lab.network import CLIENTS, SERVERS
from lab.tap import Tap
from vedette_contracts.records import SECOND, address
from vedette_contracts.topics import ALERTS

ATTACKS, KILLS = 60, 5
MOST_SECONDS, MOST_RESUME_SECONDS = 1, 15


def attack(tap: Tap, host: int) -> None:
    """Scans and SYN floods in turn, each between two hosts of its own."""
    if host % 2:
        tap.scan(1000, source=host, destination=host)
    else:
        tap.send(
            "hping3", "-nqS", "-p", 80, "-i", "u100", "-c", 3000, "-a", CLIENTS.address(host), SERVERS.address(host)
        )


def alerted(consumer: Consumer, tap: Tap, host: int) -> float:
    """Attack, and return the time at which the first alert about it arrives."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(attack, tap, host)
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            if (message := consumer.poll(0.01)) and json.loads(message.value())["source"].get("ip") == CLIENTS.address(
                host
            ):
                return time.time()
    raise TimeoutError("no alert came")


def first_packets(capture: Path) -> dict[str, float]:
    packets = traces.read(capture)[::-1]
    return {str(address(0, low)): stamp / SECOND for low, stamp in packets[["source_low", "time"]].tolist()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, cluster.running(Path(folder)) as service, closing(Tap()) as tap:
        workers = service.workers(2)
        service.vedette("sensor", "--interface", tap.interface).says("capturing on")
        # tcpdump is the witness of when each attack began.
        witness = service.start(
            ["tcpdump", "-i", tap.interface, "-s", "64", "-Z", "root", "-w", f"{folder}/seen", "ip"]
        )
        witness.says("listening")
        consumer = Consumer({"bootstrap.servers": service.address, "group.id": "latency", "enable.auto.commit": False})
        consumer.assign([TopicPartition(ALERTS, 0, 0)])
        arrivals = {}
        for host in range(1, ATTACKS + 1):
            time.sleep(random.uniform(0, 0.5))
            arrivals[CLIENTS.address(host)] = alerted(consumer, tap, host)
        time.sleep(1.5)
        witness.stop()
        began = first_packets(Path(folder, "seen"))
        delays = [arrival - began[source] for source, arrival in arrivals.items()]
        for name, chosen in (("scans", delays[::2]), ("floods", delays[1::2]), ("both", delays)):
            median, high, worst = np.percentile(chosen, [50, 95, 100])
            print(f"{name:7} median {median:.2f} s, 95th percentile {high:.2f} s, worst {worst:.2f} s")

        resumed = []
        for host in range(ATTACKS + 1, ATTACKS + 2 * KILLS, 2):
            heard = "vedette_worker_sensor_last_heard_timestamp_seconds"
            (tracker,) = cluster.wait_for(lambda: [one for one in workers if one.metric(heard)], "a tracker")  # noqa: B023
            tracker.stop(signal.SIGKILL)
            killed = time.time()
            resumed.append(alerted(consumer, tap, host) - killed)
            workers = [one for one in workers if one.running] + service.workers(1)
            time.sleep(2)
        consumer.close()
    print("after kill -9 of the keeping worker:", ", ".join(f"{seconds:.1f} s" for seconds in resumed))
    verdict(
        {
            f"{high:.2f} s at the 95th percentile (under {MOST_SECONDS})": high < MOST_SECONDS,
            f"alerts resume in {max(resumed):.1f} s (within {MOST_RESUME_SECONDS})": max(resumed)
            <= MOST_RESUME_SECONDS,
        }
    )


if __name__ == "__main__":
    main()
