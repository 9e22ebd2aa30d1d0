"""The live sensor beside tcpdump, under a flood of new flows at the highest rate that trafgen can send."""

import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measure import verdict
from lab import cluster, network
from lab.network import CABLE
from lab.tap import Tap

MOST_MEGABYTES, MOST_MEGABITS = 300, 1
# SYNs from random hosts and ports of the clients' range, to one server or to random ones.
SYN = """{{
    eth(da=02:00:00:00:00:02, sa=02:00:00:00:00:01, type=0x0800),
    0x45, 0, c16(40), c16(0), c16(0), 64, 6, c16(0), 10, 20, drnd(2), 10, 30, {server},
    drnd(2), c16(80), drnd(4), c32(0), 0x50, 0x02, c16(1024), c16(0), c16(0)
}}"""
FLOODS = {f"{packets:,} to one victim": ("0, 1", packets) for packets in (10**4, 10**6, 10**7)}
FLOODS["10,000,000 to random victims"] = "drnd(2)", 10**7


def flood(tap: Tap, server: str, packets: int, folder: str) -> float:
    """Send the flood, and return how long it took."""
    Path(folder, "syn.cfg").write_text(SYN.format(server=server))
    started = time.monotonic()
    tap.send(
        "trafgen",
        "--dev",
        CABLE,
        "--conf",
        f"{folder}/syn.cfg",
        "--num",
        packets,
        "--cpus",
        1,
        "--no-sock-mem",
        "--notouch-irq",
    )
    return time.monotonic() - started


def received(tap: Tap) -> int:
    return int(Path(f"/sys/class/net/{tap.interface}/statistics/rx_packets").read_text())


def bytes_sent(pid: int) -> int:
    """What its connections have had acknowledged, Kafka's framing included."""
    sockets = network.run("ss -HtinpO").splitlines()
    return sum(
        int(sent) for line in sockets if f"pid={pid}," in line for sent in re.findall(r"bytes_acked:(\d+)", line)
    )


def main() -> None:
    targets: dict[str, bool] = {}
    with tempfile.TemporaryDirectory() as folder, cluster.running(Path(folder)) as service, closing(Tap()) as tap:
        # The flood ends at the sensor's port. Forwarding it would only slow the sender.
        network.run(f"ip link set {tap.interface} nomaster")
        service.vedette("sensor", "--interface", tap.interface).says("capturing on").stop()  # compiles the kernels
        for name, (server, packets) in FLOODS.items():
            peer = service.start(["tcpdump", "-i", tap.interface, "-w", "/dev/null", "-Z", "root"]).says("listening")
            seconds = flood(tap, server, packets, folder)
            time.sleep(1.5)
            peer.stop()
            theirs = int(re.findall(r"(\d+) packets dropped by kernel", peer.log)[0])
            print(f"{name}, tcpdump: {packets / seconds:,.0f} packets/s, {theirs:,} lost")

            sensor = service.vedette("sensor", "--interface", tap.interface).says("capturing on")
            time.sleep(1)
            before, cpu, sent = received(tap), sensor.cpu_seconds, bytes_sent(sensor.pid)
            seconds = flood(tap, server, packets, folder)
            time.sleep(1.5)
            lost = max(received(tap) - before - int(sensor.metric("vedette_sensor_packets_total")), 0)
            megabits = (bytes_sent(sensor.pid) - sent) * 8 / 1e6 / seconds
            megabytes = sensor.peak_megabytes
            load = (sensor.cpu_seconds - cpu) / seconds
            print(f"{name}, sensor: {packets / seconds:,.0f} packets/s, {lost:,} lost, {load:.0%} of a core")
            sensor.stop()
            targets |= {
                f"{name}: {lost:,} packets lost (tcpdump {theirs:,})": lost <= theirs,
                f"{name}: {megabytes:.0f} MB (under {MOST_MEGABYTES})": megabytes < MOST_MEGABYTES,
            }
            if seconds > 10:  # a shorter flood is mostly its first ticks, which are not thinned yet
                targets[f"{name}: {megabits:.2f} Mbit/s of uplink (under {MOST_MEGABITS})"] = megabits < MOST_MEGABITS
    verdict(targets)


if __name__ == "__main__":
    main()
